package delta

import (
	"context"
	"iter"
	"slices"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/internal/format/lookback"
	"github.com/lakefs/lakefs/lake"
)

// CountedHistory serves lake.CountedHistory. It counts from the actions, since each
// engine has its own operation metrics.
func (t *table) CountedHistory(ctx context.Context) iter.Seq2[lake.CountedCommit, error] {
	return func(yield func(lake.CountedCommit, error) bool) {
		var stored lookback.Rows
		defer stored.Close()
		err := t.walkHistory(ctx, func(described lake.Commit, c commit) bool {
			counts := lineage.UnknownCounts()
			if c.actions != nil {
				counts = t.count(c, func(source string) int64 { return stored.Of(source, t.filesBefore(ctx, c.version)) })
			}
			return yield(lake.CountedCommit{Commit: described, Counts: counts}, nil)
		})
		if err != nil {
			yield(lake.CountedCommit{}, err)
		}
	}
}

func (t *table) count(c commit, storedRows func(source string) int64) (counts lake.Counts) {
	removed := make(map[string]*deletionVector, len(c.removes))
	for _, remove := range c.removes {
		removed[t.keyOf(&remove.logicalFile).source] = remove.Vector
	}
	for _, add := range c.newFiles() {
		source := t.keyOf(&add.logicalFile).source
		before, stays := removed[source]
		if !stays {
			counts.FilesAdded++
			counts.RowsAdded = lookback.Sum(counts.RowsAdded, countRecords(add.Stats)-add.Vector.deleted())
			continue
		}
		// Only the deletion vector has changed. A restore shrinks it.
		delete(removed, source)
		marked := add.Vector.deleted() - before.deleted()
		counts.RowsAdded = lookback.Sum(counts.RowsAdded, max(-marked, 0))
		counts.RowsRemoved += max(marked, 0)
	}
	counts.FilesRemoved = int64(len(removed))
	if counts.FilesAdded > 0 && len(removed) > 0 && !slices.ContainsFunc(c.removes, func(r *removeAction) bool { return r.DataChange }) &&
		!slices.ContainsFunc(c.adds, func(a *addAction) bool { return a.DataChange }) {
		counts.RowsRemoved = counts.RowsAdded
		return counts
	}
	for source, vector := range removed {
		counts.RowsRemoved = lookback.Sum(counts.RowsRemoved, storedRows(source)-vector.deleted())
	}
	return counts
}

func (v *deletionVector) deleted() int64 {
	if v == nil {
		return 0
	}
	return max(v.Cardinality, 0)
}

// filesBefore yields the files of the version before one, then all others as far
// back as the log goes.
func (t *table) filesBefore(ctx context.Context, version int64) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		live := func(version int64) bool {
			snapshot, err := t.load(ctx, version)
			if err != nil {
				return true
			}
			for e := range stateOf(snapshot).entries.all {
				if !yield(e.source, countRecords(e.Stats)) {
					return false
				}
			}
			return true
		}
		if version == 0 || !live(version-1) {
			return
		}
		for c, err := range t.commits(ctx, version-1, 0) {
			if err != nil {
				break
			}
			for _, add := range c.adds {
				if !yield(t.keyOf(&add.logicalFile).source, countRecords(add.Stats)) {
					return
				}
			}
		}
		if log, err := t.list(ctx); err == nil {
			live(log.oldestReplayable())
		}
	}
}
