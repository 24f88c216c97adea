package lasting

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
)

const (
	// usageName is the file that is locked for each write, and counts the folder's bytes.
	usageName = "usage"
	// A full folder is trimmed by one part in slackShare, so that it is seldom listed.
	slackShare = 10
	// lockPatience keeps a mount that has been stopped from holding up the others.
	lockPatience = time.Second
)

var errBusy = errors.New("another mount has kept it locked")

// blockName matches the only files that are ever deleted.
var blockName = lazy.Regexp(`^[0-9a-f]{64}$`)

// folder is a user's own, and all the mounts that use it keep it within a size.
type folder struct {
	root  *os.Root
	limit int64

	mu sync.Mutex
	// counted is set once this process has counted for itself: a power loss can leave a wrong figure.
	counted bool
	// restsUntil is when a lock that was not to be had is next waited for.
	restsUntil time.Time
}

// openFolder uses a folder of its own inside the parent, which may be shared and hold other files.
func openFolder(parent string, limit int64) (*folder, error) {
	name := filepath.Join(parent, fmt.Sprintf("lakefs-blocks-%d", os.Geteuid()))
	if err := os.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if err := checkPrivate(root); err != nil {
		_ = root.Close()
		return nil, err
	}
	return &folder{root: root, limit: limit}, nil
}

func checkPrivate(root *os.Root) error {
	opened, err := root.Stat(".")
	if err != nil {
		return err
	}
	named, err := os.Lstat(root.Name())
	switch {
	case err != nil:
		return err
	case !os.SameFile(opened, named):
		return fmt.Errorf("%w: %s is a link; remove it", lake.ErrInvalid, root.Name())
	case int(opened.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("%w: %s belongs to another user; choose another folder", lake.ErrInvalid, root.Name())
	case opened.Mode().Perm()&0o077 != 0:
		return fmt.Errorf("%w: %s is open to other users, who may have changed it; remove it", lake.ErrInvalid, root.Name())
	}
	return nil
}

// grow makes room for a write of at most so many bytes, and runs it. It skips one
// that is larger than the whole limit.
func (f *folder) grow(size int64, write func() error) error {
	if size > f.limit {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	usage, err := f.root.OpenFile(usageName, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer usage.Close()
	if err := f.lock(usage); err != nil {
		return err
	}
	var figure [8]byte
	n, _ := usage.ReadAt(figure[:], 0)
	used := int64(binary.LittleEndian.Uint64(figure[:]))
	if !f.counted || n < len(figure) || used < 0 || used > f.limit-size {
		if used, err = f.trim(f.limit - f.limit/slackShare - size); err != nil {
			return err
		}
		f.counted = true
	}
	// The figure comes first, so that a mount that is killed leaves one that is too high.
	if _, err := usage.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(used+size)), 0); err != nil {
		return err
	}
	return write()
}

func (f *folder) lock(usage *os.File) error {
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		switch err := unix.Flock(int(usage.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case !errors.Is(err, unix.EWOULDBLOCK):
			return err
		case began.Before(f.restsUntil):
			return errBusy
		case time.Since(began) > lockPatience:
			f.restsUntil = time.Now().Add(time.Minute)
			return errBusy
		}
	}
}

// trim deletes the blocks that were used longest ago, and returns the size of the rest.
func (f *folder) trim(size int64) (used int64, err error) {
	entries, err := fs.ReadDir(f.root.FS(), ".")
	if err != nil {
		return 0, err
	}
	type kept struct {
		name string
		size int64
		used time.Time
	}
	var blocks []kept
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && blockName().MatchString(entry.Name()) {
			const sector = 512
			blocks = append(blocks, kept{entry.Name(), max(info.Sys().(*syscall.Stat_t).Blocks*sector, pageSize), info.ModTime()})
			used += blocks[len(blocks)-1].size
		}
	}
	slices.SortFunc(blocks, func(a, b kept) int { return a.used.Compare(b.used) })
	for _, block := range blocks {
		if used <= size {
			break
		}
		if err := f.root.Remove(block.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		used -= block.size
	}
	return used, nil
}
