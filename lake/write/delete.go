package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/lake"
)

// DeleteOptions adjusts Delete.
type DeleteOptions struct {
	// DryRun counts what would be deleted, and writes nothing.
	DryRun bool
	// Jobs is how many files to work on at once, or 0 for one a processor.
	Jobs int
	// Memory is how many bytes rewriting Parquet files may hold, or 0 for 512 MiB.
	Memory int64
	// Progress is told of the bytes that have been searched.
	Progress lake.Progress
}

// DeleteResult says what a delete committed.
type DeleteResult struct {
	// Version is the new version, or the newest if nothing was committed.
	Version     lake.Version `json:"version"`
	RowsDeleted int64        `json:"rows_deleted"`
	// FilesRemoved counts the files that lost rows, and FilesAdded those of them
	// that were rewritten because they keep some.
	FilesRemoved int `json:"files_removed"`
	FilesAdded   int `json:"files_added"`
	// Emptied is set if every row went. It is the last version that had them.
	Emptied lake.Version `json:"-"`
}

// Delete removes the rows that a filter selects, in one commit. The other rows
// keep their order, and in a native lake their bytes. On a table with a schema the
// filter must pass [lake.Filter.Check].
func Delete(ctx context.Context, table lake.Table, where lake.Filter, options DeleteOptions) (DeleteResult, error) {
	writable, err := changeable(table)
	if err != nil {
		return DeleteResult{}, err
	}
	if where.Empty() {
		return DeleteResult{}, remedy.GiveFilter.For(fmt.Errorf("%w: a delete needs a filter", lake.ErrInvalid))
	}
	s, r, err := beginDelete(ctx, writable, where, options)
	if err != nil {
		return DeleteResult{}, err
	}
	if s.txn != nil {
		defer s.txn.Close()
	}
	if options.DryRun {
		return previewDelete(ctx, table, r)
	}
	result, err := s.replace(ctx, r, lake.OpDelete, map[string]string{"where": where.String()})
	deleted := DeleteResult{Version: result.Version, RowsDeleted: result.RowsReplaced, FilesRemoved: result.filesCut, FilesAdded: result.FilesAdded}
	if result.tookAll {
		deleted.Emptied = result.before.Version
	}
	return deleted, err
}

// beginDelete starts no transaction for a dry run on a native lake, where that would write.
func beginDelete(ctx context.Context, table lake.Writable, where lake.Filter, options DeleteOptions) (*staged, *remover, error) {
	typedTable, isTyped := table.(writing.Table)
	if !isTyped {
		s, err := &staged{table: table}, error(nil)
		if !options.DryRun {
			s.txn, err = table.Begin(ctx)
		}
		return s, nativeRemover(s.txn, options.Jobs, findMatching(where, options.Jobs, options.Progress)), err
	}
	txn, err := typedTable.BeginFor(ctx, writing.Intent{Operation: lake.OpDelete})
	if err != nil {
		return nil, nil, err
	}
	c := newTypedChange(table, txn, Options{Memory: options.Memory, Jobs: options.Jobs})
	c.operation = lake.OpDelete
	if err := where.Check(c.base.Schema, c.base.Key); err != nil {
		_ = txn.Close()
		return nil, nil, err
	}
	return &c.staged, c.remover(findMatching(where.Typed(c.base.Schema), options.Jobs, options.Progress)), nil
}

func previewDelete(ctx context.Context, table lake.Table, r *remover) (DeleteResult, error) {
	snapshot, lease, err := lake.Acquire(ctx, table, "")
	if err != nil {
		return DeleteResult{}, err
	}
	defer lease.Close()
	r.keep = nil
	removal, err := r.remove(ctx, slices.Collect(snapshot.Files.All()))
	deleted := DeleteResult{Version: snapshot.Version, RowsDeleted: removal.rows, FilesRemoved: len(removal.from)}
	if !r.byPosition {
		deleted.FilesAdded = removal.partial
	}
	if removal.takesAll(snapshot) {
		deleted.Emptied = snapshot.Version
	}
	return deleted, err
}

// findMatching returns a remover's find for the rows of a filter. It reads only
// the files that the manifest leaves in doubt.
func findMatching(where lake.Filter, jobs int, progress lake.Progress) func(context.Context, []*cut) error {
	query := source.Query{Filter: where, Columns: source.NoColumns}
	var total int64
	return func(ctx context.Context, cuts []*cut) error {
		var doubtful []*cut
		for _, c := range cuts {
			if err := checkLevels(where, c.file); err != nil {
				return err
			}
			// What the manifest knows is that all of a file's rows match, or none.
			if rows, known := query.Known(c.file); known {
				c.rows.AddRange(0, uint64(rows))
			} else {
				doubtful, total = append(doubtful, c), total+c.file.Size
			}
		}
		return eachCut(ctx, doubtful, jobs, func(ctx context.Context, _ int, c *cut) error {
			defer progress.Report(c.file.Size, total)
			for batch, err := range query.Read(ctx, c.file) {
				if err != nil {
					return err
				}
				for i := range batch.Len {
					c.rows.Add(uint64(batch.Positions.At(i)))
				}
			}
			return nil
		})
	}
}
