package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/suggest"
	"github.com/lakefs/lakefs/internal/units"
)

// Brancher is a Table whose versions can have names: Iceberg's tags and branches.
type Brancher interface {
	// RefNames lists the tags and branches, sorted.
	RefNames(ctx context.Context) ([]string, error)
	// SnapshotOfRef returns what a tag or a branch names now, or ErrNoVersion or ErrExpired.
	SnapshotOfRef(ctx context.Context, name string) (*Snapshot, error)
}

// refPrefix marks a name as that of a tag or branch, though it may look like a version or a time.
const refPrefix = "ref:"

// Acquire returns a snapshot under a lease, which the caller closes when it has
// read the files. At is "" for the newest version, or else the first of these that
// fits: a version; a time, in UTC unless it has a zone; a tag or a branch; an age
// such as "2h" or "1d". A name after "ref:" is always a tag or a branch.
func Acquire(ctx context.Context, table Table, at string) (*Snapshot, io.Closer, error) {
	if at == "" {
		return acquireLatest(ctx, table)
	}
	var refs []string
	brancher, hasRefs := table.(Brancher)
	if hasRefs {
		var err error
		if refs, err = brancher.RefNames(ctx); err != nil {
			return nil, nil, err
		}
	}
	isRef := slices.Contains(refs, at)
	if strings.Trim(strings.TrimPrefix(at, "-"), "0123456789") == "" {
		snapshot, lease, err := acquireVersion(ctx, table, Version(at))
		if !isRef || !errors.Is(err, ErrNoVersion) {
			return snapshot, lease, err
		}
	} else if moment, ok := parseTime(at); ok {
		snapshot, lease, err := acquireAt(ctx, table, moment)
		if !isRef || !errors.Is(err, ErrNoVersion) {
			if isRef && err == nil {
				snapshot = noted(snapshot, fmt.Sprintf("%q was taken as a time; the tag or branch of that name is %q", at, refPrefix+at))
			}
			return snapshot, lease, err
		}
	}
	if isRef {
		return acquireRef(ctx, table, brancher, at)
	}
	if name, marked := strings.CutPrefix(at, refPrefix); marked && hasRefs {
		return acquireRef(ctx, table, brancher, name)
	}
	if age, err := units.ParseDuration(at); err == nil {
		return acquireAt(ctx, table, time.Now().UTC().Add(-age).Round(0))
	}
	return nil, nil, notAVersion(at, refs)
}

func notAVersion(at string, refs []string) error {
	err := fmt.Errorf("%w: %q is neither a version nor a time such as 2026-01-03T12:00:00Z, nor an age such as 2h or 1d", ErrInvalid, at)
	if nearest := suggest.Nearest(at, refs); nearest != "" {
		return fmt.Errorf("%w, nor a tag or branch; did you mean %q?", err, nearest)
	} else if len(refs) > 0 {
		return fmt.Errorf("%w, nor one of the table's tags and branches (%.200s)", err, strings.Join(refs, ", "))
	}
	return err
}

func noted(snapshot *Snapshot, note string) *Snapshot {
	copied := *snapshot
	copied.Notes = append(slices.Clone(copied.Notes), note)
	return &copied
}

func acquireVersion(ctx context.Context, table Table, version Version) (*Snapshot, io.Closer, error) {
	lease, err := table.Lease(ctx, version)
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := table.Snapshot(ctx, version)
	if err != nil {
		_ = lease.Close()
		return nil, nil, err
	}
	return snapshot, lease, nil
}

func acquireRef(ctx context.Context, table Table, brancher Brancher, name string) (*Snapshot, io.Closer, error) {
	snapshot, err := brancher.SnapshotOfRef(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	lease, err := table.Lease(ctx, snapshot.Version)
	if err != nil {
		return nil, nil, err
	}
	return snapshot, lease, nil
}

func acquireAt(ctx context.Context, table Table, moment time.Time) (*Snapshot, io.Closer, error) {
	version, err := versionAt(ctx, table, moment)
	if err != nil {
		return nil, nil, err
	}
	return acquireVersion(ctx, table, version)
}

func acquireLatest(ctx context.Context, table Table) (*Snapshot, io.Closer, error) {
	snapshot, err := table.Latest(ctx, nil)
	for err == nil {
		lease, leaseErr := table.Lease(ctx, snapshot.Version)
		if leaseErr == nil {
			return snapshot, lease, nil
		}
		if !errors.Is(leaseErr, ErrExpired) {
			return nil, nil, leaseErr
		}
		// A commit and a vacuum came between the read and the lease.
		expired := snapshot
		if snapshot, err = table.Latest(ctx, expired); snapshot == expired {
			return nil, nil, leaseErr
		}
	}
	return nil, nil, err
}

func versionAt(ctx context.Context, table Table, moment time.Time) (Version, error) {
	if traveler, ok := table.(TimeTraveler); ok {
		return traveler.VersionAt(ctx, moment)
	}
	for commit, err := range table.History(ctx) {
		if err != nil {
			return "", err
		}
		if !commit.Time.After(moment) {
			return commit.Version, nil
		}
	}
	return "", fmt.Errorf("%w: the table's history starts after %s", ErrNoVersion, moment.Format(time.RFC3339Nano))
}
