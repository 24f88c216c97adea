package typed

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
)

const (
	// A batch is full at so many values, nulls included, or so many bytes of JSON.
	batchValues = 1 << 18
	batchBytes  = 1 << 20
	// maxRowValues stops a row of many sparse structs from filling memory with nulls.
	maxRowValues = 1 << 26
)

// Options adjusts a Converter. The zero value is strict.
type Options struct {
	// ByText takes a value by its text, whatever its JSON kind, as cells of CSV need:
	// "12" goes into a long, and 12 into a string.
	ByText bool
	// LastWins takes the last value of a key that an object repeats.
	LastWins bool
	// Defaults gives an absent field its Default.
	Defaults bool
}

// ValueError reports a value that its column cannot hold exactly.
type ValueError struct {
	// Column is spelt as Warning.Path is.
	Column string
	// Value is JSON.
	Value  string
	Reason string
}

func (e *ValueError) Error() string {
	const longest = 80
	value := []rune(e.Value[:min(len(e.Value), 4*longest+1)])
	if len(value) > longest {
		value = append(value[:longest], '…')
	}
	return fmt.Sprintf("column %.200q: %s %s", e.Column, string(value), e.Reason)
}

// Converter gathers JSON rows in a batch of one schema. It is not safe for
// concurrent use.
type Converter struct {
	options Options
	root    *target
	row     jsonrow.Row
	number  number
	scratch []byte
	// values and bytes measure the batch, and rowStart is values before this row.
	values, bytes, rowStart int
	rowLimit                int
	witness                 *observer
}

// target is a vector and what is known of its field.
type target struct {
	*column.Vector
	name, path string
	required   bool
	// fallback, if set, has the value for a row that omits the field.
	fallback *column.Vector
	children []*target
	byName   map[string]int
	// width counts the values that one slot takes outside lists and maps.
	width    int
	elements jsonrow.Row
	// witnessed is the witness's record of a top-level column, once it has one.
	witnessed *field
}

// NewConverter returns a Converter for a struct type.
func NewConverter(schema *lake.Type, options Options) *Converter {
	return &Converter{options: options, rowLimit: maxRowValues, root: newTarget(column.New(schema), lake.Field{}, "", options.Defaults)}
}

func newTarget(v *column.Vector, field lake.Field, path string, defaults bool) *target {
	t := &target{Vector: v, name: field.Name, path: path, required: field.Required, width: 1}
	if defaults && field.Default.Kind != lake.Null {
		t.fallback = defaultOf(field)
	}
	if len(v.Children) > 0 {
		t.byName = map[string]int{}
	}
	for i, inner := range v.Type.Fields {
		innerPath := path + "[]"
		if v.Type.Kind == lake.TypeStruct {
			innerPath = t.pathOf(inner.Name)
		}
		child := newTarget(v.Children[i], inner, innerPath, defaults)
		t.children, t.byName[inner.Name] = append(t.children, child), i
		if v.Type.Kind == lake.TypeStruct {
			t.width += child.width
		}
	}
	return t
}

func (t *target) pathOf(name string) string { return joinPath(t.path, name) }

func joinPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// SetByText changes that option for the rows to come.
func (c *Converter) SetByText(byText bool) { c.options.ByText = byText }

// Batch returns the rows added since the last Reset.
func (c *Converter) Batch() *column.Vector { return c.root.Vector }

// Full reports whether the batch should be used and Reset before more is added.
func (c *Converter) Full() bool { return c.values >= batchValues || c.bytes >= batchBytes }

// Reset empties the batch.
func (c *Converter) Reset() {
	c.root.Reset()
	c.values, c.bytes = 0, 0
}

// Add adds one JSON object. An absent field is null. After an error, which is a
// *ValueError unless the line is not an object, the batch is as it was.
func (c *Converter) Add(line []byte) error {
	if err := c.row.Parse(line); err != nil {
		return err
	}
	if c.witness != nil {
		c.witness.root.objectCount++
	}
	c.rowStart = c.values
	c.values, c.bytes = c.values+c.root.width, c.bytes+len(line)
	err := c.addStruct(c.root, c.row.Root())
	if err != nil {
		truncate(c.root.Vector, c.root.Len)
	}
	return err
}

// Fill adds lines until the batch is full, and returns those that are left.
func (c *Converter) Fill(lines []byte) (rest []byte, err error) {
	for line := range bytes.Lines(lines) {
		if c.Full() {
			break
		}
		if err = c.Add(line); err != nil {
			break
		}
		lines = lines[len(line):]
	}
	return lines, err
}

func (c *Converter) add(t *target, node jsonrow.Node) error {
	kind, text := node.Value()
	switch wanted := t.Type.Kind; {
	case kind == lake.Null:
		return t.addNull()
	case kind == lake.Text && wanted == lake.TypeString && t.Type != JSONText:
		t.AppendBytes(text)
		return nil
	case wanted == lake.TypeVariant:
		if coljson.AppendValue(t.Vector, lake.Value{Kind: kind, Text: string(text)}) == nil {
			return nil
		}
	case wanted < lake.TypeStruct:
		return c.addScalar(t, kind, text)
	case kind != lake.Nested:
	case text[0] == '{' && wanted == lake.TypeStruct:
		return c.addStruct(t, node)
	case text[0] == '{' && wanted == lake.TypeMap:
		return c.addMap(t, node)
	case text[0] == '[' && wanted != lake.TypeStruct:
		return c.addElements(t, text)
	}
	return t.misfit(kind, text)
}

func (t *target) addNull() error {
	if t.required {
		return nullNotAllowed(t.path)
	}
	t.AppendNull()
	return nil
}

func (t *target) misfit(kind lake.Kind, text []byte) error {
	err := misfit(t.path, string(AppendJSON(nil, kind, text)), t.Type)
	switch t.Type.Kind {
	case lake.TypeDate:
		err.Reason += `; that takes ISO 8601 text, such as "2026-01-31"`
	case lake.TypeTimestamp:
		err.Reason += `; that takes ISO 8601 text, such as "2026-01-31T09:30:00.123456"`
	}
	return err
}

func misfit(path, value string, t *lake.Type) *ValueError {
	return &ValueError{path, value, fmt.Sprintf("does not fit the type %.200s exactly", Name(t))}
}

func nullNotAllowed(path string) error {
	return &ValueError{path, "null", "is not allowed: the column is required"}
}

func unknownField(path, value string) error {
	return remedy.AddColumns.For(&ValueError{path, value, "has no place: the schema has no such column"})
}

func (c *Converter) addStruct(t *target, object jsonrow.Node) error {
	err := c.addMembers(t, object, t.Len)
	if err == nil {
		t.AppendNested()
	}
	return err
}

// addMembers gives each of t's children its value for one slot.
func (c *Converter) addMembers(t *target, object jsonrow.Node, slot int) error {
	next, filled, witnessing := 0, 0, c.witness != nil && t == c.root
	for member := range object.Members {
		if next >= len(t.children) || t.children[next].name != string(member.Key()) {
			index, known := t.byName[string(member.Key())]
			if !known {
				if err := c.passOver(t, member); err != nil {
					return err
				}
				continue
			}
			next = index
		}
		child := t.children[next]
		if witnessing {
			if err := c.witness.addColumn(&child.witnessed, member); err != nil {
				return err
			}
		}
		if next++; child.Len == slot {
			filled++
		} else if kind, text := member.Value(); !c.options.LastWins {
			return &ValueError{child.path, string(AppendJSON(nil, kind, text)), "is a second value for it in one row"}
		} else {
			truncate(child.Vector, slot)
		}
		if err := c.add(child, member); err != nil {
			return err
		}
	}
	for i := 0; filled < len(t.children); i++ {
		if child := t.children[i]; child.Len == slot {
			if child.fallback != nil {
				child.AppendSlot(child.fallback, 0)
			} else if err := child.addNull(); err != nil {
				return err
			}
			filled++
		}
	}
	return nil
}

// passOver takes a member that has no column, which only a null may be.
func (c *Converter) passOver(t *target, member jsonrow.Node) error {
	if kind, text := member.Value(); kind != lake.Null {
		return unknownField(t.pathOf(string(member.Key())), string(AppendJSON(nil, kind, text)))
	} else if c.witness != nil && t == c.root {
		return c.witness.addColumn(new(*field), member)
	}
	return nil
}

func (c *Converter) addMap(t *target, object jsonrow.Node) error {
	for member := range object.Members {
		err := c.makeRoom(t)
		if err == nil {
			err = c.addByText(t.children[0], lake.Text, member.Key())
		}
		if err == nil {
			err = c.add(t.children[1], member)
		}
		if err != nil {
			return err
		}
	}
	t.AppendNested()
	return nil
}

// addElements adds a list, or a map that is spelt as a list of keys and values.
func (c *Converter) addElements(t *target, array []byte) error {
	err := t.elements.Elements(array, func(element jsonrow.Node) error {
		if err := c.makeRoom(t); err != nil {
			return err
		} else if t.Type.Kind == lake.TypeList {
			return c.add(t.children[0], element)
		} else if kind, text := element.Value(); kind != lake.Nested || text[0] != '{' {
			return t.misfit(lake.Nested, array)
		}
		return c.addMembers(t, element, t.children[0].Len)
	})
	if err == nil {
		t.AppendNested()
	}
	return err
}

// makeRoom counts one more element of a list or a map.
func (c *Converter) makeRoom(t *target) error {
	if c.values += t.children[len(t.children)-1].width; c.values-c.rowStart > c.rowLimit {
		return &ValueError{t.path, "[…]", fmt.Sprintf("takes the row past the limit of %d values", c.rowLimit)}
	}
	return nil
}

// truncate drops all that has been added to a vector beyond its first slots.
func truncate(v *column.Vector, slots int) {
	inner := slots
	switch column.LayoutOf(v.Type) {
	case column.InInts:
		v.Ints = v.Ints[:slots]
	case column.InFloats:
		v.Floats = v.Floats[:slots]
	case column.InBytes:
		v.Offsets, v.Bytes = v.Offsets[:slots+1], v.Bytes[:v.Offsets[slots]]
	case column.InRanges:
		v.Offsets, inner = v.Offsets[:slots+1], int(v.Offsets[slots])
	}
	if len(v.Nulls) > slots {
		if v.Nulls = v.Nulls[:slots]; !slices.Contains(v.Nulls, true) {
			v.Nulls = v.Nulls[:0]
		}
	}
	v.Len = slots
	for _, child := range v.Children {
		truncate(child, inner)
	}
}
