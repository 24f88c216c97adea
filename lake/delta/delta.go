// Package delta reads and writes Delta Lake tables, and finds their
// garbage. It follows the Delta transaction log protocol, and refuses
// by name any table feature that it does not implement.
//
// A version is found in three steps: the names in _delta_log give a segment (a
// checkpoint and the commits after it), replaying the segment gives the live add
// actions, and the table's layout turns each of those into a lake.File.
package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// newest stands for whichever version is the last.
const newest = math.MaxInt64

var _ lake.Writable = (*table)(nil)

type table struct {
	store storage.Store
	// recent is the last result of Latest, from which a transaction catches up.
	recent atomic.Pointer[lake.Snapshot]
	// checkpointed is the last checkpoint that was written through this value, or nil.
	checkpointed atomic.Pointer[ownCheckpoint]
	// recorder is set only in the copy of a table through which a replay reads.
	recorder *recorder
}

// Open opens the Delta table in a store, or gives lake.ErrNotTable. The table is
// a lake.Writable whose Begin starts a compaction; package write changes its rows.
func Open(ctx context.Context, store storage.Store) (lake.Table, error) {
	// A file system describes many names before it yields the first.
	if isLocal(store) {
		if _, err := store.Stat(ctx, commitName(0)); err == nil {
			return &table{store: store}, nil
		}
	}
	for info, err := range store.List(ctx, logFolder, storage.Children) {
		if errors.Is(err, syscall.ENOTDIR) {
			break
		}
		if err != nil {
			return nil, err
		}
		if _, ok := parseLogName(info.Name); ok {
			return &table{store: store}, nil
		}
	}
	return nil, fmt.Errorf("%w: %s has no commits in %s", lake.ErrNotTable, store.Location(), logFolder)
}

func (t *table) Format() lake.Format  { return lake.Delta }
func (t *table) Store() storage.Store { return t.store }

func (t *table) Latest(ctx context.Context, known *lake.Snapshot) (snapshot *lake.Snapshot, err error) {
	if known != nil {
		snapshot, err = t.catchUp(ctx, known)
	}
	if known == nil || errors.Is(err, errLogChanged) {
		snapshot, err = t.load(ctx, newest)
	}
	if err == nil {
		t.recent.Store(snapshot)
	}
	return snapshot, err
}

func (t *table) Snapshot(ctx context.Context, version lake.Version) (*lake.Snapshot, error) {
	number, err := parseVersion(version)
	if err != nil {
		return nil, err
	}
	if recent := t.recent.Load(); recent != nil && recent.Sequence == number && t.checkAnchor(ctx, stateOf(recent)) == nil {
		return recent, nil
	}
	return t.load(ctx, number)
}

// catchUp applies the commits that follow a snapshot.
func (t *table) catchUp(ctx context.Context, known *lake.Snapshot) (*lake.Snapshot, error) {
	from := stateOf(known)
	var next *replay
	reader := t.recording(nil, from.entries.Len())
	for commit, err := range reader.commits(ctx, from.version+1, newest) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		if next == nil {
			next = resumeReplay(t.store, known)
		}
		next.applyCommit(commit)
	}
	// This comes last: cleaning removes the oldest commits first, so while the
	// anchor stands, a commit that was missing has not been made yet.
	if err := t.checkAnchor(ctx, from); err != nil {
		return nil, err
	}
	if next == nil {
		return known, nil
	}
	return next.finish(ctx)
}

var errLogChanged = errors.New("the log has been cleaned or replaced")

// checkAnchor gives errLogChanged unless a version's own log file is as it was.
func (t *table) checkAnchor(ctx context.Context, s *state) error {
	if s.version == beginning.version {
		return nil
	}
	info, err := t.store.Stat(ctx, s.anchor.Name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (info.Size != s.anchor.Size || !info.Modified.Equal(s.anchor.Modified)) {
		return errLogChanged
	}
	return err
}

func formatVersion(number int64) lake.Version { return lake.Version(strconv.FormatInt(number, 10)) }

func parseVersion(version lake.Version) (int64, error) {
	number, err := strconv.ParseInt(string(version), 10, 64)
	if err != nil || number < 0 || number > maxVersion {
		return 0, fmt.Errorf("%w: %q", lake.ErrNoVersion, version)
	}
	return number, nil
}

// unreadable reports whether an error is the fault of a file, not of the store.
func unreadable(err error) bool {
	return errors.Is(err, lake.ErrDamaged) || errors.Is(err, fs.ErrNotExist)
}
