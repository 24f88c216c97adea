package write

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/format/anchor"
	"github.com/lakefs/lakefs/internal/format/retain"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

const (
	// Vacuums come after a quarter of the retention, within these bounds.
	vacuumsPerRetention = 4
	minVacuumPause      = 100 * time.Millisecond
	maxVacuumPause      = time.Hour
	// maxFirstVacuumPause lets a stream that is often restarted vacuum too.
	maxFirstVacuumPause = time.Minute
	// restPerWork bounds vacuum's share of the time, since it lists the whole table.
	restPerWork = 4
	// spareSlack is how long before the batch under way vacuum's reach ends.
	spareSlack = 100 * time.Millisecond
)

// Tests lower these.
var manySnapshots, batchesPerCount = 1000, 100

// upkeep is the state of a session's work in the background.
type upkeep struct {
	background sync.WaitGroup
	started    bool
	// unsettled is when the batch under way was begun, and nil if there is none.
	unsettled atomic.Pointer[time.Time]

	batchesBegun int
	warned       bool
}

// prepareUpkeep refuses now a retention that each vacuum would refuse. A table that the
// session is to make gets it as its own, so that it needs no force and other engines know it.
func (c *committer) prepareUpkeep(ctx context.Context) error {
	d, store, period := c.destination, c.destination.place.Store, time.Duration(0)
	if c.AutoVacuum != nil {
		if c.AutoVacuum.Period == nil || *c.AutoVacuum.Period <= 0 {
			return fmt.Errorf("%w: vacuuming in the background needs a retention above zero", lake.ErrInvalid)
		}
		period = *c.AutoVacuum.Period
	}
	if d.Table != nil {
		store = d.Table.Store()
	} else if name, err := d.format(c.TableFormat); err != nil {
		return err
	} else if format := writing.Formats[name]; format != nil {
		properties := format.Streaming(period)
		maps.Copy(properties, c.Properties)
		c.Properties = properties
	}
	if c.AutoVacuum == nil || store == nil {
		return nil
	}
	err := retain.Check(store, *c.AutoVacuum)
	if checker, ok := d.Table.(retain.Checker); ok && err == nil {
		err = checker.CheckRetention(ctx, *c.AutoVacuum)
	}
	if d.Table != nil && err == nil {
		_, err = c.checkSameTable(ctx, d.Table, nil)
	}
	return err
}

// startUpkeep does nothing until the table exists, and nothing a second time.
func (c *committer) startUpkeep(ctx context.Context) {
	table, ok := c.destination.Table.(lake.Writable)
	if !ok || c.started {
		return
	}
	c.started = true
	if c.AutoVacuum != nil {
		var folder anchor.Folder
		_ = folder.Check(table.Store()) // the first check only takes note
		c.background.Go(func() { c.keepVacuuming(ctx, table, folder) })
	}
	if c.AutoCompact <= 0 {
		return
	}
	c.background.Go(func() {
		options := compact.Options{TargetSize: c.TargetSize, Memory: c.Memory / 2, Jobs: c.Jobs}
		compact.Background(ctx, table, c.AutoCompact, options, func(result compact.Result, err error) {
			if c.Compacted != nil {
				c.Compacted(result, err)
			}
		})
	})
}

func (c *committer) keepVacuuming(ctx context.Context, table lake.Table, folder anchor.Folder) {
	interval := min(max(*c.AutoVacuum.Period/vacuumsPerRetention, minVacuumPause), maxVacuumPause)
	var known *lake.Snapshot
	for pause := min(interval, maxFirstVacuumPause); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		// A table that has been moved away may be meant as a backup.
		result, err := compact.VacuumResult{}, folder.Check(table.Store())
		// The retention was given for this table, not for one that has taken its place.
		if err == nil {
			known, err = c.checkSameTable(ctx, table, known)
		}
		if err == nil {
			result, err = compact.Vacuum(ctx, table, c.sparingRetention())
		}
		if c.Vacuumed != nil && (ctx.Err() == nil || err == nil) {
			c.Vacuumed(result, err)
		}
		pause = max(interval, restPerWork*time.Since(began))
	}
}

// sparingRetention reaches back past the batch under way, however long that has been
// stalled. Its files stay, and so do the versions that tell whether it has been committed.
func (c *committer) sparingRetention() lake.Retention {
	period := max(*c.AutoVacuum.Period, spareSlack)
	if began := c.unsettled.Load(); began != nil {
		// Commits are dated by the wall clock, which alone runs on in a suspended machine.
		period = max(period, time.Since(began.Round(0))+spareSlack)
	}
	return lake.Retention{Period: &period, Force: c.AutoVacuum.Force}
}

// beginBatch keeps vacuum from a batch until the result is called.
func (c *committer) beginBatch(ctx context.Context) (settled func()) {
	c.unsettled.Store(new(time.Now()))
	if c.batchesBegun%batchesPerCount == 0 {
		c.warnOfSnapshots(ctx)
	}
	c.batchesBegun++
	return func() { c.unsettled.Store(nil) }
}

func (c *committer) warnOfSnapshots(ctx context.Context) {
	table, ok := c.destination.Table.(retain.Hoarder)
	if !ok || c.warned {
		return
	}
	// The commit reports any failure.
	count, err := table.Hoarded(ctx)
	if err != nil || count < manySnapshots {
		return
	}
	advice := remedy.ExpireSnapshots
	if c.warned = true; c.AutoVacuum != nil {
		advice = remedy.KeepFewerSnapshots
	}
	c.said.add(advice.For(fmt.Errorf("the table has %s, and commits slow down, since each writes the list of them all", units.Count(count, "snapshot"))))
}
