package writing

import (
	"context"
	"time"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// Format makes the tables of one format.
type Format interface {
	// Expresses reports whether a part of a key, on a field of some type, can be one
	// of the format's own: a partition field, or a generated column. If it cannot,
	// the caller adds an ordinary column, fills it, and partitions by that.
	Expresses(part lake.KeyPart, source *lake.Type) bool

	// Streaming returns the properties of a table that a stream makes, and that keeps
	// its past for a period, or for the format's usual one if that is 0.
	Streaming(period time.Duration) map[string]string

	// Create starts the transaction that makes a table, and writes nothing. The
	// table exists once Commit, which is given no Base and perhaps no file, has
	// succeeded; that gives lake.ErrConflict if another made a table there first.
	// Without a commit, Close leaves nothing.
	Create(ctx context.Context, place Place, definition Definition) (Transaction, error)
}

// Formats has an entry for each format with a schema that lakefs writes, added by
// that format's package.
var Formats = map[lake.Format]Format{}

// Place is where a table is to be made.
type Place struct {
	// Store holds no table, and the caller has checked what else it holds. It is nil
	// for a table in a catalog.
	Store storage.Store
	// URL names a table in a catalog, whose store is to be opened with Options.
	URL     string
	Options storage.Options
}

// Definition describes a new table.
type Definition struct {
	// Operation is that of the first commit: an append or a convert.
	Operation lake.Operation
	// Schema has names, types and Required, and nothing else. The Target's has the
	// same names, with the nearest types that the format has, and after them any
	// generated columns. A type that has no near one is refused with
	// lake.ErrUnsupported, by its name and its column's.
	Schema *lake.Type
	// Key has only parts that the format Expresses, on fields that Schema has.
	Key        lake.Key
	Properties map[string]string
}
