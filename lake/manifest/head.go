package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// head returns the header of the newest commit. It costs two probes if nothing
// has been committed since the last call.
func (t *table) head(ctx context.Context) (*header, error) {
	t.mutex.Lock()
	known := t.newest
	t.mutex.Unlock()
	version, err := known.Version, error(nil)
	if version == 0 {
		version, err = t.startingVersion(ctx)
	} else {
		err = t.checkSameLog(ctx, known)
	}
	if err == nil && version > 0 {
		version, err = t.lastVersion(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	if version == known.Version {
		return known, nil
	}
	h, err := t.readLater(ctx, version)
	if err != nil {
		return nil, err
	}
	t.saw(h)
	return h, nil
}

// checkSameLog refuses to go on from a commit that the log no longer has. To
// read or commit the next number would splice two histories.
func (t *table) checkSameLog(ctx context.Context, known *header) error {
	h, err := t.readHeaderIfAny(ctx, known.Version)
	if err != nil || h != nil && h.Transaction == known.Transaction {
		return err
	}
	return t.replaced(known)
}

// readLater is readHeader for a caller that goes on from what it has read before.
// The lake may have been replaced since the last check.
func (t *table) readLater(ctx context.Context, version int64) (*header, error) {
	h, err := t.readHeader(ctx, version)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err == nil && t.newest.Version > 0 && h.Lake[0] != t.newest.Lake[0] {
		return nil, t.replaced(t.newest)
	}
	return h, err
}

func (t *table) replaced(known *header) error {
	return fmt.Errorf("%w: %s was removed or replaced while in use, and no longer has the version %d that was read from it; "+
		"run the command or mount it again", lake.ErrConflict, t.store.Location(), known.Version)
}

// lostCommits describes the sign that commits after h are missing, or gives "".
// It is no proof: a copy of a lake that was being written can show it too.
func (t *table) lostCommits(h *header) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if h.Version < t.newest.Version || h.Version >= t.hinted {
		return ""
	}
	return fmt.Sprintf("%s/%s names version %d, but the commits end at %d; put the rest back from a backup, "+
		"or delete the hint to do without them", t.store.Location(), hintName, t.hinted, h.Version)
}

func (t *table) saw(h *header) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if h.Version > t.newest.Version {
		t.newest = h
	}
}

// startingVersion returns a recent version that exists, or 0 if none does. It
// lists the log only when the hint is of no use.
func (t *table) startingVersion(ctx context.Context) (int64, error) {
	hint, _ := t.readNote(ctx, hintName)
	if hinted, err := strconv.ParseUint(string(bytes.TrimSpace(hint)), 10, 62); err == nil {
		if found, err := t.exists(ctx, commitName(int64(hinted))); found || err != nil {
			return int64(hinted), err
		}
		t.mutex.Lock()
		t.hinted = int64(hinted)
		t.mutex.Unlock()
	}
	var newest int64
	for info, err := range t.store.List(ctx, logFolder, storage.Children) {
		if err != nil {
			return 0, err
		}
		if version, suffix := parseLogName(info.Name); suffix == commitSuffix {
			newest = max(newest, version)
		}
	}
	return newest, nil
}

// lastVersion finds the newest version from one that exists. Commits are never
// deleted, so it can stride out and then halve its way back.
func (t *table) lastVersion(ctx context.Context, present int64) (int64, error) {
	absent := int64(0)
	for stride := int64(1); absent != present+1; stride *= 2 {
		probe := present + stride
		if absent != 0 {
			probe = present + (absent-present)/2
		}
		switch found, err := t.exists(ctx, commitName(probe)); {
		case err != nil:
			return 0, err
		case found:
			present = probe
		default:
			absent = probe
		}
	}
	return present, nil
}

func (t *table) exists(ctx context.Context, name string) (bool, error) {
	_, err := t.store.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (t *table) writeHint(ctx context.Context, version int64) {
	// Every hint has the same length, so racing writers leave a whole one.
	// Readers do without it if this fails.
	_ = t.store.Replace(ctx, hintName, fmt.Appendf(nil, "%*d\n", versionWidth, version))
}

// readNote reads the start of a file that should hold one short line.
func (t *table) readNote(ctx context.Context, name string) ([]byte, error) {
	const maxNote = 256
	file, err := t.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	note := make([]byte, min(file.Size(), maxNote))
	n, err := file.ReadAt(note, 0)
	return note[:n], err
}
