package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
)

var _ lineage.Table = (*table)(nil)

func (t *table) CommitsBetween(ctx context.Context, from, to *lake.Snapshot) (commits []lineage.Commit, err error) {
	first := int64(0)
	if from != nil {
		if first = from.Sequence + 1; from.Sequence > to.Sequence || from.TableID != to.TableID || t.wasRewritten(ctx, stateOf(from)) {
			return nil, lineage.Diverged(from.Version, to.Version)
		}
	}
	if first > to.Sequence {
		return nil, nil
	}
	for c, err := range t.commits(ctx, first, to.Sequence) {
		if err != nil {
			return nil, cleaned(c.version, err)
		}
		commits = append(commits, lineage.Commit{Version: formatVersion(c.version), Moves: c.onlyMoves()})
	}
	return commits, nil
}

// wasRewritten reports whether another commit has taken a version's number.
func (t *table) wasRewritten(ctx context.Context, s *state) bool {
	if !errors.Is(t.checkAnchor(ctx, s), errLogChanged) {
		return false
	}
	c, err := t.readCommit(ctx, s.version)
	return err == nil && s.anchor.Name == commitName(s.version) && !c.info.time().Equal(s.time)
}

func (c commit) onlyMoves() bool {
	if c.info.Operation.Text == "REPARTITION" {
		return true
	}
	return len(c.adds) > 0 && len(c.removes) > 0 &&
		!slices.ContainsFunc(c.adds, func(a *addAction) bool { return a.DataChange }) &&
		!slices.ContainsFunc(c.removes, func(r *removeAction) bool { return r.DataChange })
}

func (t *table) Advance(ctx context.Context, earlier *lake.Snapshot, version lake.Version) (*lake.Snapshot, error) {
	number, err := parseVersion(version)
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		return t.load(ctx, number)
	}
	if t.wasRewritten(ctx, stateOf(earlier)) {
		return nil, lineage.Diverged(earlier.Version, version)
	}
	next := resumeReplay(t.store, earlier)
	for c, err := range t.commits(ctx, earlier.Sequence+1, number) {
		if err != nil {
			return nil, cleaned(c.version, err)
		}
		next.applyCommit(c)
	}
	return next.finish(ctx)
}

func cleaned(version int64, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the commit of version %d has been cleaned from the log", lake.ErrExpired, version)
	}
	return err
}
