package write

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/lake"
)

// errUntraceable ends a session, since writing the batch again might double it.
var errUntraceable = errors.New("the table's history no longer tells")

// doubt is what a session knows of its attempts to commit one batch. It is nil in a single write.
type doubt struct {
	// raised is set once an attempt's outcome was unknown.
	raised bool
	// lacking is the newest version that is known to lack the batch, and "" before the table.
	lacking lake.Version
	// sent is the result that the last attempt would have had.
	sent Result
}

// aboutToCommit notes a commit that is to follow a version which lacks the batch.
func (d *doubt) aboutToCommit(after lake.Version, result Result) {
	if d != nil {
		d.lacking, d.sent = after, result
	}
}

// trace looks for a token that the table may have had and forgotten.
func (d *doubt) trace(ctx context.Context, table lake.Table, latest *lake.Snapshot, app string) (int64, bool, error) {
	if d == nil || !d.raised || d.lacking == latest.Version {
		return 0, false, nil
	}
	tracer, ok := table.(settle.Tracer)
	if !ok {
		return 0, false, errUntraceable
	}
	last, found, err := tracer.TraceToken(ctx, d.lacking, latest, app)
	if errors.Is(err, lake.ErrExpired) {
		err = fmt.Errorf("%w (%s)", errUntraceable, err.Error())
	}
	return last, found, err
}
