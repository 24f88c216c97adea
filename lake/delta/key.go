package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/lake"
)

const generationKey = "delta.generationExpression"

// generators has the generated column that stands for each transform. The expressions
// mean the same to Spark and to delta-rs, as date_format's patterns do not.
var generators = map[lake.Transform]struct {
	expression string
	result     *lake.Type
}{
	lake.ByYear:  {"EXTRACT(YEAR FROM %s)", primitiveTypes["integer"]},
	lake.ByMonth: {"substring(CAST(%s AS STRING), 1, 7)", stringType},
	lake.ByDate:  {"CAST(%s AS DATE)", primitiveTypes["date"]},
	lake.ByHour:  {"replace(substring(CAST(%s AS STRING), 1, 13), ' ', 'T')", stringType},
}

func (format) Expresses(part lake.KeyPart, source *lake.Type) bool {
	if part.Transform == lake.Identity {
		// Only a whole column can partition a table.
		return source.Kind < lake.TypeStruct && (!strings.Contains(part.Field, ".") || fieldname.Unquote(part.Field) != part.Field)
	}
	_, known := generators[part.Transform]
	return known && (source.Kind == lake.TypeTimestamp || source.Kind == lake.TypeDate && part.Transform != lake.ByHour)
}

func generation(transform lake.Transform, names []string) string {
	return fmt.Sprintf(generators[transform].expression, quotePath(names))
}

func quotePath(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

var quotedNames = lazy.Regexp("`(?:[^`]|``)*`")

// readKey gives a partition column its transform if it is generated just as setKey would do it.
func (l *layout) readKey() (key lake.Key) {
	var root *typeNode
	if len(l.partitions) > 0 && strings.Contains(l.metadata.Schema, generationKey) {
		root, _ = parseNodes(l.metadata.Schema) // without it, the columns are ordinary ones
	}
	for _, column := range l.partitions {
		part := lake.KeyPart{Name: column.Name, Field: column.Name}
		if root != nil && root.field(column.Name) != nil {
			part = asGenerated(part, root.field(column.Name).note(generationKey))
		}
		key = append(key, part)
	}
	return key
}

func asGenerated(part lake.KeyPart, expression string) lake.KeyPart {
	names := quotedNames().FindAllString(expression, -1)
	for i, name := range names {
		names[i] = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	for transform := range generators {
		if len(names) > 0 && generation(transform, names) == expression {
			if part.Field, part.Transform = strings.Join(names, "."), transform; len(names) == 1 {
				part.Field = fieldname.Spell(fieldname.Quote(names[0]))
			}
		}
	}
	return part
}

func (d *draft) setKey(key lake.Key) error {
	schema, err := new(schemaParser).parse(d.root.String())
	if err != nil {
		return err
	}
	columns := []string{}
	for _, part := range key {
		source, err := schema.Resolve(part.Field)
		switch {
		case err != nil:
			return err
		case part.Transform == lake.Identity && len(source.Names) == 1 && !source.InMap && source.Type.Kind < lake.TypeStruct:
			part.Name = source.Names[0]
		case source.InMap || part.Transform == lake.Identity || !(format{}).Expresses(part, source.Type):
			return fmt.Errorf("%w: partitioning a Delta table by %s", lake.ErrUnsupported, lake.Key{part})
		default:
			if err := d.editSchema(func() error { return d.generate(part, source) }); err != nil {
				return err
			}
		}
		if slices.Contains(columns, part.Name) {
			return fmt.Errorf("%w: the partition key has the column %q twice", lake.ErrInvalid, part.Name)
		}
		columns = append(columns, part.Name)
	}
	if len(columns) >= len(d.root.Fields) {
		return fmt.Errorf("%w: a Delta table needs a column that is not in its partition key", lake.ErrInvalid)
	}
	d.metadata.PartitionColumns, d.edited = columns, true
	return nil
}

// generate adds the column for a part of a key. A new table may have it already, as
// when it is a copy of another.
func (d *draft) generate(part lake.KeyPart, source lake.ColumnPath) error {
	expression, result := generation(part.Transform, source.Names), generators[part.Transform].result
	typ, err := newTypeNode(result, part.Name)
	if err != nil {
		return err
	}
	f := d.root.field(part.Name)
	switch {
	case d.root.field(source.Names[0]).note(generationKey) != "":
		return fmt.Errorf("%w: partitioning by %s, since Delta generates no column from a generated one", lake.ErrUnsupported, lake.Key{part})
	case f == nil:
		f = &fieldNode{Name: part.Name, Type: typ, Nullable: true}
		d.root.Fields, d.generated = append(d.root.Fields, f), append(d.generated, part.Name)
	case f.Name == part.Name && f.note(generationKey) == expression:
	case !d.isNew || f.Name != part.Name || f.Name == source.Names[0] || f.Type.String() != typ.String():
		return fmt.Errorf("%w: the table has another column named %q; give %s another name", lake.ErrInvalid, f.Name, lake.Key{part})
	}
	f.setNote(generationKey, expression)
	d.protocol = d.protocol.with("generatedColumns")
	return nil
}
