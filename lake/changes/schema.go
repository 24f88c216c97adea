package changes

import (
	"reflect"
	"slices"

	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

func sameSchema(a, b *lake.Type) bool { return a == b || reflect.DeepEqual(a, b) }

// canShow reports whether all files can be read in the schema that is shown.
func (c *comparison) canShow(files *fileChange) bool {
	same := map[*lake.Type]bool{}
	for _, file := range files.counts {
		if _, seen := same[file.schema]; !seen {
			same[file.schema] = sameSchema(file.schema, c.shown.Schema)
			if file.schema != nil && c.shown.Schema != nil && !evolves(file.schema, c.shown.Schema) {
				return false
			}
		}
		// Hudi merges logs in the schema of their own version.
		if rows := source.ParquetOf(file.File); !same[file.schema] && (rows == nil || rows.Edits != nil && len(rows.Hidden) > 0) {
			return false
		}
	}
	return true
}

// predecessor returns the field of an earlier struct that a field carries on, or nil.
func predecessor(earlier *lake.Type, field lake.Field) *lake.Field {
	i := slices.IndexFunc(earlier.Fields, func(old lake.Field) bool {
		if old.ID != 0 && field.ID != 0 {
			return old.ID == field.ID
		}
		return typed.StoredName(old) == typed.StoredName(field)
	})
	if i < 0 {
		return nil
	}
	return &earlier.Fields[i]
}

// evolves reports whether values of one type can be read as another, as they can after
// columns have been added, renamed, dropped or widened.
func evolves(from, to *lake.Type) bool {
	switch {
	case from.Kind == lake.TypeNull:
		return true
	case from.Kind == lake.TypeInt && to.Kind == lake.TypeFloat:
		return from.Bits <= 32 && to.Bits == 64
	case from.Kind == lake.TypeInt && to.Kind == lake.TypeDecimal:
		return to.Precision-to.Scale >= from.Bits*10/32
	case from.Kind == lake.TypeDate && to.Kind == lake.TypeTimestamp:
		return !to.UTC
	case from.Kind != to.Kind:
		return false
	case from.Kind == lake.TypeStruct:
		return structEvolves(from, to)
	}
	return from.Bits <= to.Bits && from.Scale <= to.Scale && from.UTC == to.UTC && from.Length == to.Length &&
		(from.Kind != lake.TypeDecimal || from.Precision-from.Scale <= to.Precision-to.Scale) &&
		slices.EqualFunc(from.Fields, to.Fields, func(a, b lake.Field) bool { return evolves(a.Type, b.Type) })
}

func structEvolves(from, to *lake.Type) bool {
	kept := 0
	for _, field := range to.Fields {
		if old := predecessor(from, field); old != nil {
			if kept++; !evolves(old.Type, field.Type) {
				return false
			}
		}
	}
	// Without field ids, only an overwrite of the whole table can drop a column.
	return kept == len(from.Fields) || kept > 0 && from.Fields[0].ID != 0
}

// inSchema returns a file of one table schema as it is read in a later one.
func inSchema(file *lake.File, from, to *lake.Type) *lake.File {
	old := source.ParquetOf(file)
	if old == nil || sameSchema(from, to) {
		return file
	}
	evolved, rows := *file, *old
	rows.Schema, rows.Constants = withDefaultsOf(old.Schema, to), map[string]lake.Value{}
	rows.Hidden = nil
	for _, field := range to.Fields {
		if was := predecessor(old.Schema, field); was != nil {
			if value, constant := old.Constants[was.Name]; constant {
				rows.Constants[field.Name] = value
			}
			if was.Name != field.Name {
				evolved.Partition = nil
			}
		}
	}
	// Statistics go by the old names.
	evolved.Content, evolved.Stats, evolved.Verbatim = &rows, nil, false
	return &evolved
}

// withDefaultsOf returns a type with the defaults of a file's own, which may be its partition's values.
func withDefaultsOf(old, t *lake.Type) *lake.Type {
	if t.Kind != lake.TypeStruct || old.Kind != lake.TypeStruct {
		return t
	}
	copied := *t
	copied.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		if was := predecessor(old, field); was != nil {
			copied.Fields[i].Type, copied.Fields[i].Default = withDefaultsOf(was.Type, field.Type), was.Default
		}
	}
	return &copied
}
