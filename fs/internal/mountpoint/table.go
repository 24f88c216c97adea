// Package mountpoint attaches and detaches lakefs mounts, as root or through
// fusermount3, and finds them in the kernel's mount table.
package mountpoint

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/internal/lazy"
)

const (
	subtype   = "lakefs"
	fsType    = "fuse." + subtype
	tablePath = "/proc/self/mountinfo"
	// watchMillis is how soon Watch notices that it should stop.
	watchMillis = 200
)

var escapedByte = lazy.Regexp(`\\[0-7]{3}`)

// Mount is a lakefs mount in the mount table.
type Mount struct {
	Folder string
	// device is shared by a mount and its bind mounts.
	device string
	source string
}

// All returns the lakefs mounts that this process sees, oldest first.
func All() ([]Mount, error) {
	table, err := os.ReadFile(tablePath)
	return parseTable(string(table)), err
}

func parseTable(table string) []Mount {
	var mounts []Mount
	for line := range strings.Lines(table) {
		before, after, _ := strings.Cut(line, " - ")
		if fields := strings.Split(before, " "); len(fields) > 4 && strings.HasPrefix(after, fsType+" ") {
			mounts = append(mounts, Mount{Folder: unescape(fields[4]), device: fields[2], source: unescape(strings.Split(after, " ")[1])})
		}
	}
	return mounts
}

func unescape(field string) string {
	return escapedByte().ReplaceAllStringFunc(field, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(code)})
	})
}

// Find returns the newest lakefs mount on a folder, as [Resolve] spells it.
func Find(folder string) (mount Mount, found bool, err error) {
	mounts, err := All()
	for _, mount := range slices.Backward(mounts) {
		if mount.Folder == folder {
			return mount, true, nil
		}
	}
	return Mount{}, false, err
}

// Resolve spells a folder as the mount table does. The folder may be missing, or
// a mount that is dead or does not answer: only its link is read.
func Resolve(folder string) (string, error) {
	fd, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		return os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	}
	absolute, absErr := filepath.Abs(folder)
	if absErr != nil || filepath.Dir(absolute) == absolute {
		return "", errors.Join(absErr, &os.PathError{Op: "open", Path: folder, Err: err})
	}
	parent, err := Resolve(filepath.Dir(absolute))
	return filepath.Join(parent, filepath.Base(absolute)), err
}

// Dead reports whether the mount's process has gone.
func (m Mount) Dead() bool {
	err := unix.Statfs(m.Folder, new(unix.Statfs_t))
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED)
}

// Watch returns true once the mount has left the table, and false once stop has
// been closed. The kernel does not end a mount's connection while another mount
// namespace has a copy of it, so that is no sign to wait for.
func (m Mount) Watch(stop <-chan struct{}) bool {
	// os.Open would hand the file to Go's poller, which would take its events.
	fd, err := unix.Open(tablePath, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	table := os.NewFile(uintptr(fd), tablePath)
	defer table.Close()
	isThis := func(other Mount) bool { return other.device == m.device }
	for changed, missed := true, false; ; {
		if changed {
			// A read that races with other mounts may miss a line, so look twice.
			content, err := io.ReadAll(io.NewSectionReader(table, 0, math.MaxInt64))
			gone := err == nil && !slices.ContainsFunc(parseTable(string(content)), isThis)
			if gone && missed {
				return true
			}
			if missed = gone; missed {
				continue
			}
		}
		select {
		case <-stop:
			return false
		default:
		}
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLPRI}}, watchMillis)
		changed = ready > 0
	}
}

// SetReadAhead widens the kernel's read-ahead on the mount, which only root can.
func (m Mount) SetReadAhead(bytes int) error {
	return os.WriteFile("/sys/class/bdi/"+m.device+"/read_ahead_kb", []byte(strconv.Itoa(bytes>>10)), 0)
}
