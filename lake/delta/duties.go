package delta

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/sparksql"
	"github.com/lakefs/lakefs/lake"
)

const (
	constraintPrefix = "delta.constraints."
	invariantKey     = "delta.invariants"
	defaultKey       = "CURRENT_DEFAULT"
	// boundedTextKey has a column's type as declared, if that has a char or a varchar.
	boundedTextKey = "__CHAR_VARCHAR_TYPE_STRING"
)

// step completes or checks a batch of new rows.
type step func(rows *column.Vector, reject func(row int, why error))

// duties is what a table's features ask of new rows.
type duties struct {
	// schema is the table's, with the defaults of new rows.
	schema     *lake.Type
	steps      []step
	identities []*identity
}

func newDuties(l *layout, d *draft, op lake.Operation) (*duties, error) {
	u := &duties{schema: structOf(slices.Clone(l.schema.Fields)...)}
	switch op {
	case lake.OpDelete, lake.OpRestore:
		return u, nil
	case lake.OpRepartition:
		// The table has taken these rows before.
		return u, u.addGenerated(d, func(f *fieldNode) bool { return slices.Contains(d.generated, f.Name) })
	}
	return u, u.addAll(d, op)
}

// addAll keeps the order in which values depend on each other.
func (u *duties) addAll(d *draft, op lake.Operation) error {
	now := time.Now()
	for i, f := range d.root.Fields {
		if err := u.addDefault(i, f.note(defaultKey), now); err != nil {
			return err
		}
		if f.note(identityStartKey) != "" && d.protocol.supports("identityColumns") {
			counter, err := newIdentity(f, i, op)
			if err != nil {
				return err
			}
			u.identities, u.steps = append(u.identities, counter), append(u.steps, counter.fill)
		}
	}
	// An older writer may have copied the note into a table that it does not bind.
	if err := u.addGenerated(d, func(*fieldNode) bool { return d.protocol.supports("generatedColumns") }); err != nil {
		return err
	}
	conditions, err := conditionsOf(d)
	if err != nil {
		return err
	}
	for _, what := range slices.Sorted(maps.Keys(conditions)) {
		if err := u.addCheck(what, conditions[what]); err != nil {
			return err
		}
	}
	return nil
}

// complete is a writing.Target's Complete. It gives one reason for a row.
func (u *duties) complete(rows *column.Vector, reject func(int, error)) error {
	reasons := map[int]error{}
	for _, step := range u.steps {
		step(rows, func(row int, why error) {
			if reasons[row] == nil {
				reasons[row] = why
			}
		})
	}
	for _, row := range slices.Sorted(maps.Keys(reasons)) {
		reject(row, reasons[row])
	}
	return nil
}

func compile(what, text string, options sparksql.Options) (*sparksql.Expression, error) {
	expression, err := sparksql.Compile(text, options)
	if err != nil {
		return nil, fmt.Errorf("%w: lakefs cannot add rows to a Delta table with %s, %.200q, since it cannot evaluate %w",
			lake.ErrUnsupported, what, text, err)
	}
	return expression, nil
}

func (u *duties) addDefault(index int, text string, now time.Time) error {
	if text == "" {
		return nil
	}
	field := &u.schema.Fields[index]
	expression, err := compile(fmt.Sprintf("the default of the column %q", field.Name), text, sparksql.Options{Result: field.Type, Now: now})
	if err != nil {
		return err
	}
	value := column.New(field.Type)
	if err := expression.Append(value, nil, 0); err != nil {
		return fmt.Errorf("%w: the default of the column %q, %.200q: %w", lake.ErrUnsupported, field.Name, text, err)
	}
	field.Default = coljson.ValueAt(value, 0)
	return nil
}

func (u *duties) addGenerated(d *draft, wanted func(*fieldNode) bool) error {
	for i, f := range d.root.Fields {
		text := f.note(generationKey)
		if text == "" || !wanted(f) {
			continue
		}
		expression, err := compile(fmt.Sprintf("the generated column %q", f.Name), text, sparksql.Options{Schema: u.schema, Result: u.schema.Fields[i].Type})
		if err != nil {
			return err
		}
		u.steps = append(u.steps, generate(f.Name, i, text, expression))
	}
	return nil
}

// generate computes a column, and rejects the rows that give it another value.
func generate(name string, index int, text string, expression *sparksql.Expression) step {
	return func(rows *column.Vector, reject func(int, error)) {
		given := rows.Children[index]
		computed := column.New(given.Type)
		var givenKey, computedKey []byte
		for row := range rows.Len {
			if err := expression.Append(computed, rows, row); err != nil {
				reject(row, fmt.Errorf("the generated column %q, %s, has no value where %s: %w", name, text, expression.Describe(rows, row), err))
			}
			if given.IsNull(row) {
				continue
			}
			if givenKey, computedKey = given.AppendKey(givenKey[:0], row), computed.AppendKey(computedKey[:0], row); !bytes.Equal(givenKey, computedKey) {
				reject(row, fmt.Errorf("the generated column %q is %.80s, but %s gives %.80s", name, spell(given, row), text, spell(computed, row)))
			}
		}
		rows.Children[index] = computed
	}
}

func spell(v *column.Vector, row int) []byte {
	text, _ := coljson.ValueAt(v, row).MarshalJSON() // never fails
	return text
}

func (u *duties) addCheck(what, text string) error {
	expression, err := compile(what, text, sparksql.Options{Schema: u.schema, Result: boolType})
	if err != nil {
		return err
	}
	u.steps = append(u.steps, func(rows *column.Vector, reject func(int, error)) {
		for row := range rows.Len {
			if err := expression.Check(rows, row); err != nil {
				reject(row, fmt.Errorf("%s, %s, does not hold where %s: %w", what, text, expression.Describe(rows, row), err))
			}
		}
	})
	return nil
}

var boundedText = lazy.Regexp(`^(?:var)?char\((\d+)\)$`)

// conditionsOf returns the expressions that must be true of each row, by what a message calls them.
func conditionsOf(d *draft) (map[string]string, error) {
	conditions := map[string]string{}
	for property, text := range d.metadata.Properties {
		if name, ok := strings.CutPrefix(strings.ToLower(property), constraintPrefix); ok {
			conditions[fmt.Sprintf("the constraint %q", name)] = text
		}
	}
	return conditions, addFieldConditions(conditions, d.root, nil)
}

func addFieldConditions(conditions map[string]string, n *typeNode, above []string) error {
	for _, f := range n.Fields {
		names := append(slices.Clip(above), f.Name)
		name := strings.Join(names, ".")
		if invariant := f.note(invariantKey); invariant != "" {
			conditions[fmt.Sprintf("the invariant of the column %q", name)] = lookUp(statsText(invariant), "expression", "expression").Text
		}
		if declared := f.note(boundedTextKey); declared != "" {
			limit := boundedText().FindStringSubmatch(declared)
			if limit == nil {
				return fmt.Errorf("%w: lakefs cannot add rows to a Delta table with a char or a varchar inside the column %q", lake.ErrUnsupported, name)
			}
			conditions[fmt.Sprintf("the length of the column %q", name)] = fmt.Sprintf("%s IS NULL OR length(%[1]s) <= %s", quotePath(names), limit[1])
		}
		if err := addFieldConditions(conditions, f.Type, names); err != nil {
			return err
		}
	}
	return nil
}
