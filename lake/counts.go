package lake

import (
	"context"
	"iter"
)

// Counts says what a commit did. A count is -1 where the table does not record it.
//
// Rows are counted with their files: a commit that rewrites a file removes all its
// rows and adds those that it keeps. A row that is only marked as deleted is removed
// alone. Either way, RowsAdded less RowsRemoved is how much the table grew.
type Counts struct {
	RowsAdded, RowsRemoved   int64
	FilesAdded, FilesRemoved int64
}

// CountedCommit is an entry of a table's history, with what it did.
type CountedCommit struct {
	Commit
	Counts
}

// counter is a Table that can tell what its commits did.
type counter interface {
	// CountedHistory yields the commits of History, and may read more to count.
	CountedHistory(ctx context.Context) iter.Seq2[CountedCommit, error]
}

// CountedHistory yields a table's commits, newest first, with what each did.
func CountedHistory(ctx context.Context, table Table) iter.Seq2[CountedCommit, error] {
	if counting, ok := table.(counter); ok {
		return counting.CountedHistory(ctx)
	}
	return func(yield func(CountedCommit, error) bool) {
		for commit, err := range table.History(ctx) {
			if !yield(CountedCommit{commit, Counts{-1, -1, -1, -1}}, err) {
				return
			}
		}
	}
}
