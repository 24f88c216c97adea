package write

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/landed"
	"github.com/lakefs/lakefs/lake"
)

// staged is a write whose files are finished and not yet committed.
type staged struct {
	// table is nil if the transaction makes one that has a schema.
	table lake.Writable
	txn   lake.Transaction
	// files hold the new rows, sorted by Path. There may be none.
	files []*lake.File
	token lake.Token
	// tokenRows and doubt are those of Options.
	tokenRows int64
	doubt     *doubt
	// operation is what an append is recorded as.
	operation lake.Operation

	// The rest is for tables with a schema. Base is the version that the transaction
	// began at and holds, and mustCommit says that it changes more than rows.
	base       *lake.Snapshot
	mustCommit bool
	// amend completes a change that takes out rows, and returns what stands for files.
	amend func(ctx context.Context, latest *lake.Snapshot, r removal, change *lake.Change) ([]*lake.File, error)
}

// A mode is a way to write to a native lake: append, overwrite or upsert.
type mode interface {
	// screen returns what the new rows must pass, or nil.
	screen() *partwriter.Screen
	// commit sets the result's version and its counts of rows and files.
	commit(ctx context.Context, s staged) (Result, error)
	close()
}

func newMode(options Options) mode {
	switch {
	case len(options.upsertKey()) > 0:
		return newUpsert(options)
	case options.Overwrite:
		return overwrite{options}
	}
	return appendRows{}
}

type appendRows struct{}

func (appendRows) screen() *partwriter.Screen                           { return nil }
func (appendRows) close()                                               {}
func (appendRows) commit(ctx context.Context, s staged) (Result, error) { return s.append(ctx) }

func (s *staged) append(ctx context.Context) (Result, error) {
	result := Result{Rows: countRows(s.files), FilesAdded: len(s.files)}
	change := lake.Change{Operation: s.operation, Add: s.files, Token: s.token}
	if s.amend != nil {
		change.Detail = &writing.Edits{Inserted: result.Rows}
	}
	switch {
	case s.table != nil && s.operation == lake.OpConvert:
		// A native lake's first commit would otherwise follow another writer's.
		return s.apply(ctx, &result, func(latest *lake.Snapshot) (*lake.Change, error) {
			if latest.Sequence > 0 {
				return nil, fmt.Errorf("%w: another writer has made the table meanwhile; nothing was changed", lake.ErrConflict)
			}
			return &change, nil
		})
	case s.table != nil && s.token != lake.Token{} && (len(s.files) > 0 || s.mustRecordToken()):
		return s.apply(ctx, &result, func(*lake.Snapshot) (*lake.Change, error) { return &change, nil })
	case len(s.files) > 0 || s.mustCommit:
	case s.base != nil:
		return Result{Version: s.base.Version}, nil
	default:
		// With no rows, only a lake that does not exist yet needs a commit.
		for commit, err := range s.table.History(ctx) {
			return Result{Version: commit.Version}, err
		}
	}
	var err error
	s.doubt.aboutToCommit("", result)
	if result.Version, err = s.txn.Commit(ctx, change); err != nil {
		return Result{}, err
	}
	landed.Tell(ctx, string(result.Version))
	return result, nil
}

// mustRecordToken reports whether the token is worth a commit of its own, as one is that
// a later run will look for.
func (s *staged) mustRecordToken() bool {
	_, ofOneRun := runtoken.Began(s.token.App)
	return s.token != lake.Token{} && !ofOneRun
}

// apply commits what compute makes of the newest version, unless that has seen the
// token. It returns the result as compute leaves it, with its version.
func (s *staged) apply(ctx context.Context, result *Result, compute func(*lake.Snapshot) (*lake.Change, error)) (Result, error) {
	base, held, err := s.newest(ctx)
	if err != nil {
		return Result{}, err
	}
	defer held.Close()
	version, err := lake.Apply(ctx, s.table, s.txn, base, func(latest *lake.Snapshot) (*lake.Change, error) {
		if seen, err := hasSeen(ctx, s.table, latest, s.token, s.tokenRows, s.doubt); seen || err != nil {
			*result = Result{Skipped: true}
			return nil, err
		}
		change, err := compute(latest)
		s.doubt.aboutToCommit(latest.Version, *result)
		return change, err
	})
	if err != nil {
		return Result{}, err
	}
	result.Version = version
	return *result, nil
}

// newest returns the version to compute a change from. That at which a transaction
// began may be long past, but an append reads no file and may go by it.
func (s *staged) newest(ctx context.Context) (*lake.Snapshot, io.Closer, error) {
	switch {
	case s.base == nil:
		return lake.Acquire(ctx, s.table, "")
	case s.operation == lake.OpAppend:
		return s.base, lease.None, nil
	}
	latest, err := s.table.Latest(ctx, s.base)
	return latest, lease.None, err
}

// hasSeen reports whether a version has committed a token, or a later one of its application.
func hasSeen(ctx context.Context, table lake.Table, snapshot *lake.Snapshot, token lake.Token, tokenRows int64, doubt *doubt) (bool, error) {
	if token == (lake.Token{}) {
		return false, nil
	}
	last, found, err := lastToken(ctx, table, snapshot, token.App)
	if !found && err == nil {
		last, found, err = doubt.trace(ctx, table, snapshot, token.App)
	}
	if found && last < token.Number && last > token.Number-tokenRows {
		return false, errOverlap
	}
	return found && last >= token.Number, err
}

func lastToken(ctx context.Context, table lake.Table, snapshot *lake.Snapshot, app string) (int64, bool, error) {
	keeper, ok := table.(lake.TokenKeeper)
	if !ok {
		return 0, false, fmt.Errorf("%w: recording an application's batches in a %s table", lake.ErrUnsupported, table.Format())
	}
	return keeper.LastToken(ctx, snapshot, app)
}

// A replacement is what replace committed.
type replacement struct {
	Result
	// before is the version that it changed, and tookAll says that none of its rows is left.
	before  *lake.Snapshot
	tookAll bool
	// filesCut counts the files that lost rows.
	filesCut int
}

// replace commits the staged files in place of the rows that the remover finds.
// When another writer commits first, the remover looks at that writer's files
// too, so the outcome is that of having run afterwards.
func (s *staged) replace(ctx context.Context, r *remover, operation lake.Operation, parameters map[string]string) (result replacement, err error) {
	result.Result, err = s.apply(ctx, &result.Result, func(latest *lake.Snapshot) (*lake.Change, error) {
		if s.base != nil && !reflect.DeepEqual(latest.Schema, s.base.Schema) {
			return nil, fmt.Errorf("%w: another writer has changed the table's columns; nothing was changed, try again", lake.ErrConflict)
		}
		r.snapshot = latest
		removal, err := r.remove(ctx, slices.Collect(latest.Files.All()))
		if err != nil {
			return nil, err
		}
		change, files := &lake.Change{Operation: operation, Parameters: parameters, Remove: removal.removed, Token: s.token}, s.files
		if s.amend != nil {
			if files, err = s.amend(ctx, latest, removal, change); err != nil {
				return nil, err
			}
		}
		change.Add = slices.Concat(removal.remainders, files)
		result.before, result.tookAll, result.filesCut = latest, removal.takesAll(latest), len(removal.from)
		result.Result = Result{Rows: countRows(files), RowsReplaced: removal.rows, FilesAdded: len(change.Add), FilesRemoved: len(change.Remove)}
		isNewLake := latest.Sequence == 0 && s.base == nil
		if len(change.Add)+len(removal.from) == 0 && !isNewLake && !s.mustCommit && !s.mustRecordToken() {
			return nil, nil
		}
		return change, nil
	})
	if err != nil {
		return replacement{}, err
	}
	return result, nil
}

func countRows(files []*lake.File) (rows int64) {
	for _, file := range files {
		rows += file.Rows
	}
	return rows
}
