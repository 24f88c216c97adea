package lake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/suggest"
)

// ColumnPath is the place in a schema that a name stands for.
type ColumnPath struct {
	// Names leads through structs to the column, and Indexes has the place of
	// each name among its struct's fields.
	Names   []string
	Indexes []int
	// InMap is set where Names leads to a map or a variant, and Key is a dotted path inside it.
	InMap bool
	Key   string
	// Type is that of the values. It is nil in the path of an unknown column.
	Type *Type

	// shared is set where another column has the same dotted path.
	shared bool
}

// Resolve finds a column of a struct type by its name or its dotted path. Where
// there is both a column "a.b" and a column a with a field b, the name in double
// quotes is the first and the bare name the second. An unknown name gives
// ErrInvalid, with the nearest one that exists.
func (t *Type) Resolve(name string) (ColumnPath, error) {
	text := fieldname.Unquote(name)
	path := t.resolve(text, text != name)
	if path.Type == nil {
		return path, fmt.Errorf("%w: the table has no column %q%s", ErrInvalid, text, suggest.Hint(text, t.dottedPaths(nil, "")))
	}
	return path, nil
}

// Lookup returns the type at a dotted path into a struct or a map, or nil.
func (t *Type) Lookup(path string) *Type { return t.resolve(path, false).Type }

func (t *Type) resolve(dotted string, quoted bool) ColumnPath {
	found := t.pathsTo(dotted)
	if len(found) == 0 {
		return ColumnPath{}
	}
	best := slices.MinFunc(found, func(a, b ColumnPath) int {
		if quoted {
			return a.steps() - b.steps()
		}
		return b.steps() - a.steps()
	})
	best.shared = len(found) > 1
	return best
}

func (p ColumnPath) steps() int {
	if p.InMap {
		return len(p.Names) + 1
	}
	return len(p.Names)
}

// pathsTo returns every way to read a dotted path.
func (t *Type) pathsTo(dotted string) (found []ColumnPath) {
	switch {
	case t == nil:
	case t.Kind == TypeVariant:
		return []ColumnPath{{InMap: true, Key: dotted, Type: t}}
	case t.Kind == TypeMap:
		values := t.Fields[1].Type
		if _, rest, nested := strings.Cut(dotted, "."); nested {
			if inner := values.Lookup(rest); inner != nil {
				values = inner
			}
		}
		return []ColumnPath{{InMap: true, Key: dotted, Type: values}}
	case t.Kind == TypeStruct:
		for i, field := range t.Fields {
			var inner []ColumnPath
			if rest, ok := strings.CutPrefix(dotted, field.Name); ok && rest == "" {
				inner = []ColumnPath{{Type: field.Type}}
			} else if ok && rest[0] == '.' {
				inner = field.Type.pathsTo(rest[1:])
			}
			for _, path := range inner {
				path.Names, path.Indexes = slices.Insert(path.Names, 0, field.Name), slices.Insert(path.Indexes, 0, i)
				found = append(found, path)
			}
		}
	}
	return found
}

func (t *Type) dottedPaths(paths []string, prefix string) []string {
	if t != nil && t.Kind == TypeStruct {
		for _, field := range t.Fields {
			paths = field.Type.dottedPaths(append(paths, prefix+field.Name), prefix+field.Name+".")
		}
	}
	return paths
}
