package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/internal/rows/arrange"
	"github.com/lakefs/lakefs/internal/rows/transform"
	"github.com/lakefs/lakefs/lake"
)

// The columns in which format version 3 keeps the lineage of rows that have been copied.
const (
	rowIDFieldID       = 2147483540
	lastUpdatedFieldID = 2147483539
)

var lineageFields = []lake.Field{
	{Name: "_row_id", ID: rowIDFieldID, Type: &lake.Type{Kind: lake.TypeInt, Bits: 64}},
	{Name: "_last_updated_sequence_number", ID: lastUpdatedFieldID, Type: &lake.Type{Kind: lake.TypeInt, Bits: 64}},
}

func isLineage(id int) bool { return id == rowIDFieldID || id == lastUpdatedFieldID }

// fileFormat is what a table asks of its new data files.
type fileFormat struct {
	view *view
	// readSchema finds the stored columns in any of the table's files, and schema
	// names them in a new one. Both end in the lineage columns, if the table has those.
	readSchema, schema *lake.Type
	current            *typedSpec
	layout             arrange.Layout
	sortOrderID        int
	modes              metricsModes
}

// newFileFormat refuses a table whose files lakefs cannot write rightly.
func newFileFormat(m *metadata) (f *fileFormat, err error) {
	f = new(fileFormat)
	if _, known := pqwrite.ParseCodec(m.property(codecProperty)); !known {
		return nil, fmt.Errorf("%w: writing Parquet files with the compression %.40q, which %s asks for", lake.ErrUnsupported, m.property(codecProperty), codecProperty)
	}
	if m.property("encryption.key-id") != "" {
		return nil, encrypted(m.source.Name)
	}
	if f.view, err = newView(m, m.currentSnapshot()); err != nil {
		return nil, err
	}
	if err := f.chooseColumns(m.FormatVersion); err != nil {
		return nil, err
	}
	if f.current, err = newTypedSpec(m, f.view, m.DefaultSpecID); err != nil {
		return nil, err
	}
	for _, field := range f.current.fields {
		if field.transform.Kind == transform.Void {
			continue
		}
		term, err := f.term(field.Transform, field.SourceID, "partition spec")
		if err != nil {
			return nil, err
		}
		f.layout.Partition = append(f.layout.Partition, term)
	}
	var order sortOrderJSON
	if i := slices.IndexFunc(m.SortOrders, func(o sortOrderJSON) bool { return o.ID == m.DefaultSortOrderID }); i >= 0 {
		order = m.SortOrders[i]
	}
	for _, field := range order.Fields {
		term, err := f.term(field.Transform, field.SourceID, "sort order")
		if err != nil {
			return nil, err
		}
		term.Descending, term.NullsLast = strings.EqualFold(field.Direction, "desc"), strings.EqualFold(field.NullOrder, "nulls-last")
		f.layout.Sort = append(f.layout.Sort, term)
	}
	f.sortOrderID, f.modes = order.ID, newMetricsModes(m, f.schema, order.Fields)
	return f, nil
}

func (f *fileFormat) chooseColumns(formatVersion int) (err error) {
	eachField(f.view.schemas[0], func(field fieldJSON) {
		if spatialType().MatchString(strings.ToLower(field.Type.Name)) {
			err = fmt.Errorf("%w: writing the Iceberg type %q, of column %q", lake.ErrUnsupported, field.Type.Name, field.Name)
		}
	})
	if err != nil {
		return err
	}
	f.readSchema = &lake.Type{Kind: lake.TypeStruct, Fields: slices.Clone(pqwrite.WithoutVoids(f.view.schema).Fields)}
	if i := slices.IndexFunc(f.readSchema.Fields, hasVoid); i >= 0 {
		return fmt.Errorf("%w: writing column %q, which has no value of a known type for Parquet to store", lake.ErrUnsupported, f.readSchema.Fields[i].Name)
	}
	for _, field := range lineageFields {
		if formatVersion < 3 {
			break
		}
		if slices.ContainsFunc(f.readSchema.Fields, func(other lake.Field) bool { return other.Name == field.Name }) {
			return fmt.Errorf("%w: writing to an Iceberg table with a column named %s, which row lineage needs", lake.ErrUnsupported, field.Name)
		}
		f.readSchema.Fields = append(f.readSchema.Fields, field)
	}
	f.schema = underOwnNames(f.readSchema)
	return nil
}

func hasVoid(field lake.Field) bool {
	t := field.Type
	return t.Kind == lake.TypeNull || t.Kind == lake.TypeStruct && len(t.Fields) == 0 || slices.ContainsFunc(t.Fields, hasVoid)
}

// underOwnNames drops the name mapping, which is for files without field ids.
func underOwnNames(t *lake.Type) *lake.Type {
	named := *t
	named.Fields = slices.Clone(t.Fields)
	for i := range named.Fields {
		named.Fields[i].StoredNames, named.Fields[i].Type = nil, underOwnNames(t.Fields[i].Type)
	}
	return &named
}

func (f *fileFormat) term(name string, sourceID int, of string) (term arrange.Term, err error) {
	path, source := pathOf(f.schema, sourceID)
	if source == nil {
		return term, fmt.Errorf("%w: writing to an Iceberg table whose %s needs the column with id %d, which its files do not store", lake.ErrUnsupported, of, sourceID)
	}
	parsed, known := transform.Parse(name)
	if !known || parsed.Result(source) == nil {
		return term, fmt.Errorf("%w: writing to an Iceberg table with the transform %.60q, in its %s", lake.ErrUnsupported, name, of)
	}
	return arrange.Term{Path: path, Transform: parsed}, nil
}

// pathOf finds a field that is not inside a list or a map.
func pathOf(t *lake.Type, id int) ([]int, *lake.Type) {
	for i, field := range t.Fields {
		if field.ID == id {
			return []int{i}, field.Type
		}
		if field.Type.Kind != lake.TypeStruct {
			continue
		}
		if path, found := pathOf(field.Type, id); found != nil {
			return append([]int{i}, path...), found
		}
	}
	return nil, nil
}
