package write

import (
	"context"
	"sync"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/lake"
)

// upkeep is the state of a session's work in the background.
type upkeep struct {
	compactor  sync.WaitGroup
	compacting bool
}

func (c *committer) startCompactor(ctx context.Context) {
	table, ok := c.destination.Table.(lake.Writable)
	if !ok || c.compacting || c.AutoCompact <= 0 {
		return
	}
	c.compacting = true
	c.compactor.Go(func() {
		options := compact.Options{TargetSize: c.TargetSize, Memory: c.Memory / 2, Jobs: c.Jobs}
		compact.Background(ctx, table, c.AutoCompact, options, func(result compact.Result, err error) {
			if c.Compacted != nil {
				c.Compacted(result, err)
			}
		})
	})
}
