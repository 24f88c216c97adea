package fs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/fs/internal/conn"
	"github.com/lakefs/lakefs/fs/internal/mountpoint"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
)

const (
	// busyPatience covers a reader that is just exiting.
	busyPatience = time.Second
	busyPoll     = 20 * time.Millisecond
)

// Server is a running mount.
type Server struct {
	fs       *fileSystem
	tree     tree
	location string
	mount    mountpoint.Mount
	version  lake.Version
	claim    io.Closer
	// enquiries may be nil.
	enquiries io.Closer
	cleanUp   func()
	done      chan struct{}
}

// A tree is all that a mount shows: one table, or a warehouse of them.
type tree interface {
	fuse.RawFileSystem
	// views returns the tables that are open.
	views() []*tableView
	// tidy is called at each sweep, and must not wait for any table.
	tidy()
	close()
}

// A plant makes the tree for a file system that is to be mounted on a folder.
type plant func(fs *fileSystem, folder string) (tree, error)

// Mount mounts a table on a folder, which is made if it is missing and cleared if
// it is a dead mount. It returns once the mount answers. The context covers only
// that; the mount lasts until it is closed or unmounted.
func Mount(ctx context.Context, table lake.Table, folder string, options Options) (*Server, error) {
	return mount(ctx, table.Store().Location(), oneTable(ctx, table), folder, options, func() {})
}

func oneTable(ctx context.Context, table lake.Table) plant {
	return func(fs *fileSystem, folder string) (tree, error) {
		return newTableView(ctx, newSeat(fs, 0, "", ""), table, keptApart(fs.options.Reopen, folder))
	}
}

// mount calls cleanUp, maybe twice, when it fails or the mount ends.
func mount(ctx context.Context, location string, plant plant, folder string, options Options, cleanUp func()) (_ *Server, err error) {
	s := &Server{fs: newFileSystem(ctx, options), location: location, cleanUp: cleanUp, done: make(chan struct{})}
	defer func() {
		if err != nil {
			s.fs.cancel()
			cleanUp()
		}
	}()
	if folder, err = mountpoint.Resolve(folder); err != nil {
		return nil, err
	}
	if err := checkApart(location, folder); err != nil {
		return nil, err
	}
	if err := s.fs.openCacheDir(folder); err != nil {
		return nil, err
	}
	if s.tree, err = plant(s.fs, folder); err != nil {
		return nil, err
	}
	if only, ok := s.tree.(*tableView); ok {
		s.version = only.table.timeline.Current().ID
	}
	made := mountpoint.Missing(folder)
	if s.claim, err = mountpoint.Claim(folder); err != nil {
		s.tree.close()
		return nil, err
	}
	if err := s.attach(folder); err != nil {
		s.release()
		for _, folder := range made {
			_ = unix.Rmdir(folder) // one that has since been put to use stays
		}
		return nil, err
	}
	go s.stopWhenDetached()
	go s.fs.maintain(s.tree)
	return s, nil
}

// An opener opens whatever table is at one location now.
type opener = func(context.Context) (lake.Table, error)

// keptApart makes an opener, which may be nil, refuse what checkApart does.
func keptApart(open opener, folder string) opener {
	if open == nil {
		return nil
	}
	return func(ctx context.Context) (lake.Table, error) {
		table, err := open(ctx)
		if err != nil {
			return nil, err
		}
		return table, checkApart(table.Store().Location(), folder)
	}
}

// checkApart refuses a mount that would hide the table from its writers, or that
// vacuum would walk into.
func checkApart(table, folder string) error {
	if !filepath.IsAbs(table) {
		return nil
	}
	table, err := mountpoint.Resolve(table)
	if err == nil && (within(table, folder) || within(folder, table)) {
		err = fmt.Errorf("%w: the mount %s and the table %s overlap; mount on a folder of its own", lake.ErrInvalid, folder, table)
	}
	return err
}

func within(inner, outer string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}

func (s *Server) attach(folder string) error {
	options := fuse.MountOptions{ExplicitDataCacheControl: true, Logger: log.New(s.fs.log, "", 0)}
	claimStacking(&options, s.fs.passthrough.Load(), s.location)
	fd, err := mountpoint.Attach(folder, mountpoint.Options{
		Source: s.location, AllowOther: s.fs.options.AllowOther, MaxRead: conn.MaxRead,
	})
	if err != nil {
		return err
	}
	if s.mount, err = findMount(folder); err != nil {
		_ = unix.Close(fd)
	} else {
		s.fs.kernel, err = conn.New(fd, s.tree, options)
	}
	if err != nil {
		return errors.Join(err, mountpoint.Mount{Folder: folder}.Detach(true))
	}
	if listener, err := s.mount.Listen(); err != nil {
		s.fs.log.printf("other processes cannot ask what this mount holds: %v", err)
	} else {
		s.enquiries = listener
		go s.answerEnquiries(listener)
	}
	go s.fs.kernel.Serve(s.release)
	refusePolling(folder, fd)
	// The kernel sets its own figure when the mount first answers, so this comes after.
	_ = s.mount.SetReadAhead(conn.MaxRead)
	return nil
}

// stopWhenDetached ends a mount that has left the mount table, once its files
// have been closed.
func (s *Server) stopWhenDetached() {
	if !s.mount.Watch(s.done) {
		return
	}
	for s.fs.files.count()+s.fs.listings.count() > 0 {
		select {
		case <-s.done:
			return
		case <-time.After(busyPoll):
		}
	}
	s.stop()
}

func (s *Server) stop() {
	s.fs.kernel.Stop()
	<-s.done
}

func (s *Server) release() {
	s.fs.cancel()
	if s.enquiries != nil {
		_ = s.enquiries.Close()
	}
	s.tree.close()
	s.fs.shared.Cache.Clear()
	_ = s.claim.Close()
	s.cleanUp()
	close(s.done)
}

// Folder returns the absolute path of the mount.
func (s *Server) Folder() string { return s.mount.Folder }

// Version returns the version at which the mount started, or "" for a warehouse.
func (s *Server) Version() lake.Version { return s.version }

// Table returns the table that the mount shows, or nil while its location has
// none, and a channel that is closed when that changes. See [Options.Reopen].
// For a warehouse both are nil.
func (s *Server) Table() (lake.Table, <-chan struct{}) {
	if only, ok := s.tree.(*tableView); ok {
		return only.table.shown()
	}
	return nil, nil
}

// Failure returns the cause of the first request that the mount could not answer,
// or nil. Some tools hide such a failure, and then report on part of the table.
func (s *Server) Failure() error { return s.fs.log.firstFailure() }

// Done is closed once the mount has ended and its leases are released.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close unmounts, even if the mount is in use, and releases its leases. Readers
// that are left get errors, never wrong data.
func (s *Server) Close() error {
	defer s.stop()
	select {
	case <-s.done:
		return nil
	default:
	}
	if mount, _, err := mountpoint.Find(s.mount.Folder); err != nil || mount != s.mount {
		return err
	}
	return s.mount.Detach(true)
}

// Unmount ends the mount on a folder, whichever process serves it, and returns
// once its leases are released. It also clears a dead mount. A mount in use is
// refused unless lazy is set; then it leaves the folder at once, and ends when
// its last file is closed.
func Unmount(ctx context.Context, folder string, lazy bool) error {
	folder, err := mountpoint.Resolve(folder)
	if err != nil {
		return err
	}
	mount, err := findMount(folder)
	if err != nil {
		return err
	}
	err = mount.Detach(lazy)
	for began := time.Now(); errors.Is(err, mountpoint.ErrBusy) && time.Since(began) < busyPatience; {
		time.Sleep(busyPoll)
		err = mount.Detach(mount.Dead())
	}
	if errors.Is(err, mountpoint.ErrBusy) {
		return remedy.UnmountLazily.For(fmt.Errorf("%s is %w; end the programs that have a file open or their working directory in it, which \"fuser -vm %[1]s\" lists", folder, err))
	}
	if err != nil || lazy {
		return err
	}
	return mountpoint.AwaitRelease(ctx, folder)
}

func findMount(folder string) (mountpoint.Mount, error) {
	mount, found, err := mountpoint.Find(folder)
	if err == nil && !found {
		err = fmt.Errorf("%s is not a lakefs mount", folder)
	}
	return mount, err
}
