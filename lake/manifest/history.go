package manifest

import (
	"context"
	"iter"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/internal/format/lookback"
	"github.com/lakefs/lakefs/lake"
)

// rowCounts is the rows in the files that a commit adds and removes.
type rowCounts struct {
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
}

func countRows(change *lake.Change) *rowCounts {
	var rows rowCounts
	for _, file := range change.Add {
		rows.Added += file.Rows
	}
	for _, file := range change.Remove {
		rows.Removed += file.Rows
	}
	return &rows
}

func (t *table) History(ctx context.Context) iter.Seq2[lake.Commit, error] {
	return lineage.Uncounted(t.history(ctx, false))
}

// CountedHistory serves lake.CountedHistory.
func (t *table) CountedHistory(ctx context.Context) iter.Seq2[lake.CountedCommit, error] {
	return t.history(ctx, true)
}

// history reads only headers, unless it is to count the rows of a commit whose
// header does not.
func (t *table) history(ctx context.Context, counting bool) iter.Seq2[lake.CountedCommit, error] {
	return func(yield func(lake.CountedCommit, error) bool) {
		head, err := t.head(ctx)
		if err != nil {
			yield(lake.CountedCommit{}, err)
			return
		}
		records := readAhead(ctx, t.store, head.Version, func(ctx context.Context, i int64) (*record, error) {
			h, err := t.readHeader(ctx, head.Version-i)
			if err == nil && counting && h.Rows == nil && h.Erased == 0 && h.Version >= head.Floor {
				// A damaged commit still has its place in the history.
				if whole, err := t.readCommit(ctx, h.Version); err == nil {
					return whole, nil
				}
			}
			return &record{header: h}, err
		})
		var stored lookback.Rows
		defer stored.Close()
		for r, err := range records {
			if err != nil {
				yield(lake.CountedCommit{}, err)
				return
			}
			commit := lake.Commit{
				Version: versionOf(r.Version), Time: r.Time, Operation: string(r.Operation), Readable: r.Version >= head.Floor,
			}
			counts := r.counts(func(name string) int64 { return stored.Of(name, t.filesBefore(ctx, r.Version, max(head.Floor, 1))) })
			if !yield(lake.CountedCommit{Commit: commit, Counts: counts}, nil) {
				return
			}
		}
	}
}

func (r *record) counts(rowsOf func(name string) int64) lake.Counts {
	counts := lake.Counts{FilesAdded: int64(r.Added), FilesRemoved: int64(r.Removed)}
	if r.Erased > 0 {
		counts = lake.Counts{FilesAdded: -1, FilesRemoved: -1, RowsAdded: -1, RowsRemoved: -1}
	}
	if r.Rows != nil {
		counts.RowsAdded, counts.RowsRemoved = r.Rows.Added, r.Rows.Removed
		return counts
	}
	if r.Erased > 0 {
		return counts
	}
	for _, file := range r.added {
		counts.RowsAdded += file.Rows
	}
	if len(r.added) < r.Added {
		counts.RowsAdded = -1
	}
	switch {
	case r.Operation == lake.OpCompact || r.Operation == lake.OpRepartition:
		counts.RowsRemoved = counts.RowsAdded
	case len(r.removed) < r.Removed:
		counts.RowsRemoved = -1
	default:
		for _, name := range r.removed {
			counts.RowsRemoved = lookback.Sum(counts.RowsRemoved, rowsOf(name))
		}
	}
	return counts
}

// filesBefore yields the files of the version before one, then all others back to the floor.
func (t *table) filesBefore(ctx context.Context, version, floor int64) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		live := func(version int64) bool {
			snapshot, err := t.Snapshot(ctx, versionOf(version))
			if err != nil {
				return true
			}
			for file := range snapshot.Files.All() {
				if !yield(file.Source, file.Rows) {
					return false
				}
			}
			return true
		}
		if !live(version - 1) {
			return
		}
		for r, err := range readAhead(ctx, t.store, max(version-1-floor, 0), func(ctx context.Context, i int64) (*record, error) { return t.readCommit(ctx, version-1-i) }) {
			if err != nil {
				break
			}
			for _, file := range r.added {
				if !yield(file.logged, file.Rows) {
					return
				}
			}
		}
		live(floor)
	}
}
