package typed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/bits"
	"runtime"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

// maxObservers is about as many as one goroutine that reads can keep busy.
const maxObservers = 16

// JSONText is the type of a field that no other type holds: a string with each
// value's JSON, so that 1 and "1" stay apart. It is known by its address.
var JSONText = &lake.Type{Kind: lake.TypeString}

// Inferred is a schema that holds all the values of some rows.
type Inferred struct {
	// Schema is a struct type, with its fields in the order of their first appearance.
	Schema *lake.Type
	// Warnings has the fields that became JSONText, and the columns that a row repeats.
	Warnings []Warning
	// Unseen has the paths that are strings only because no row has a value there.
	Unseen []string
}

// Warning says what is odd about a field.
type Warning struct {
	// Path is the field's names joined by dots, with "[]" for what is in an array or a map.
	Path string
	// Nested is set for a field inside a column.
	Nested bool
	Text   string
}

func (w Warning) String() string { return fmt.Sprintf("field %.200q %s", w.Path, w.Text) }

// Infer reads blocks of whole JSON lines, on several processors. It keeps no block
// beyond its turn. The result depends only on the rows and their order.
func Infer(ctx context.Context, blocks iter.Seq2[[]byte, error]) (*Inferred, error) {
	return infer(ctx, blocks, (*observer).addBlock)
}

// InferFromSound is Infer for lines of which some may be no objects, and are passed over.
func InferFromSound(ctx context.Context, blocks iter.Seq2[[]byte, error]) (*Inferred, error) {
	return infer(ctx, blocks, (*observer).addSoundRows)
}

func infer(ctx context.Context, blocks iter.Seq2[[]byte, error], observe func(*observer, []byte) error) (*Inferred, error) {
	type lane struct {
		observer
		lines []byte
		err   error
	}
	relay, index := parallel.NewRelay[lane](min(runtime.GOMAXPROCS(0), maxObservers)), 0
	for lines, err := range blocks {
		l, earlier := relay.Next()
		if err = cmp.Or(earlier, err, context.Cause(ctx)); err != nil {
			return nil, cmp.Or(relay.Wait(), err)
		}
		l.lines, l.at = append(l.lines[:0], lines...), position{block: index}
		relay.Go(func() { l.err = observe(&l.observer, l.lines) }, func() error { return l.err })
		index++
	}
	if err := relay.Wait(); err != nil {
		return nil, err
	}
	var all shape
	for i := range relay.Lanes {
		all.mergeFields(&relay.Lanes[i].root)
	}
	return decide(&all)
}

func (o *observer) addBlock(lines []byte) error {
	for line := range bytes.Lines(lines) {
		if err := o.addRow(line); err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) addSoundRows(lines []byte) error {
	for line := range bytes.Lines(lines) {
		if o.rows[0].Parse(bytes.TrimPrefix(line, []byte("\ufeff"))) != nil {
			continue
		}
		if err := o.addObject(&o.root, o.rows[0].Root(), 0); err != nil {
			return err
		}
	}
	return nil
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.block, other.block), cmp.Compare(p.field, other.field))
}

// decider turns shapes into types.
type decider struct {
	Inferred
	fields int
}

func decide(root *shape) (*Inferred, error) {
	var d decider
	if d.Schema = d.structOf(root, "", 0); d.fields > MaxColumns {
		return nil, ErrTooManyFields
	}
	for _, f := range root.fields {
		if f.repeated {
			d.Warnings = append(d.Warnings, Warning{Path: f.name, Text: "comes twice in a row; its last value is taken"})
		}
	}
	return &d.Inferred, nil
}

func (d *decider) structOf(s *shape, prefix string, depth int) *lake.Type {
	slices.SortFunc(s.fields, func(a, b *field) int { return a.first.compare(b.first) })
	t := &lake.Type{Kind: lake.TypeStruct}
	for _, f := range s.fields {
		t.Fields = append(t.Fields, lake.Field{Name: f.name, Type: d.typeOf(&f.shape, prefix+f.name, depth+1)})
	}
	d.fields += len(s.fields)
	return t
}

func (d *decider) typeOf(s *shape, path string, depth int) *lake.Type {
	var reason string
	switch {
	case bits.OnesCount8(uint8(s.kinds)) > 1:
		reason = "has mixed kinds (" + s.kinds.String() + ")"
	case s.kinds == 0:
		d.Unseen = append(d.Unseen, path)
		fallthrough
	case s.kinds == texts:
		return &lake.Type{Kind: lake.TypeString}
	case s.kinds == booleans:
		return &lake.Type{Kind: lake.TypeBool}
	case s.kinds == numbers:
		if t := s.numberType(); t != nil {
			return t
		}
		reason = fmt.Sprintf("has numbers that fit neither a double nor a decimal of %d digits", column.MaxDecimal)
	case depth > MaxDepth:
		reason = fmt.Sprintf("is nested more than %d deep", MaxDepth)
	case s.kinds == arrays:
		return column.ListOf(d.typeOf(s.element, path+"[]", depth+1), false)
	case s.values != nil:
		return column.MapOf(&lake.Type{Kind: lake.TypeString}, d.typeOf(s.values, path+"[]", depth+1), false)
	case len(s.fields) == 0:
		reason = "has only empty objects"
	case slices.ContainsFunc(s.fields, func(f *field) bool { return f.repeated }):
		reason = "has an object that repeats a key"
	default:
		return d.structOf(s, path+".", depth)
	}
	d.Warnings = append(d.Warnings, Warning{path, depth > 1, reason + ", so it is a string of JSON text"})
	return JSONText
}

func (s *shape) numberType() *lake.Type {
	switch {
	case !s.notLong:
		return &lake.Type{Kind: lake.TypeInt, Bits: 64}
	case !s.notDouble:
		return &lake.Type{Kind: lake.TypeFloat, Bits: 64}
	case s.wholeDigits+s.scale <= column.MaxDecimal:
		return &lake.Type{Kind: lake.TypeDecimal, Precision: column.MaxDecimal, Scale: s.scale}
	}
	return nil
}

func (k kinds) String() string {
	var names []string
	for bit, name := range []string{"boolean", "number", "string", "object", "array"} {
		if k&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
