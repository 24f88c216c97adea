package iceberg

import (
	"fmt"
	"slices"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/parquet/pqrows"
	"github.com/lakefs/lakefs/lake"
)

// Java's Parquet writer escapes any other column name, and Impala's puts it in lower case.
var plainName = lazy.Regexp(`^[a-z_][a-z0-9_]*$`)

// view is a table seen in one of its schemas. Files refer to it, so it holds
// nothing that grows with the table's history.
type view struct {
	schema      *lake.Type
	fingerprint string
	// columns has the fields that are not inside a list or a map, by dotted path.
	columns  map[string]lake.Field
	pathByID map[int]string
	// leaves has the ids of the fields that Parquet stores as columns.
	leaves map[int]bool
	// stable is set when every file that has those ids has them under today's
	// names and types.
	stable bool
	// oneSpec is set when the table has never had another partition spec.
	oneSpec bool

	converter converter
	// schemas has this view's schema, and then the others from new to old.
	schemas []*typeJSON
}

// newView returns the view of a snapshot. The current one, which may be nil, is
// seen in the current schema, and an older one in the schema that it had.
func newView(m *metadata, s *snapshot) (*view, error) {
	id := m.CurrentSchemaID
	hasID := func(schema *typeJSON) bool { return schema.SchemaID == id }
	if s != m.currentSnapshot() && s.SchemaID != nil {
		if id = *s.SchemaID; !slices.ContainsFunc(m.Schemas, hasID) && !m.allSchemas {
			id = m.CurrentSchemaID
		}
	}
	index := slices.IndexFunc(m.Schemas, hasID)
	if index < 0 {
		return nil, damage.In(m.source.Name, "it has no schema %d", id)
	}
	c, err := newConverter(m)
	if err != nil {
		return nil, err
	}
	root, err := c.field(fieldJSON{Type: m.Schemas[index]})
	if err != nil {
		return nil, err
	}
	v := &view{
		schema: root.Type, fingerprint: pqrows.Fingerprint(root.Type), converter: c, oneSpec: len(m.Specs) == 1,
		columns: map[string]lake.Field{}, pathByID: map[int]string{}, leaves: map[int]bool{},
		schemas: append(slices.Clone(m.Schemas), m.Schemas[index]),
	}
	slices.Reverse(v.schemas)
	v.addColumns(v.schema, "")
	// A name mapping tells of files that another table's writer made.
	v.stable = v.addLeaves(v.schema) && m.allSchemas && c.storedNames == nil && neverChanged(v.schemas)
	return v, nil
}

// equal also counts the schemas, since an equality delete may name a column that
// has come and gone.
func (v *view) equal(other *view) bool {
	return v.fingerprint == other.fingerprint && v.oneSpec == other.oneSpec && len(v.schemas) == len(other.schemas)
}

func (v *view) addColumns(t *lake.Type, prefix string) {
	for _, field := range t.Fields {
		path := prefix + field.Name
		v.pathByID[field.ID] = path
		if _, taken := v.columns[path]; taken {
			// A name with a dot in it makes the path ambiguous.
			v.columns[path] = lake.Field{}
		} else {
			v.columns[path] = field
		}
		if field.Type.Kind == lake.TypeStruct {
			v.addColumns(field.Type, path+".")
		}
	}
}

// addLeaves reports whether every name is plain, and no column is a variant.
func (v *view) addLeaves(t *lake.Type) bool {
	plain := true
	for _, field := range t.Fields {
		if field.Type.Kind < lake.TypeStruct {
			v.leaves[field.ID] = true
		}
		plain = v.addLeaves(field.Type) && plain && plainName().MatchString(field.Name) && field.Type.Kind != lake.TypeVariant
	}
	return plain
}

// neverChanged reports whether each field of the first schema has the same name
// and type in all the others that have it.
func neverChanged(schemas []*typeJSON) bool {
	first := map[int]fieldJSON{}
	eachField(schemas[0], func(f fieldJSON) { first[f.ID] = f })
	same := true
	for _, schema := range schemas[1:] {
		eachField(schema, func(f fieldJSON) {
			if now, kept := first[f.ID]; kept && (now.Name != f.Name || now.Type.Name != f.Type.Name) {
				same = false
			}
		})
	}
	return same
}

func eachField(t *typeJSON, visit func(fieldJSON)) {
	for _, field := range t.Fields {
		visit(field)
		eachField(field.Type, visit)
	}
}

// showsAsStored reports whether the metadata proves that a file has exactly the
// view's columns.
func (v *view) showsAsStored(m metrics) bool {
	if !v.stable {
		return false
	}
	count := 0
	for measured := range m.all() {
		if count++; !v.leaves[measured.id] {
			return false
		}
	}
	return count == len(v.leaves)
}

// keySchema returns a schema of just the fields that an equality delete compares.
// They may since have been dropped.
func (v *view) keySchema(ids []int) (*lake.Type, error) {
	keys := &lake.Type{Kind: lake.TypeStruct}
	for _, id := range ids {
		var pruned *typeJSON
		for i := 0; i < len(v.schemas) && pruned == nil; i++ {
			pruned = prune(v.schemas[i], id)
		}
		if pruned == nil {
			return nil, fmt.Errorf("no schema has the field with id %d", id)
		}
		field, err := v.converter.field(pruned.Fields[0])
		if err != nil {
			return nil, err
		}
		keys.Fields = mergeField(keys.Fields, field)
	}
	return keys, nil
}

// prune returns a struct with only the path to one field, or nil.
func prune(t *typeJSON, id int) *typeJSON {
	for _, field := range t.Fields {
		if field.ID != id {
			if field.Type.Name != "struct" {
				continue
			}
			if field.Type = prune(field.Type, id); field.Type == nil {
				continue
			}
		}
		return &typeJSON{Name: "struct", Fields: []fieldJSON{field}}
	}
	return nil
}

// mergeField adds a pruned field to others, sharing the structs above it.
func mergeField(fields []lake.Field, field lake.Field) []lake.Field {
	i := slices.IndexFunc(fields, func(f lake.Field) bool { return f.ID == field.ID })
	if i < 0 {
		return append(fields, field)
	}
	if field.Type.Kind == lake.TypeStruct && fields[i].Type.Kind == lake.TypeStruct {
		for _, child := range field.Type.Fields {
			fields[i].Type.Fields = mergeField(fields[i].Type.Fields, child)
		}
	}
	return fields
}

// withDefaults returns a type in which the fields with the given ids have other
// defaults. It shares what it does not change.
func withDefaults(t *lake.Type, defaults map[int]lake.Value) *lake.Type {
	if len(defaults) == 0 || t.Kind != lake.TypeStruct {
		return t
	}
	changed := *t
	changed.Fields = slices.Clone(t.Fields)
	for i := range changed.Fields {
		field := &changed.Fields[i]
		if value, ok := defaults[field.ID]; ok {
			field.Default = value
		}
		field.Type = withDefaults(field.Type, defaults)
	}
	return &changed
}
