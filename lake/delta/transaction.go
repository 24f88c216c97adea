package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/internal/pipeline/sweep"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// transactionID is part of the name of each file that the transaction writes, so
// vacuum can tell whose an uncommitted file is.
type transactionID struct {
	text string
	// version and began are the table's newest version and the time at Begin.
	version int64
	began   time.Time
}

const idLayout = "lakefs-%d-%d-%08x"

func newTransactionID(version, milliseconds int64, random uint32) transactionID {
	return transactionID{fmt.Sprintf(idLayout, version, milliseconds, random), version, time.UnixMilli(milliseconds)}
}

func newTransactionIDAt(version int64) transactionID {
	return newTransactionID(version, time.Now().UnixMilli(), rand.Uint32())
}

func parseTransactionID(text string) (transactionID, bool) {
	var version, milliseconds int64
	var random uint32
	_, err := fmt.Sscanf(text, idLayout, &version, &milliseconds, &random)
	id := newTransactionID(version, milliseconds, random)
	return id, err == nil && id.text == text && version >= 0
}

// outputName names a data file. The id stands where other engines name the codec.
func (id transactionID) outputName(number int64) string {
	return fmt.Sprintf("part-%05d-%s.%s.parquet", number, uuid.NewString(), id.text)
}

// writerOf returns the transaction that wrote a file, if one of lakefs's did.
func writerOf(name string) (transactionID, bool) {
	if strings.HasPrefix(path.Base(name), vectorPrefix) {
		return parseTransactionID(path.Dir(name))
	}
	return parseTransactionID(strings.TrimPrefix(path.Ext(strings.TrimSuffix(name, ".parquet")), "."))
}

// transaction writes the files of one commit, and by itself is a compaction. It holds
// a lease on the version in its id, for which vacuum spares its files.
type transaction struct {
	table *table
	id    transactionID
	// joined is set if other processes may have a part in the transaction.
	joined   bool
	snapshot *lake.Snapshot
	layout   *layout
	lease    io.Closer

	// checked is the last version that is known not to conflict.
	checked int64
	durable map[string]bool

	created atomic.Int64
	mutex   sync.Mutex
	// uncommitted holds the files that no commit can have named.
	uncommitted map[string]bool
}

func (t *table) Packing(snapshot *lake.Snapshot) (lake.Packing, error) {
	s := stateOf(snapshot)
	if err := s.permits(compacting); err != nil {
		return lake.Packing{}, err
	}
	if _, err := s.layout.lineage(); err != nil {
		return lake.Packing{}, err
	}
	size, err := s.metadata.Properties.targetSize()
	return lake.Packing{TargetSize: size}, err
}

func (t *table) Begin(ctx context.Context) (lake.Transaction, error) {
	x, err := t.begin(ctx, compacting)
	if err != nil {
		return nil, err
	}
	return x, nil
}

func (t *table) begin(ctx context.Context, op operation) (*transaction, error) {
	snapshot, err := t.Latest(ctx, t.recent.Load())
	if err != nil {
		return nil, err
	}
	x := &transaction{id: newTransactionIDAt(snapshot.Sequence), snapshot: snapshot}
	return x, t.startTransaction(ctx, x, op)
}

func (t *table) Join(ctx context.Context, text string) (lake.Transaction, error) {
	snapshot, err := t.Latest(ctx, t.recent.Load())
	if err != nil {
		return nil, err
	}
	id, ok := parseTransactionID(text)
	if !ok || id.version > snapshot.Sequence {
		return nil, fmt.Errorf("%w: %.80q is not a transaction of this Delta table", lake.ErrInvalid, text)
	}
	x := &transaction{id: id, snapshot: snapshot, joined: true}
	if err := t.startTransaction(ctx, x, compacting); err != nil {
		return nil, err
	}
	return x, nil
}

func (t *table) startTransaction(ctx context.Context, x *transaction, op operation) (err error) {
	s := stateOf(x.snapshot)
	x.table, x.layout, x.checked = t, s.layout, x.id.version
	x.durable, x.uncommitted = map[string]bool{}, map[string]bool{}
	if err := s.permits(op); err != nil {
		return err
	}
	if err := x.checkAge(); err != nil {
		return err
	}
	if x.lease, err = t.hold(ctx, x.id.version); errors.Is(err, fs.ErrNotExist) {
		// With no commit to lock, vacuum's fence still keeps the table whole.
		x.lease, err = lease.None, nil
	}
	return err
}

// checkAge refuses a plan whose outputs any engine's vacuum may by now delete.
func (x *transaction) checkAge() error {
	if !x.joined {
		return nil
	}
	retention, err := x.layout.metadata.Properties.retention()
	if err == nil && time.Since(x.id.began) > retention {
		return fmt.Errorf("%w: the plan of %s is older than the table's retention of %s, so a vacuum may delete its outputs; "+
			"nothing was changed, plan the tasks again",
			lake.ErrConflict, x.id.began.UTC().Format(time.RFC3339), units.FormatDuration(retention))
	}
	return err
}

func (x *transaction) ID() string    { return x.id.text }
func (x *transaction) Key() lake.Key { return x.layout.key }

func (x *transaction) Create(ctx context.Context, spec lake.FileSpec) (lake.FileWriter, error) {
	place, err := x.place(spec)
	if err != nil {
		return nil, err
	}
	name := hive.Stored(x.table.store, path.Join(place.folder, x.id.outputName(x.created.Add(1)-1)))
	stored, err := x.create(ctx, name)
	if err != nil {
		return nil, err
	}
	add := &addAction{Tags: tags("").with(clusteringTag, spec.Clustering)}
	add.Path, add.PartitionValues = escapeURI(name), place.values
	return &fileWriter{Writer: stored, transaction: x, entry: &entry{addAction: add, source: name, order: place.order}}, nil
}

// create starts a file that Close removes, unless a commit names it.
func (x *transaction) create(ctx context.Context, name string) (storage.Writer, error) {
	stored, err := x.table.store.Create(ctx, name)
	if err == nil {
		x.mutex.Lock()
		x.uncommitted[name] = true
		x.mutex.Unlock()
	}
	return stored, err
}

func entryOf(file *lake.File) (*entry, error) {
	if e, ok := file.Detail.(*entry); ok {
		return e, nil
	}
	return nil, fmt.Errorf("%w: %s is not a file of a Delta table", lake.ErrInvalid, file.Source)
}

type fileWriter struct {
	storage.Writer
	transaction *transaction
	entry       *entry
}

func (w *fileWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.entry.Size += int64(n)
	return n, err
}

func (w *fileWriter) Finish(summary lake.Summary) (*lake.File, error) {
	x := w.transaction
	stats, ok := summary.Stats.(*pqwrite.Stats)
	if !ok {
		return nil, errOnlyCompaction
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	w.entry.ModificationTime, w.entry.Stats = time.Now().UnixMilli(), x.layout.encodeStats(stats)
	return x.layout.newBuilder().file(w.entry)
}

// MarshalFile encodes the file's add action.
func (x *transaction) MarshalFile(file *lake.File) ([]byte, error) {
	e, err := entryOf(file)
	if err != nil {
		return nil, err
	}
	return json.Marshal(e.addAction, lenient)
}

func (x *transaction) UnmarshalFile(data []byte) (*lake.File, error) {
	add := new(addAction)
	if err := json.Unmarshal(data, add, lenient); err != nil {
		return nil, fmt.Errorf("%w: not a file of a Delta table: %w", lake.ErrInvalid, err)
	}
	e := newEntry(x.table.store, add)
	if err := x.checkOwn(e); err != nil {
		return nil, err
	}
	return x.layout.newBuilder().file(e)
}

func (x *transaction) checkOwn(e *entry) error {
	if writer, _ := writerOf(e.source); writer.text != x.id.text || isExternal(e.source) || e.Vector != nil || countRecords(e.Stats) < 0 {
		return fmt.Errorf("%w: %q was not written by this transaction", lake.ErrInvalid, e.source)
	}
	return nil
}

func (x *transaction) Close() error {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	var failures []error
	if !x.joined {
		remove := sweep.FilesOnly
		if x.snapshot == nil {
			remove = sweep.Files // a table that was not made leaves no folders
		}
		_, err := remove(context.Background(), x.table.store, slices.Collect(maps.Keys(x.uncommitted)))
		failures = append(failures, err)
	}
	failures = append(failures, x.lease.Close())
	clear(x.uncommitted)
	x.lease = lease.None
	return errors.Join(failures...)
}
