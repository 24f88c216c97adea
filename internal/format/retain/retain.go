// Package retain says which retentions a vacuum may be given, without the cost of
// planning one, and when a table needs one.
package retain

import (
	"context"
	"fmt"
	"time"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// minUnlocked is the least that protects readers where no lease can.
const minUnlocked = time.Hour

// Check refuses a retention that no table in a store may be vacuumed with.
func Check(store storage.Store, retention lake.Retention) error {
	switch period := retention.Period; {
	case period == nil:
	case *period < 0:
		return fmt.Errorf("%w retention: %s is negative", lake.ErrInvalid, period)
	case *period < minUnlocked && !storage.HasLocks(store) && !retention.Force:
		return remedy.ForceRetention.For(fmt.Errorf("%w retention: %s has no locks, so only a retention of %s or more protects its readers and writers",
			lake.ErrInvalid, store.Location(), units.FormatDuration(minUnlocked)))
	}
	return nil
}

// Checker is a table that has rules of its own.
type Checker interface {
	// CheckRetention refuses what Garbage would because of the table's settings.
	CheckRetention(ctx context.Context, retention lake.Retention) error
}

// Hoarder is a table in which each commit writes out all the versions that have not expired.
type Hoarder interface {
	// Hoarded counts those versions.
	Hoarded(ctx context.Context) (int, error)
}
