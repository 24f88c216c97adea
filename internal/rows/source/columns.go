package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/rows/colquery"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
)

// Columns is a choice of columns. Rows then have just these, side by side and in
// this order: a nested field b.c becomes a column that is called "b.c".
type Columns struct {
	Names []string
	// Schema is the struct type of the rows, or nil where the table has none.
	Schema *lake.Type

	paths []lake.ColumnPath
	// spellings finds each of Names in rows that have no schema.
	spellings []string
}

// NoColumns asks only how many rows there are, and for their positions.
var NoColumns = &Columns{}

// Choose finds columns by the names that lake.Type.Resolve takes, and gives
// lake.ErrInvalid for an unknown one. With no names it returns nil, which is all
// columns. In a table without a schema, a column is a field that some row has.
func Choose(ctx context.Context, snapshot *lake.Snapshot, names []string) (*Columns, error) {
	if len(names) == 0 {
		return nil, nil
	}
	c := &Columns{}
	if snapshot.Schema == nil {
		var texts []string
		for _, name := range names {
			if name = fieldname.Spell(name); !slices.Contains(c.spellings, name) {
				c.spellings, texts = append(c.spellings, name), append(texts, fieldname.Unquote(name))
			}
		}
		for i, name := range c.spellings {
			// Where a path is chosen with quotes and without, the first keeps them.
			if !slices.Contains(c.spellings, texts[i]) {
				name = texts[i]
			}
			c.Names = append(c.Names, name)
		}
		return c, checkFields(ctx, snapshot, texts)
	}
	c.Schema = &lake.Type{Kind: lake.TypeStruct}
	for _, name := range names {
		path, err := snapshot.Schema.Resolve(name)
		if err != nil {
			return nil, err
		}
		c.add(name, path, snapshot.Schema)
	}
	return c, nil
}

func (c *Columns) add(name string, path lake.ColumnPath, schema *lake.Type) {
	if slices.ContainsFunc(c.paths, func(other lake.ColumnPath) bool {
		return slices.Equal(other.Indexes, path.Indexes) && other.InMap == path.InMap && other.Key == path.Key
	}) {
		return
	}
	// Of two columns with one dotted path, the one that needs quotes keeps them.
	text := fieldname.Unquote(name)
	c.Names, c.paths = append(c.Names, text), append(c.paths, path)
	c.Schema.Fields = append(c.Schema.Fields, lake.Field{
		Name: text, Type: path.Type, Required: len(path.Names) == 1 && !path.InMap && schema.Fields[path.Indexes[0]].Required,
	})
	if quoted, last := slices.Index(c.Names, text), len(c.Names)-1; quoted < last {
		if name != text {
			quoted = last
		}
		c.Names[quoted] = fieldname.Quote(text)
		c.Schema.Fields[quoted].Name = c.Names[quoted]
	}
}

// vectorColumns takes the chosen columns out of batches.
type vectorColumns struct {
	columns []*colquery.Column
	out     column.Vector
}

func (c *Columns) inVectors() *vectorColumns {
	v := &vectorColumns{out: column.Vector{Type: c.Schema, Children: make([]*column.Vector, len(c.paths))}}
	for _, path := range c.paths {
		v.columns = append(v.columns, colquery.NewColumn(path))
	}
	return v
}

func (v *vectorColumns) from(batch *column.Vector) (_ *column.Vector, err error) {
	v.out.Len = batch.Len
	for i, c := range v.columns {
		if v.out.Children[i], err = c.From(batch); err != nil {
			return nil, fmt.Errorf("column %q: %w", v.out.Type.Fields[i].Name, err)
		}
	}
	return &v.out, nil
}

// jsonColumns takes the chosen columns out of the JSON rows of one file.
type jsonColumns struct {
	picker *jsonrow.Picker
	// labels come before the values: a brace or a comma, and the name.
	labels [][]byte
	// absent has each column's value in rows that lack it, as filters see it.
	absent []lake.Value
}

func (c *Columns) inJSON(file *lake.File) *jsonColumns {
	fields := c.spellings
	if fields == nil {
		fields = c.Names
	}
	j := &jsonColumns{picker: jsonrow.NewPathPicker(fields, c.paths), absent: make([]lake.Value, len(c.Names))}
	opening := byte('{')
	for i, name := range c.Names {
		label := jsonrow.AppendValue([]byte{opening}, lake.Value{Kind: lake.Text, Text: name})
		j.labels, opening = append(j.labels, append(label, ':')), ','
		for _, level := range file.Partition {
			if level.Name == name && (!level.Mixed || level.Value.Text != "" && level.Value.Text != hive.DefaultPartition) {
				j.absent[i] = level.Value
			}
		}
	}
	return j
}

func (j *jsonColumns) appendLine(dst []byte, row *jsonrow.Row) []byte {
	for i, value := range j.picker.PickFrom(row) {
		if value.Kind == lake.Null {
			value = j.absent[i]
		}
		dst = jsonrow.AppendValue(append(dst, j.labels[i]...), value)
	}
	return append(dst, '}', '\n')
}
