package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/internal/remedy"
)

const (
	fileMode   = 0o666
	folderMode = 0o777
	// Vacuum may remove an empty folder just as a writer starts to use it.
	maxCreateAttempts = 10
	temporaryPrefix   = ".lakefs-tmp-"
)

// Local is a Store in a folder of this machine, which is made on first write.
// It is also a Locker, a Linker and an Overwriter.
type Local struct {
	location string
	options  Options

	opening sync.Mutex
	opened  atomic.Pointer[os.Root]
	// top is the root's own folder, for openBeneath.
	top atomic.Pointer[os.File]
}

// NewLocal returns the store in a folder, which need not exist yet.
func NewLocal(folder string, options Options) (*Local, error) {
	location, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	return &Local{location: location, options: options}, nil
}

// root confines names to the table. It stays open, so the store keeps working
// when something is mounted over its folder.
func (l *Local) root() (*os.Root, error) {
	if root := l.opened.Load(); root != nil {
		return root, nil
	}
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.opened.Load() == nil {
		root, err := os.OpenRoot(l.location)
		if err != nil {
			return nil, err
		}
		l.opened.Store(root)
	}
	return l.opened.Load(), nil
}

// inRoot runs an operation on one name, and makes its error name the whole path.
func inRoot[T any](l *Local, op, name string, run func(root *os.Root, name string) (T, error)) (T, error) {
	root, err := l.root()
	if err != nil {
		var zero T
		return zero, l.explain(op, name, err)
	}
	result, err := run(root, path.Clean(name))
	return result, l.explain(op, name, err)
}

func (l *Local) explain(op, name string, err error) error {
	if err == nil {
		return nil
	}
	var inner *fs.PathError
	for errors.As(err, &inner) {
		err = inner.Err
	}
	var errno syscall.Errno
	switch {
	case errors.As(err, &errno):
		err = errno
	case strings.Contains(err.Error(), "path escapes from parent"): // package os does not export it
		err = remedy.AllowExternal.For(ErrOutside)
	}
	return &fs.PathError{Op: op, Path: l.path(name), Err: err}
}

func (l *Local) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.location, name)
}

// Location implements Store.
func (l *Local) Location() string { return l.location }

// Traits implements Describer.
func (l *Local) Traits() Traits { return localTraits }

// Resolve implements Store.
func (l *Local) Resolve(location string) (string, error) {
	scheme, host, name := SplitLocation(location)
	if scheme != "" && (scheme != "file" || host != "" && host != "localhost") {
		return "", fmt.Errorf("%q is %w and not on this machine", location, ErrOutside)
	}
	if name != "." && fs.ValidPath(name) {
		return name, nil
	}
	full := filepath.Clean(l.path(name))
	if inside, ok := strings.CutPrefix(full, l.location+"/"); ok {
		return inside, nil
	}
	if resolved, err := filepath.EvalSymlinks(l.location); err == nil {
		if inside, ok := strings.CutPrefix(full, resolved+"/"); ok {
			return inside, nil
		}
	}
	if !l.options.AllowExternal {
		return "", remedy.AllowExternal.For(fmt.Errorf("%q is %w", location, ErrOutside))
	}
	return full, nil
}

// Stat implements Store.
func (l *Local) Stat(_ context.Context, name string) (Info, error) {
	info, err := inRoot(l, "stat", name, (*os.Root).Stat)
	if errors.Is(err, ErrOutside) && l.options.AllowExternal {
		info, err = os.Stat(l.path(name))
	}
	if err != nil {
		return Info{}, err
	}
	return describe(name, info), nil
}

func describe(name string, info fs.FileInfo) Info {
	return Info{
		Name: name, Size: info.Size(), Modified: info.ModTime(),
		IsFolder: info.IsDir(), IsLink: info.Mode()&fs.ModeSymlink != 0,
	}
}

// inNewFolder runs an operation that makes name, making its folders if need be.
func (l *Local) inNewFolder(op, name string, run func(root *os.Root) error) error {
	var err error
	for range maxCreateAttempts {
		var root *os.Root
		if root, err = l.root(); errors.Is(err, fs.ErrNotExist) {
			if err = makeDurableFolder(l.location); err == nil {
				continue
			}
		}
		if err != nil {
			break
		}
		if err = run(root); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if failure := root.MkdirAll(path.Dir(name), folderMode); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = failure
			break
		}
	}
	return l.explain(op, name, err)
}

// Create implements Store.
func (l *Local) Create(_ context.Context, name string) (Writer, error) {
	return l.create(name)
}

func (l *Local) create(name string) (*localWriter, error) {
	writer := &localWriter{store: l, name: name}
	err := l.inNewFolder("create", name, func(root *os.Root) (err error) {
		writer.File, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, fileMode)
		return err
	})
	if err != nil {
		return nil, err
	}
	return writer, nil
}

// TemporaryName returns a new name for a store's own scratch file in a folder.
func TemporaryName(folder string) string {
	return path.Join(folder, temporaryPrefix+rand.Text())
}

// IsTemporary reports whether name is a store's own scratch file, which only a
// killed process leaves behind.
func IsTemporary(name string) bool {
	return strings.HasPrefix(path.Base(name), temporaryPrefix)
}

// Replace implements Store. It writes in place, since ext4 flushes a file that
// is renamed over another or truncated to nothing.
func (l *Local) Replace(_ context.Context, name string, content []byte) error {
	return l.inNewFolder("write", name, func(root *os.Root) error {
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE, fileMode)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		return errors.Join(err, file.Truncate(int64(len(content))), file.Close())
	})
}

// Link implements Linker.
func (l *Local) Link(_ context.Context, oldName, newName string) error {
	return l.inNewFolder("link", newName, func(root *os.Root) error { return root.Link(oldName, newName) })
}

// Delete implements Store.
func (l *Local) Delete(_ context.Context, name string) error {
	_, err := inRoot(l, "delete", name, func(root *os.Root, name string) (any, error) { return nil, root.Remove(name) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
