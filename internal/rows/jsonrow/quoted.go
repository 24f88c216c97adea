package jsonrow

import (
	"strings"

	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/lake"
)

// A dotted path finds a key "a.b" or a key b inside a, whichever comes later in
// the row. In quotes, as fieldname.Spell leaves them, it finds the first if the
// row has it.

// quotedPath returns the path inside a field's quotes, or "" if it has none.
func quotedPath(field string) string {
	if path := fieldname.Unquote(field); path != field && strings.Contains(path, ".") {
		return path
	}
	return ""
}

func (r *Row) findQuoted(path string) int32 {
	if member := r.child(0, path); member != 0 {
		return member
	}
	return r.find(0, path)
}

// quotedBounds describes a path in quotes. Statistics are those of the bare path,
// which finds the same values as long as no row has an object on its way.
func (s Stats) quotedBounds(path string) lake.Bounds {
	for i, c := range path {
		if c == '.' && !s.Bounds(path[:i]).NoOthers {
			return lake.Bounds{}
		}
	}
	return s.Bounds(path)
}
