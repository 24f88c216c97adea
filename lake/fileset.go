package lake

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/btree"
)

const fileSetDegree = 16

var lastFileSetID atomic.Uint64

// FileSet is an immutable set of files, ordered by Path. Sets made from one
// another share memory, so a snapshot costs only as much as its change. A very
// large set may make its files on demand: they take memory while they are held.
type FileSet struct {
	tree *btree.BTreeG[*File]
	// index, if there is one, has further files, but for those at the hidden paths.
	index  FileIndex
	hidden *btree.BTreeG[string]
	bytes  int64
	// cloning guards the trees' Clone, which may run beside reads but not beside itself.
	cloning sync.Mutex

	// The step that made this set. The parent is known by id alone, so that a
	// set does not keep its ancestors alive.
	id, parent     uint64
	removed, added []*File
}

// FileIndex is an immutable list of files that a format keeps in a compact form.
type FileIndex interface {
	// Len counts the files.
	Len() int
	// Bytes is the sum of the files' sizes.
	Bytes() int64
	// From yields, in order, the files whose Path is not less than path.
	From(path string) iter.Seq[*File]
}

// NewFileSet returns the set of the given files.
func NewFileSet(files []*File) *FileSet {
	s := &FileSet{tree: btree.NewG(fileSetDegree, func(a, b *File) bool { return a.Path < b.Path }), id: lastFileSetID.Add(1)}
	for _, file := range files {
		s.insert(file)
	}
	return s
}

// NewIndexedFileSet returns the set of an index's files.
func NewIndexedFileSet(index FileIndex) *FileSet {
	s := NewFileSet(nil)
	s.index, s.hidden, s.bytes = index, btree.NewOrderedG[string](fileSetDegree), index.Bytes()
	return s
}

// With returns the set less the removed paths, and then plus the added files.
func (s *FileSet) With(removed []string, added []*File) *FileSet {
	s.cloning.Lock()
	next := &FileSet{tree: s.tree.Clone(), index: s.index, bytes: s.bytes, id: lastFileSetID.Add(1), parent: s.id}
	if s.index != nil {
		next.hidden = s.hidden.Clone()
	}
	s.cloning.Unlock()
	var dropped []*File
	for _, path := range removed {
		if file := next.remove(path); file != nil {
			dropped = append(dropped, file)
		}
	}
	for _, file := range added {
		if replaced := next.insert(file); !replaced && s.Get(file.Path) == nil {
			next.added = append(next.added, file)
		}
	}
	for _, file := range dropped {
		if !next.tree.Has(file) {
			next.removed = append(next.removed, file)
		}
	}
	return next
}

func (s *FileSet) insert(file *File) (replaced bool) {
	old, replaced := s.tree.ReplaceOrInsert(file)
	if s.bytes += file.Size; replaced {
		s.bytes -= old.Size
		return true
	}
	return s.hide(file.Path) != nil
}

func (s *FileSet) remove(path string) *File {
	file, found := s.tree.Delete(&File{Path: path})
	if !found {
		return s.hide(path)
	}
	s.bytes -= file.Size
	return file
}

func (s *FileSet) hide(path string) *File {
	file := s.indexed(path)
	if file != nil {
		s.hidden.ReplaceOrInsert(file.Path)
		s.bytes -= file.Size
	}
	return file
}

func (s *FileSet) indexed(path string) *File {
	if s.index == nil || s.hidden.Has(path) {
		return nil
	}
	for file := range s.index.From(path) {
		if file.Path == path {
			return file
		}
		break
	}
	return nil
}

// Len counts the files.
func (s *FileSet) Len() int {
	if s.index == nil {
		return s.tree.Len()
	}
	return s.tree.Len() + s.index.Len() - s.hidden.Len()
}

// Bytes is the sum of the files' sizes.
func (s *FileSet) Bytes() int64 { return s.bytes }

// Get returns the file with the given Path, or nil.
func (s *FileSet) Get(path string) *File {
	if file, found := s.tree.Get(&File{Path: path}); found {
		return file
	}
	return s.indexed(path)
}

// All yields every file in order.
func (s *FileSet) All() iter.Seq[*File] { return s.From("") }

// From yields, in order, the files whose Path is not less than path.
func (s *FileSet) From(path string) iter.Seq[*File] {
	return func(yield func(*File) bool) {
		from, more := &File{Path: path}, true
		if s.index != nil {
			pass := func(file *File) bool { more = yield(file); return more }
			for file := range s.index.From(path) {
				if s.hidden.Has(file.Path) {
					continue
				}
				if s.tree.AscendRange(from, file, pass); !more || !yield(file) {
					return
				}
				from = file
			}
		}
		s.tree.AscendGreaterOrEqual(from, yield)
	}
}

// Under yields, in order, the files at any depth below a folder.
func (s *FileSet) Under(folder string) iter.Seq[*File] {
	if folder != "" {
		folder += "/"
	}
	return func(yield func(*File) bool) {
		for file := range s.From(folder) {
			if !strings.HasPrefix(file.Path, folder) || !yield(file) {
				return
			}
		}
	}
}

// Since returns the files that only old has and those that only s has, in
// slices that must not be changed. It is immediate when one call of With made s
// from old, and walks both sets otherwise.
func (s *FileSet) Since(old *FileSet) (removed, added []*File) {
	switch old.id {
	case s.id:
		return nil, nil
	case s.parent:
		return s.removed, s.added
	}
	next, stop := iter.Pull(old.All())
	defer stop()
	before, more := next()
	for file := range s.All() {
		for ; more && before.Path < file.Path; before, more = next() {
			removed = append(removed, before)
		}
		if more && before.Path == file.Path {
			before, more = next()
		} else {
			added = append(added, file)
		}
	}
	for ; more; before, more = next() {
		removed = append(removed, before)
	}
	return removed, added
}

// Sharing returns a set with the same paths as s, which has other's File for each
// path in both, so that two versions of one table that were loaded apart take the
// memory of one. A set that is compact already is returned as it is.
func (s *FileSet) Sharing(other *FileSet) *FileSet {
	if s.index != nil || other.index != nil {
		return s
	}
	removed, added := s.Since(other)
	paths := make([]string, len(removed))
	for i, file := range removed {
		paths[i] = file.Path
	}
	shared := other.With(paths, added)
	shared.parent, shared.removed, shared.added = 0, nil, nil
	return shared
}
