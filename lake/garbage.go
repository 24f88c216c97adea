package lake

import (
	"context"
	"time"

	"github.com/lakefs/lakefs/lake/storage"
)

// Retention says how long replaced files are kept.
type Retention struct {
	// Period is nil for the table's own setting or its format's default.
	Period *time.Duration
	// Force permits a Period shorter than the table or its store makes safe.
	Force bool
}

// Garbage is what vacuum may delete from a table.
type Garbage struct {
	// Data holds the data files that no retained version, reader or writer needs.
	Data []storage.Info
	// Metadata holds the files that describe only expired versions, such as
	// Iceberg's manifests. They are deleted after Data, in any order.
	Metadata []storage.Info
	// Expired counts the versions that Seal takes out of the table's metadata, where
	// that is a commit. ExpiredRefs names the branches and tags that go with them.
	Expired     int
	ExpiredRefs []string
	// Other holds the rest, such as old checkpoints and temporary files. They
	// are deleted after Data, in order.
	Other []storage.Info
	// Together, if not nil, reports whether two neighbours in Other need no order
	// after all. A run of such files is deleted at once.
	Together func(a, b storage.Info) bool
	// Held counts the data files past their retention that a reader or a running
	// writer still needs.
	Held int
	// HeldBytes is the size of those files, where the format knows it.
	HeldBytes int64
	// Seal must succeed before anything is deleted. It expires the versions that
	// name the files and fences off their writers, and takes out of Data and
	// Other whatever a commit or a reader has claimed in the meantime.
	Seal func(ctx context.Context) error
	// Finish, if not nil, is called once Data and Other are deleted. It erases
	// what the table's metadata still says of the expired versions.
	Finish func(ctx context.Context) error
	// Warnings are things the user should be told, such as what Finish had to leave.
	Warnings []error
	// Release drops the locks that Seal or the search took. Always call it.
	Release func()
}
