package lineage

import (
	"iter"

	"github.com/lakefs/lakefs/lake"
)

// UnknownCounts returns the counts of a commit of which nothing is known.
func UnknownCounts() lake.Counts {
	return lake.Counts{RowsAdded: -1, RowsRemoved: -1, FilesAdded: -1, FilesRemoved: -1}
}

// Uncounted turns a counted history into a plain one.
func Uncounted(history iter.Seq2[lake.CountedCommit, error]) iter.Seq2[lake.Commit, error] {
	return func(yield func(lake.Commit, error) bool) {
		for commit, err := range history {
			if !yield(commit.Commit, err) {
				return
			}
		}
	}
}
