package mountpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	claimPoll    = 2 * time.Millisecond
	claimTimeout = 30 * time.Second
)

// Claim makes a folder ready to be mounted on: it clears dead mounts from it and
// makes it if it is missing. The result is a shared lock on the folder beneath
// the mount, to be closed after the leases, which is what [AwaitRelease] waits for.
func Claim(folder string) (io.Closer, error) {
	for {
		mount, found, err := Find(folder)
		if err != nil {
			return nil, err
		}
		if !found {
			break
		}
		if !mount.Dead() {
			return nil, fmt.Errorf("%s is already a lakefs mount; unmount it first", folder)
		}
		if err := mount.Detach(true); err != nil {
			return nil, fmt.Errorf("clear the dead mount on %s: %w", folder, err)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	beneath, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	// Without the lock the mount works all the same; unmounting just returns sooner.
	_ = unix.Flock(int(beneath.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	return beneath, nil
}

// Missing returns the folders that [Claim] would make, innermost first.
func Missing(folder string) (missing []string) {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); !errors.Is(err, os.ErrNotExist) {
			break
		}
		missing = append(missing, folder)
	}
	return missing
}

// AwaitRelease waits, after a mount has been detached, for its process to let go
// of the folder.
func AwaitRelease(ctx context.Context, folder string) error {
	beneath, err := os.Open(folder)
	if err != nil {
		// "lakefs run" removes its folder last of all.
		return nil
	}
	defer beneath.Close()
	deadline := time.Now().Add(claimTimeout)
	for errors.Is(unix.Flock(int(beneath.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		if _, mountedAgain, _ := Find(folder); mountedAgain {
			break
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is unmounted, but a bind mount or a container still uses it, so its leases are held", folder)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(claimPoll):
		}
	}
	return nil
}
