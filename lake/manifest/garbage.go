package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	defaultRetention = 7 * units.Day
	// staleTemporary is the age at which a temporary file on a disk is nobody's,
	// whatever the retention and even while writers are running.
	staleTemporary = time.Hour
)

// A survey works out what vacuum may delete. It lists the store first and reads
// the log afterwards, so every listed file that a commit names is seen named.
type survey struct {
	table   *table
	period  time.Duration
	started time.Time
	garbage *lake.Garbage
	found   *inventory

	// head is the last commit read, and files are its live files.
	head  *header
	files *lake.FileSet
	// oldest is the version from which the log is read: the floor at the start,
	// or a leased version below it.
	oldest int64
	// retained is the oldest version that the retention keeps.
	retained int64
	// removedBy maps each listed file that is no longer live to the version that
	// last removed it. All versions that name it are older than that.
	removedBy map[string]int64
	// committed holds the transactions that wrote the files which the log names.
	committed map[string]bool
	// revealing holds the commits that remove files or quote a filter. Expiring
	// the versions before one lets it be erased.
	revealing []int64

	// floor and fence are what has to be committed before the garbage can go.
	floor int64
	fence []string
	// needed is the oldest version that must stay readable. It becomes erasable
	// once the floor is committed and no new lease can reach below it.
	needed, erasable int64
}

func (t *table) Garbage(ctx context.Context, retention lake.Retention) (*lake.Garbage, error) {
	s := &survey{table: t, period: defaultRetention, started: time.Now()}
	if retention.Period != nil {
		s.period = *retention.Period
	}
	s.garbage = &lake.Garbage{Seal: s.seal, Finish: s.finish, Release: func() {}, Together: func(_, _ storage.Info) bool { return true }}
	var err error
	if s.found, err = t.takeInventory(ctx); err != nil {
		return nil, err
	}
	if err := s.readLog(ctx); err != nil {
		return nil, err
	}
	if len(s.found.notes) > 0 {
		if s.found.originals, _, err = (adopter{}).Originals(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := s.spareLeased(s.retained); err != nil {
		return nil, err
	}
	if sign := t.lostCommits(s.head); sign != "" && len(s.fence) > 0 {
		return nil, fmt.Errorf("%w: %s. Nothing was deleted, since files that no commit names may be theirs", lake.ErrDamaged, sign)
	}
	return s.garbage, nil
}

// old reports whether a moment is past the retention. With none, clocks that
// disagree must not matter.
func (s *survey) old(moment time.Time) bool {
	return s.period == 0 || !moment.After(s.started.Add(-s.period))
}

// readLog starts again whenever another vacuum erases commits ahead of it.
func (s *survey) readLog(ctx context.Context) error {
	for base := int64(1); ; {
		s.removedBy, s.committed, s.revealing = map[string]int64{}, map[string]bool{}, nil
		err := s.readLogFrom(ctx, base)
		erased, overtaken := errors.AsType[*erasedError](err)
		if !overtaken || erased.base <= base {
			return err
		}
		base = erased.base
	}
}

func (s *survey) readLogFrom(ctx context.Context, base int64) error {
	head, err := s.table.head(ctx)
	if err != nil {
		return err
	}
	if head.Version == 0 {
		return fmt.Errorf("%w: %s has no commit yet", lake.ErrNotTable, s.table.store.Location())
	}
	if head.Version < s.found.lastCommit {
		return s.table.missingCommit(head.Version + 1)
	}
	if base < head.Floor {
		if err := s.table.checkNotErased(ctx, head.Floor); err != nil {
			return err
		}
	}
	// A reader may have got in just before an earlier vacuum raised the floor.
	if s.oldest, err = s.firstLeased(base, head.Floor); err != nil {
		return err
	}
	s.retained = s.oldest
	start, err := s.table.snapshotAt(ctx, s.oldest)
	if err != nil {
		return err
	}
	s.head, s.files = &header{Version: s.oldest}, start.Files
	if s.oldest == head.Version {
		s.head = head
	}
	if err := s.advance(ctx, true); err != nil {
		return err
	}
	return s.checkLive(ctx)
}

// advance reads the commits after s.head. Only those of the first pass expire
// versions, so that a plan never grows.
func (s *survey) advance(ctx context.Context, expire bool) error {
	head, err := s.table.head(ctx)
	if err != nil {
		return err
	}
	change := newNetChange(s.table)
	for commit, err := range s.table.readCommits(ctx, s.head.Version, head.Version) {
		if err == nil {
			err = change.take(commit)
		}
		if err != nil {
			return err
		}
		if expire && s.retained == commit.Version-1 && s.old(commit.Time) {
			s.retained = commit.Version
		}
		if commit.Removed > 0 || commit.Parameters["where"] != "" {
			s.revealing = append(s.revealing, commit.Version)
		}
		for _, name := range commit.removed {
			s.noteCommitted(name)
			if _, listed := s.found.data[path.Clean(name)]; listed {
				s.removedBy[path.Clean(name)] = commit.Version
			}
		}
		s.head = commit.header
	}
	s.files, err = change.applyTo(s.files, s.head.Version)
	return err
}

// checkLive refuses a lake that lacks a live file. What looks like garbage may
// then be the only copy of its rows.
func (s *survey) checkLive(ctx context.Context) error {
	for file := range s.files.All() {
		if _, listed := s.found.data[file.Source]; listed {
			continue
		}
		_, err := s.table.store.Stat(ctx, file.Source)
		if errors.Is(err, fs.ErrNotExist) {
			// A commit and another vacuum may have overtaken this one.
			if head, headErr := s.table.head(ctx); headErr != nil || head.Floor > s.head.Version {
				return headErr
			}
			return damage.InTable(s.table.store, file.Source, "this live file is missing, so nothing was deleted")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// firstLeased returns the oldest leased version from first on, or else limit.
func (s *survey) firstLeased(first, limit int64) (int64, error) {
	for ; first < limit; first++ {
		if held, err := s.table.leased(first); held || err != nil {
			return first, err
		}
	}
	return first, nil
}

// spareLeased chooses the garbage anew, so that the leased versions and those
// from limit on stay whole.
func (s *survey) spareLeased(limit int64) error {
	needed, err := s.firstLeased(s.oldest, limit)
	if err == nil {
		s.choose(needed)
	}
	return err
}

// choose fills in the garbage, given the oldest version that must stay readable.
func (s *survey) choose(needed int64) {
	g := s.garbage
	g.Data, g.Held, g.HeldBytes = slices.Clone(s.found.originals), 0, 0
	s.needed, s.floor = needed, s.head.Floor
	for _, version := range s.revealing {
		if version <= needed {
			s.floor = max(s.floor, version)
		}
	}
	live := make(map[string]bool, s.files.Len())
	for file := range s.files.All() {
		live[file.Source] = true
		s.noteCommitted(file.Source)
	}
	fence := map[string]bool{}
	kept := map[string]bool{} // writers with uncommitted files that stay
	for _, name := range slices.Sorted(maps.Keys(s.found.data)) {
		info := s.found.data[name]
		_, owner := parseDataName(name)
		writer := s.found.writers[owner]
		switch version, replaced := s.removedBy[name]; {
		case live[name], replaced && version > s.retained:
		case replaced && version > needed:
			g.Held, g.HeldBytes = g.Held+1, g.HeldBytes+info.Size
		case replaced:
			g.Data = append(g.Data, info)
		case !s.tagged(name) && (len(writer.locks) == 0 || s.committed[owner]):
			// Not written under this name, so not vacuum's to delete. It may be a
			// copy, or a live file behind a link to its folder. Only a writer that
			// set out to create the lake and never committed has tags of its own.
		case !s.old(writer.lastWrite):
			kept[owner] = true
		case writer.running:
			g.Held, g.HeldBytes = g.Held+1, g.HeldBytes+info.Size
		default:
			g.Data, fence[owner] = append(g.Data, info), true
		}
	}
	s.fence = slices.Sorted(maps.Keys(fence))
	g.Other = s.otherGarbage(kept)
}

func (s *survey) noteCommitted(name string) {
	_, owner := parseDataName(name)
	s.committed[owner] = true
}

func (s *survey) tagged(name string) bool {
	return slices.ContainsFunc(s.head.Lake, func(id string) bool { return taggedFor(id, name) })
}

// otherGarbage returns what may go once the data has: checkpoints and spans that
// no readable version starts from, and what dead writers left beside data.
func (s *survey) otherGarbage(kept map[string]bool) []storage.Info {
	other := slices.Clone(s.found.notes)
	var start int64
	for _, info := range s.found.shortcuts {
		if version, suffix := parseLogName(info.Name); suffix == checkpointSuffix && version <= s.floor {
			start = max(start, version)
		}
	}
	for _, info := range s.found.shortcuts {
		if version, _ := parseLogName(info.Name); version < start || version == start && info.Name != logName(start, checkpointSuffix) {
			other = append(other, info)
		}
	}
	quiet := true
	for owner, writer := range s.found.writers {
		quiet = quiet && !writer.running
		for _, lock := range writer.locks {
			if !writer.running && !kept[owner] && s.old(lock.Modified) {
				other = append(other, lock)
			}
		}
	}
	// In an object store they may be the parts of a file that a slow writer is still making.
	remote := storage.TraitsOf(s.table.store).Remote
	for _, info := range s.found.scratch {
		if quiet && s.old(info.Modified) || !remote && s.started.Sub(info.Modified) > staleTemporary {
			other = append(other, info)
		}
	}
	return append(other, s.found.emptyFolders...)
}
