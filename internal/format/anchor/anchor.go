// Package anchor tells a long job that its table has left its place. A local store keeps
// its folder open, and so would go on using it wherever it is.
package anchor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// ErrAbsent reports that nothing is at the table's path, and ErrReplaced that another
// folder or table is. Both are a lake.ErrConflict.
var (
	ErrAbsent   = fmt.Errorf("%w: the table was removed, or is being replaced", lake.ErrConflict)
	ErrReplaced = fmt.Errorf("%w: the table was replaced", lake.ErrConflict)
)

// Folder remembers the folder that it first finds at a store's path. The zero value is ready.
type Folder struct{ first fs.FileInfo }

// At returns the Folder that a file's description stands for. It is safe for concurrent use.
func At(folder fs.FileInfo) Folder { return Folder{folder} }

// Check gives ErrAbsent or ErrReplaced if that folder is no longer there.
func (f *Folder) Check(store storage.Store) error {
	location := store.Location()
	if !filepath.IsAbs(location) {
		return nil
	}
	switch now, err := os.Stat(location); {
	case f.first == nil:
		f.first = now // a catalog's table has no folder until it has a file
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w: nothing is at %s", ErrAbsent, location)
	case err == nil && !os.SameFile(f.first, now):
		return fmt.Errorf("%w: another folder is at %s", ErrReplaced, location)
	}
	return nil
}

// Table remembers the first table that it is shown, in a format that gives tables
// an id. The zero value is ready, and safe for concurrent use.
type Table struct {
	mutex sync.Mutex
	first string
}

// Check gives ErrReplaced for a snapshot of another table.
func (t *Table) Check(snapshot *lake.Snapshot) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.first == "" {
		t.first = snapshot.TableID
	} else if snapshot.TableID != t.first {
		return fmt.Errorf("%w: its id was %s, and is now %s", ErrReplaced, t.first, snapshot.TableID)
	}
	return nil
}
