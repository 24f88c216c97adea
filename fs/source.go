package fs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/fs/internal/content"
	"github.com/lakefs/lakefs/fs/internal/versions"
	"github.com/lakefs/lakefs/internal/format/anchor"
	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// restFactor is how many times longer than it took, work that can wait is put off.
const restFactor = 20

// A source is one table that a mount reads. A mount takes a new source when
// another table takes that one's place, and keeps the old while it is in use.
type source struct {
	lake.Table
	// folder is open, so that it stays itself under any name. It is nil for a
	// table that has none on this machine.
	folder *os.File
	anchor anchor.Folder
	guard  *guard

	leases  *versions.Leases
	archive *versions.Archive
	// leaseRests is when the lease may next be moved. Only the sweep uses it.
	leaseRests time.Time

	view               *content.View
	measuring, reading content.Ahead
}

func newSource(table lake.Table, shared *content.Shared, options Options) (s *source, err error) {
	if err := options.checkView(table); err != nil {
		return nil, err
	}
	s = &source{Table: table, reading: content.Ahead{Reading: true}, view: &content.View{
		Shared: shared, Text: options.AsJSONLines, Uniform: options.AsParquet,
		Remote: storage.TraitsOf(table.Store()).Remote, Unchecked: options.NoChecksums,
	}}
	location := table.Store().Location()
	if filepath.IsAbs(location) {
		if s.folder, err = os.OpenFile(location, unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
			var opened os.FileInfo
			opened, err = s.folder.Stat()
			s.anchor = anchor.At(opened)
		}
		// A catalog's table has no folder until it has a file.
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	s.leases = versions.NewLeases(table, s)
	s.leases.Uniform = options.AsParquet
	s.archive = versions.NewArchive(s.leases, options.Linger)
	s.guard, err = newGuard(location, s.folder, options)
	return s, err
}

func sourceOf(version *versions.Version) *source { return version.Owner().(*source) }

// polled reports whether looking for a commit takes a request.
func (s *source) polled() bool { return lineage.Polled(s.Table) }

// moved reports whether the table's path now leads to another folder, or to none.
func (s *source) moved() bool { return s.folder != nil && s.anchor.Check(s.Store()) != nil }

// deleted reports whether the table's folder is gone, and not just moved.
func (s *source) deleted() bool {
	var stat unix.Stat_t
	return s.folder != nil && unix.Fstat(int(s.folder.Fd()), &stat) == nil && stat.Nlink == 0
}

// advanceLease lets vacuum have the versions that have expired. Taking a lease
// can mean reading every later commit, so it is done sparingly, and not at all
// where a lease holds nothing.
func (s *source) advanceLease(ctx context.Context) error {
	began := time.Now()
	if !storage.HasLocks(s.Store()) || began.Before(s.leaseRests) {
		return nil
	}
	err := s.leases.Advance(ctx)
	s.leaseRests = time.Now().Add(min(restFactor*time.Since(began), time.Minute))
	return err
}
