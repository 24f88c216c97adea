package fs

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// Status describes a running mount.
type Status struct {
	// Folder is where it is mounted.
	Folder string `json:"folder"`
	// Location is that of the table, or of the warehouse's root.
	Location  string `json:"location"`
	PID       int    `json:"pid"`
	Warehouse bool   `json:"warehouse"`
	// Frozen is set if it follows no commits, and so holds its versions until it ends.
	Frozen bool `json:"frozen"`
	// Tables are those that are open, in order of path.
	Tables []TableStatus `json:"tables"`
	// Err is set by [Mounts] if the mount did not answer, as when it is suspended.
	Err error `json:"-"`
}

// TableStatus describes a table that a mount has open.
type TableStatus struct {
	// Path leads to it from the top of the mount, whose own is ".".
	Path      string       `json:"path"`
	Location  string       `json:"location"`
	Format    lake.Format  `json:"format"`
	Version   lake.Version `json:"version"`
	Committed time.Time    `json:"committed"`
	// Behind is set while the last look for new commits has failed.
	Behind bool `json:"behind"`
	// OldestHeld is the oldest version that vacuum spares for the mount. It is ""
	// where a lease holds nothing, as in an object store.
	OldestHeld lake.Version `json:"oldest_held"`
	// HeldUntil is when the versions before Version are let go, unless they are used
	// again. It is zero if one is in use now, or if none is held.
	HeldUntil time.Time `json:"held_until"`
	// Files are those of Version. Only [Server.Status] sets them.
	Files *lake.FileSet `json:"-"`
}

// Counts are a mount's running totals.
type Counts struct {
	// Requests counts the kernel's by operation, and Failures those that failed for
	// another reason than a missing name or a caller's permissions.
	Requests map[string]uint64
	Failures uint64

	// The cache holds CacheBytes of at most CacheLimit, and counts its look-ups.
	CacheBytes, CacheLimit int64
	CacheHits, CacheMisses uint64
}

// Counts returns the mount's totals so far.
func (s *Server) Counts() Counts {
	counts := Counts{Requests: s.fs.kernel.Requests(), Failures: s.fs.log.failures.count.Load(), CacheLimit: s.fs.shared.Cache.Limit()}
	counts.CacheBytes, counts.CacheHits, counts.CacheMisses = s.fs.shared.Cache.Usage()
	return counts
}

// Status describes the mount as it is. It reads nothing.
func (s *Server) Status() Status {
	_, isWarehouse := s.tree.(*warehouse)
	status := Status{Folder: s.Folder(), Location: s.location, PID: os.Getpid(), Warehouse: isWarehouse, Frozen: s.fs.options.Frozen}
	for _, view := range s.tree.views() {
		status.Tables = append(status.Tables, view.status())
	}
	slices.SortFunc(status.Tables, func(a, b TableStatus) int { return cmp.Compare(a.Path, b.Path) })
	return status
}

func (t *tableView) status() TableStatus {
	current := t.table.timeline.Current()
	present := sourceOf(current)
	status := TableStatus{
		Path: cmp.Or(t.path, "."), Location: present.Store().Location(), Format: present.Format(),
		Version: current.ID, Committed: current.Time, Files: current.Files(), Behind: t.log.isStuck() || t.table.isAbsent(),
	}
	if _, vacuumed := present.Table.(lake.Writable); vacuumed && storage.HasLocks(present.Store()) {
		status.OldestHeld, status.HeldUntil = present.leases.Held(current, t.options.Linger)
	}
	return status
}

// catchUp has each table that can hold vacuum back look for commits and drop the
// pins of processes that have ended. It waits only for a while.
func (s *Server) catchUp(patience time.Duration) {
	const atOnce = 8
	views := slices.DeleteFunc(s.tree.views(), func(t *tableView) bool { return t.options.Frozen || t.table.present().view.Remote })
	ctx, done := context.WithTimeout(s.fs.ctx, patience)
	go func() {
		defer done()
		_ = parallel.Each(ctx, len(views), atOnce, func(_ context.Context, i int) error {
			views[i].refresh()
			views[i].table.readers.Sweep(s.fs.options.Linger)
			return nil
		})
	}()
	<-ctx.Done()
}
