package changes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/lakefs/lakefs/internal/format/anchor"
	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
)

const (
	localPause  = 20 * time.Millisecond
	remotePause = 500 * time.Millisecond
	// restFactor keeps a follower that finds nothing to a small share of a processor.
	restFactor = 10
)

// Follower gives a table's commits one by one, each once and in order. Where the
// store has locks, vacuum spares what it has yet to give. It is not safe for
// concurrent use.
type Follower struct {
	table   lake.Table
	history lineage.Table
	folder  anchor.Folder
	comparison
	// reached is the version of the last commit given, and leased an earlier one or the same.
	reached *lake.Snapshot
	leased  lake.Version
	lease   io.Closer
	// pending has the commits from reached up to shown.
	pending []lineage.Commit
	bounded bool
}

// Follow returns a follower of the commits after a version, which is named as for
// [Acquire]; "" is the newest. Close it after use.
func Follow(ctx context.Context, table lake.Table, since string, options Options) (*Follower, error) {
	history, ok := table.(lineage.Table)
	if !ok {
		return nil, fmt.Errorf("%w: following %s tables", lake.ErrUnsupported, table.Format())
	}
	start, lease, err := Acquire(ctx, table, since)
	if err != nil {
		return nil, err
	}
	f := &Follower{
		table: table, history: history, comparison: comparison{options: options, shown: start},
		reached: start, leased: start.Version, lease: lease,
	}
	return f, f.folder.Check(table.Store())
}

// Snapshot returns the version that the follower has reached.
func (f *Follower) Snapshot() *lake.Snapshot { return f.reached }

// Close lets vacuum have the follower's versions.
func (f *Follower) Close() error { return f.lease.Close() }

// All returns the rows of the version that the follower has reached, as inserts.
func (f *Follower) All(ctx context.Context) (*Diff, error) {
	return f.step(ctx, nothing(""), f.reached)
}

// Until makes Next end with io.EOF after a snapshot's commit, and not wait for more.
func (f *Follower) Until(ctx context.Context, last *lake.Snapshot) error {
	f.bounded = true
	return f.aimAt(ctx, last)
}

// Next waits for the next commit, and returns its change, which is empty for one such
// as a compaction. Read it before calling Next again; a follower that starts from its
// To carries on after it. Rows have the columns of the newest version seen.
//
// It gives lake.ErrExpired if that commit is gone, and lake.ErrConflict if the table
// has been replaced or rolled back.
func (f *Follower) Next(ctx context.Context) (*Diff, error) {
	for len(f.pending) == 0 {
		if f.bounded {
			return nil, io.EOF
		}
		if err := f.await(ctx); err != nil {
			return nil, err
		}
	}
	commit, from, to := f.pending[0], f.reached, f.shown
	// The time before the first commit has no lease.
	if f.leased == origin && f.table.Format() != lake.Delta {
		if err := f.moveLease(ctx, commit.Version); err != nil {
			return nil, err
		}
	}
	if len(f.pending) > 1 {
		var err error
		if to, err = f.history.Advance(ctx, own(from), commit.Version); err != nil {
			return nil, err
		}
	}
	if commit.Moves && keepsCount(from, to) && !f.mayHaveGrown(ctx, from) {
		from = to
	}
	d, err := f.step(ctx, from, to)
	if err != nil {
		return nil, err
	}
	d.From, f.reached, f.pending = f.reached.Version, to, f.pending[1:]
	return d, nil
}

// mayHaveGrown reports whether a version may have gained a write since it was read,
// as one of Hudi does when a write that began earlier completes.
func (f *Follower) mayHaveGrown(ctx context.Context, read *lake.Snapshot) bool {
	if f.table.Format() != lake.Hudi {
		return false
	}
	again, err := f.table.Snapshot(ctx, read.Version)
	if err != nil {
		return true
	}
	removed, added := again.Files.Since(read.Files)
	return len(removed)+len(added) > 0
}

func (f *Follower) step(ctx context.Context, from, to *lake.Snapshot) (*Diff, error) {
	explain := func(err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: a file that version %s added or removed is gone, as after a vacuum: %w", lake.ErrExpired, to.Version, err)
		}
		return err
	}
	d, err := f.diff(ctx, f.direct(from, to))
	if err != nil {
		return nil, explain(err)
	}
	d.From, d.To, d.explain = from.Version, to.Version, explain
	return d, nil
}

// await returns when the table has changed, which need not be by a commit.
func (f *Follower) await(ctx context.Context) error {
	if err := f.moveLease(ctx, f.reached.Version); err != nil {
		return err
	}
	pause := localPause
	if lineage.Polled(f.table) {
		pause = remotePause
	}
	for {
		began := time.Now()
		latest, err := f.table.Latest(ctx, own(f.reached))
		if moved := f.folder.Check(f.table.Store()); moved != nil {
			return moved
		} else if errors.Is(err, lake.ErrNotTable) {
			return fmt.Errorf("%w: the table was removed or replaced: %w", lake.ErrConflict, err)
		} else if err != nil {
			return err
		}
		if latest != f.reached {
			return f.aimAt(ctx, latest)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(max(pause, min(restFactor*time.Since(began), remotePause))):
		}
	}
}

func (f *Follower) aimAt(ctx context.Context, latest *lake.Snapshot) (err error) {
	if f.pending, err = f.history.CommitsBetween(ctx, own(f.reached), latest); err != nil {
		return err
	}
	if !sameSchema(f.shown.Schema, latest.Schema) {
		f.columns = nil
	}
	if f.shown = latest; len(f.pending) > 0 {
		return nil
	}
	// In Hudi a write that began earlier can complete without making a new version.
	if removed, added := latest.Files.Since(f.reached.Files); len(removed)+len(added) > 0 && f.table.Format() == lake.Hudi {
		f.pending = []lineage.Commit{{Version: latest.Version}}
	} else {
		f.reached = latest
	}
	_, err = f.query(ctx, latest)
	return err
}

func (f *Follower) moveLease(ctx context.Context, to lake.Version) error {
	if f.leased == to {
		return nil
	}
	lease, err := f.table.Lease(ctx, to)
	if errors.Is(err, lake.ErrExpired) || errors.Is(err, lake.ErrNoVersion) {
		return nil // The old lease covers it, and the next commit tells what is wrong.
	} else if err != nil {
		return err
	}
	old := f.lease
	f.lease, f.leased = lease, to
	return old.Close()
}
