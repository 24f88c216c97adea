// Package hudi reads Apache Hudi tables, up to table version 9, as a
// [lake.Table]. A version is a completed write, named by the instant at which it
// started. A file is a file slice: a base file with its logs merged in.
package hudi

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// emptyVersion is the version of a table without a completed write.
const emptyVersion lake.Version = "0"

type table struct {
	store storage.Store

	mu     sync.Mutex // guards the rest
	config *config
	// commits holds the active timeline's metadata, so that each is read once.
	commits map[instant]*commit
}

// Open opens the table in a store, or gives lake.ErrNotTable.
func Open(ctx context.Context, store storage.Store) (lake.Table, error) {
	config, err := readConfig(ctx, store)
	if err != nil {
		return nil, err
	}
	return &table{store: store, config: config}, nil
}

func (t *table) Format() lake.Format  { return lake.Hudi }
func (t *table) Store() storage.Store { return t.store }

// Lease holds nothing, since lakefs never vacuums a Hudi table.
func (t *table) Lease(context.Context, lake.Version) (io.Closer, error) {
	return lease.None, nil
}

// timeline reads the active timeline. It returns known, which may be nil, if no
// write has completed or been undone since.
func (t *table) timeline(ctx context.Context, known *timeline) (*timeline, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tl, err := listTimeline(ctx, t.store, t.config)
	if err != nil {
		return nil, err
	}
	if known != nil {
		if added, ok := tl.since(known); ok && len(added) == 0 {
			return known, nil
		}
	}
	if t.commits != nil {
		// A write may have upgraded the table, which moves the timeline.
		config, err := readConfig(ctx, t.store)
		if err == nil && config.timelineFolder != t.config.timelineFolder {
			tl, err = listTimeline(ctx, t.store, config)
		}
		if err != nil {
			return nil, err
		}
		t.config, tl.config = config, config
	}
	commits, err := tl.readCommits(ctx, t.store, t.commits)
	if err != nil {
		return nil, err
	}
	t.commits = commits
	return tl, nil
}

func (t *table) Latest(ctx context.Context, known *lake.Snapshot) (*lake.Snapshot, error) {
	before := &state{}
	if known != nil {
		if detail, ok := known.Detail.(*state); ok {
			before = detail
		}
	}
	tl, err := t.timeline(ctx, before.latest)
	if err != nil {
		return nil, err
	} else if tl == before.latest {
		return known, nil
	}
	latest, err := t.load(ctx, cut{tl, len(tl.writes)}, before)
	if err != nil {
		return nil, err
	}
	// A restore brings an old version back.
	if known != nil {
		latest.Sequence = max(latest.Sequence, known.Sequence+1)
	}
	return latest, nil
}

func (t *table) Snapshot(ctx context.Context, version lake.Version) (*lake.Snapshot, error) {
	tl, err := t.timeline(ctx, nil)
	if err != nil {
		return nil, err
	}
	switch w := tl.byTime[string(version)]; {
	case w != nil:
		return t.load(ctx, cut{tl, w.rank + 1}, &state{})
	case version == emptyVersion && len(tl.writes) == 0:
		return t.load(ctx, cut{tl, 0}, &state{})
	case len(version) >= len(secondsLayout) && tl.isArchived(string(version)):
		return nil, fmt.Errorf("%w: %s is before the active timeline, which starts at %s", lake.ErrExpired, version, tl.start)
	default:
		return nil, fmt.Errorf("%w: no completed write started at %s", lake.ErrNoVersion, version)
	}
}

// History yields the writes of the active timeline, in the order in which they
// completed where the timeline records that.
func (t *table) History(ctx context.Context) iter.Seq2[lake.Commit, error] {
	return lineage.Uncounted(t.CountedHistory(ctx))
}

// CountedHistory serves lake.CountedHistory.
func (t *table) CountedHistory(ctx context.Context) iter.Seq2[lake.CountedCommit, error] {
	return func(yield func(lake.CountedCommit, error) bool) {
		tl, err := t.timeline(ctx, nil)
		var found *listing
		if err == nil {
			found, err = listGroups(ctx, t.store, tl, nil)
		}
		if err != nil {
			yield(lake.CountedCommit{}, err)
			return
		}
		incomplete := slices.DeleteFunc(found.groups, func(g *group) bool { return !g.incomplete })
		for _, w := range slices.Backward(tl.writes) {
			at := cut{tl, w.rank + 1}
			cleaned := slices.ContainsFunc(incomplete, func(g *group) bool { return g.sliceAt(at).missing() != nil })
			commit := lake.Commit{Version: lake.Version(w.time), Time: tl.timeOf(w), Operation: w.operation(), Readable: !cleaned}
			if !yield(lake.CountedCommit{Commit: commit, Counts: w.counts(tl.config.mergeOnRead)}, nil) {
				return
			}
		}
	}
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", lake.ErrUnsupported, fmt.Sprintf(format, args...))
}
