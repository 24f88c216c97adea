package lake

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lakefs/lakefs/internal/landed"
	"github.com/lakefs/lakefs/internal/pipeline/backoff"
)

// Writable is a Table that lakefs can commit to.
type Writable interface {
	Table

	// Begin starts a transaction. It refuses, with ErrUnsupported and before a
	// byte is written, a table that has a feature which a writer must honour and
	// lakefs does not.
	Begin(ctx context.Context) (Transaction, error)

	// Join opens the transaction with the given ID from another process or
	// machine. Closing it removes no finished file, since another process may
	// commit them; vacuum removes those that none did.
	Join(ctx context.Context, id string) (Transaction, error)

	// Packing returns the format's rules for compacting a snapshot.
	Packing(snapshot *Snapshot) (Packing, error)

	// Garbage finds the files that vacuum may delete. It changes nothing.
	Garbage(ctx context.Context, retention Retention) (*Garbage, error)
}

// AsWritable returns the table's write side, or ErrUnsupported if it has none.
func AsWritable(table Table) (Writable, error) {
	writable, ok := table.(Writable)
	if !ok {
		return nil, fmt.Errorf("%w: writing to %s tables; lakefs only reads them", ErrUnsupported, table.Format())
	}
	return writable, nil
}

// Packing is a format's rules for compaction.
type Packing struct {
	// TargetSize is the size of file to aim for when the user gives none.
	TargetSize int64
	// KeepOrder is set when only neighbours by Path may be merged, so that a
	// partition's rows keep their order. Otherwise files are packed by size.
	KeepOrder bool
}

// Transaction writes files that no reader sees until one commit names them.
type Transaction interface {
	// ID identifies the transaction to Join.
	ID() string

	// Key is the table's partition key when the transaction began.
	Key() Key

	// Create starts a data file. It may be called concurrently.
	Create(ctx context.Context, spec FileSpec) (FileWriter, error)

	// Commit makes the added files durable, then commits the change as the
	// version after change.Base. If another has taken that version it gives
	// ErrStale, and may be called again. A change that can no longer apply gives
	// ErrConflict: the key, schema or protocol has changed since the transaction
	// began, or vacuum has fenced the transaction off. ErrUncertain is the only
	// error after which the change may have been made.
	Commit(ctx context.Context, change Change) (Version, error)

	// MarshalFile encodes a finished file as JSON, for UnmarshalFile in a
	// process that has joined the same transaction.
	MarshalFile(file *File) ([]byte, error)
	UnmarshalFile(data []byte) (*File, error)

	// Close ends the transaction and removes the files that it wrote and is sure
	// not to have committed. It works after the context has been cancelled.
	io.Closer
}

// FileSpec describes a data file to be written.
type FileSpec struct {
	Partition Partition
	// Replaces is the first file whose rows the new one carries on, and whose
	// place in the order of rows it takes. Files without one come after all
	// earlier files, in the order of their Create calls.
	Replaces *File
	// Beside is a live file of the same partition. Where a format can spell one
	// partition in several ways, the new file takes that one's spelling.
	Beside *File
	// Clustering becomes File.Clustering.
	Clustering string
	// Detail is for lakefs's own writers. Others leave it nil.
	Detail any
}

// FileWriter takes the encoded bytes of one data file. Writes are not buffered.
type FileWriter interface {
	io.Writer
	// Finish closes the file and returns it, readable and ready for Change.Add.
	Finish(summary Summary) (*File, error)
	// Abort discards the file, unless Finish has succeeded.
	Abort()
}

// Summary is what the encoder of a file learned about its rows.
type Summary struct {
	Rows int64
	// Stats is of the type that the table's Encoding produces.
	Stats Stats
	// Partition replaces FileSpec.Partition if set, since only the rows tell
	// whether a value is Mixed. Its Folder must be the same.
	Partition Partition
}

// Operation says what a Change is for.
type Operation string

// The operations that change a table's files.
const (
	OpAppend      Operation = "append"
	OpOverwrite   Operation = "overwrite"
	OpUpsert      Operation = "upsert"
	OpDelete      Operation = "delete"
	OpRestore     Operation = "restore"
	OpImport      Operation = "import"
	OpCompact     Operation = "compact"
	OpRepartition Operation = "repartition"
	OpConvert     Operation = "convert"
)

// Change is the content of one commit.
type Change struct {
	Operation Operation
	// Base is the snapshot that the change was computed from. It is nil for an
	// append, which depends on none: Commit then finds the next version itself.
	Base        *Snapshot
	Add, Remove []*File
	// Key, if not nil, becomes the table's partition key.
	Key *Key
	// Parameters are recorded in the log, for people.
	Parameters map[string]string
	// Token is committed with the change, by a table that is a TokenKeeper.
	Token Token
	// Detail is for lakefs's own writers, whose deletes by position it holds. Others leave it nil.
	Detail any
}

const maxCommitAttempts = 1000

// Apply commits the change that compute makes of base. Whenever another writer
// gets in first, it calls compute again with the newest snapshot; compute then
// adapts the change or gives ErrConflict. A nil change means that there is
// nothing to do, and Apply returns the version that compute was shown.
func Apply(ctx context.Context, table Table, txn Transaction, base *Snapshot,
	compute func(*Snapshot) (*Change, error),
) (Version, error) {
	race := backoff.Enter(ctx)
	defer race.Leave()
	for attempt := range maxCommitAttempts {
		change, err := compute(base)
		if err != nil {
			return "", err
		}
		if change == nil {
			return base.Version, nil
		}
		change.Base = base
		version, err := txn.Commit(ctx, *change)
		if err == nil {
			landed.Tell(ctx, string(version))
		}
		if !errors.Is(err, ErrStale) {
			return version, err
		}
		race.Lost(attempt)
		if err := context.Cause(ctx); err != nil {
			return "", err
		}
		if base, err = table.Latest(ctx, base); err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("%w: other writers committed first %d times; nothing was changed, try again",
		ErrConflict, maxCommitAttempts)
}
