// Package lineage is what a format tells those who go through its commits one by
// one, to compare versions or to follow the table.
package lineage

import (
	"context"
	"fmt"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// Table is a table whose commits can be gone through in order.
type Table interface {
	// CommitsBetween lists the commits after one snapshot and up to another, oldest
	// first. It gives lake.ErrExpired if some are gone, and lake.ErrConflict if the
	// first snapshot does not lead to the second. From is nil for the time before
	// the first commit.
	CommitsBetween(ctx context.Context, from, to *lake.Snapshot) ([]Commit, error)

	// Advance returns the snapshot of a commit that CommitsBetween listed, with work
	// in proportion to the change since an earlier one, which may be nil. The caller's
	// lease, and not the table's retention, decides whether that can be read.
	Advance(ctx context.Context, earlier *lake.Snapshot, version lake.Version) (*lake.Snapshot, error)
}

// Commit is one step in a table's history.
type Commit struct {
	Version lake.Version
	// Moves is set if the commit only moves rows between files, as a compaction does.
	Moves bool
}

// Diverged is the error for a version that a table's history no longer passes through.
func Diverged(from, to lake.Version) error {
	return fmt.Errorf("%w: the table was replaced or rolled back, so version %s does not lead to its version %s", lake.ErrConflict, from, to)
}

// Polled reports whether looking for a commit takes a request, to an object store or
// to a catalog. Whoever follows the table then asks at intervals.
func Polled(table lake.Table) bool {
	asking, ok := table.(interface{ Polled() bool })
	return ok && asking.Polled() || storage.TraitsOf(table.Store()).Remote
}
