package backoff

import (
	"context"
	"sync/atomic"
	"time"
)

// maxYield keeps a loser that hangs from stopping the others.
const maxYield = 30 * time.Second

type losersKey struct{}

// Together returns a context for writers of one table that let each other win: while
// one is trying again, the others start no commit. Otherwise a quick writer that never
// pauses beats a slower one every time.
func Together(ctx context.Context) context.Context {
	return context.WithValue(ctx, losersKey{}, new(atomic.Int64))
}

// Race is one writer's attempts at one commit.
type Race struct {
	// losers counts the races that have been lost and not left. It may be nil.
	losers  *atomic.Int64
	counted bool
}

// Enter waits for the writers that are Together with this one and have lost. The
// caller must hold nothing that those wait for.
func Enter(ctx context.Context) *Race {
	losers, _ := ctx.Value(losersKey{}).(*atomic.Int64)
	for began := time.Now(); losers != nil && losers.Load() > 0 && ctx.Err() == nil && time.Since(began) < maxYield; {
		time.Sleep(time.Millisecond)
	}
	return &Race{losers: losers}
}

// Lost is AfterLoss, and holds the others back until Leave.
func (r *Race) Lost(attempt int) {
	if r.losers != nil && !r.counted {
		r.counted = true
		r.losers.Add(1)
	}
	AfterLoss(attempt)
}

// Leave ends the race, won or not.
func (r *Race) Leave() {
	if r.counted {
		r.counted = false
		r.losers.Add(-1)
	}
}
