package settle

import (
	"context"

	"github.com/lakefs/lakefs/lake"
)

// Tracer is a lake.TokenKeeper that can settle a commit long after it was sent. A table
// may forget a token, so one that LastToken does not find may still have been committed.
type Tracer interface {
	// TraceToken returns the last number that an application committed after a version,
	// which is "" for the time before the table, and up to a snapshot. It reads the commits
	// themselves, and gives lake.ErrExpired if one that it needs is gone.
	TraceToken(ctx context.Context, after lake.Version, upTo *lake.Snapshot, app string) (number int64, found bool, err error)
}
