package lake

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/lakefs/lakefs/internal/suggest"
)

// Doubts returns a warning for each condition that is legal but probably a
// mistake, as far as a snapshot's metadata shows: its field is unknown, or holds
// another kind of value than it is compared with.
func (f Filter) Doubts(snapshot *Snapshot) []error {
	var doubts []error
	f.Typed(snapshot.Schema).root.withConditions(func(c *condition) {
		doubt := c.doubt(snapshot)
		if doubt != nil && !slices.ContainsFunc(doubts, func(known error) bool { return known.Error() == doubt.Error() }) {
			doubts = append(doubts, doubt)
		}
	})
	return doubts
}

// holdings is what kinds of value a field may have.
type holdings struct {
	numbers, others bool
	// digits is text that may spell numbers, and words is any other text.
	digits, words bool
}

func (c *condition) doubt(snapshot *Snapshot) error {
	name := c.field.name
	inKey := slices.ContainsFunc(snapshot.Key, c.names)
	if path := c.field.path; path != nil && path.Type != nil {
		if path.Type.Kind == TypeString {
			return c.doubtKinds(holdings{digits: true})
		}
		return c.misfitOf(path.Type.Kind)
	}
	if inKey && snapshot.Schema != nil && predatesLevel(snapshot.Files, name) {
		return fmt.Errorf("some files are of an earlier partition key, and %q is null for their rows; filter on the column that it comes from", name)
	}
	if snapshot.Schema != nil {
		if misfit := c.misfit(snapshot.Schema, snapshot.Key); misfit != nil {
			return misfit
		}
	}
	var held holdings
	for file := range snapshot.Files.All() {
		if held.add(file, name, snapshot.Schema == nil); held != (holdings{}) && c.doubtKinds(held) == nil {
			return nil
		}
	}
	switch {
	case held != holdings{}:
		return c.doubtKinds(held)
	case inKey:
		return nil
	case snapshot.Schema != nil:
		return fmt.Errorf("the table has no column %q%s", name, suggest.Hint(name, snapshot.Schema.dottedPaths(nil, "")))
	}
	for file := range snapshot.Files.All() {
		var known []string
		if stats, ok := file.Stats.(interface{ Fields() ([]string, bool) }); ok {
			known, _ = stats.Fields()
		}
		return fmt.Errorf("no row has a value for %q%s", name, suggest.Hint(name, known))
	}
	return nil
}

// predatesLevel reports whether any file's partition lacks a level.
func predatesLevel(files *FileSet, name string) bool {
	for file := range files.All() {
		if !slices.ContainsFunc(file.Partition, func(level PartitionValue) bool { return level.Name == name }) {
			return true
		}
	}
	return false
}

// add takes in a file's partition value, and its bounds if rows may hold the field.
func (h *holdings) add(file *File, name string, inRows bool) {
	for _, level := range file.Partition {
		if level.Name == name {
			h.numbers, h.others = h.numbers || level.Value.Kind == Number, h.others || level.Value.Kind == Bool
			if level.Value.Kind == Text {
				h.addText(level.Value)
			}
		}
	}
	if !inRows {
		return
	}
	var bounds Bounds
	if file.Stats != nil {
		bounds = file.Stats.Bounds(name)
	}
	h.numbers, h.others = h.numbers || !bounds.Numbers.Empty, h.others || !bounds.NoOthers
	if !bounds.Texts.Empty {
		h.addText(bounds.Texts.Min)
	}
}

func (h *holdings) addText(value Value) {
	_, err := strconv.ParseFloat(value.Text, 64)
	h.digits, h.words = h.digits || err == nil, h.words || err != nil
}

func (c *condition) doubtKinds(held holdings) error {
	name, hasText := c.field.name, held.digits || held.words
	if c.pattern != nil && !hasText {
		return fmt.Errorf("%q holds no text, and LIKE matches only text; use =, < or BETWEEN", name)
	}
	for _, l := range c.literals {
		_, err := strconv.ParseFloat(l.text, 64)
		switch {
		case c.op.isOrder() && l.also == Number && held == holdings{digits: true}:
			return fmt.Errorf("%q holds text, so it is compared with %s letter by letter, where 10 comes before 9; "+
				"put the value in quotes if that is meant", name, l.text)
		case hasText, l.also == Number && held.numbers, l.also == Bool && held.others:
		case held.numbers && err == nil && l.also == Null:
			return fmt.Errorf("%q holds numbers, but '%s' is text, which no number equals or compares with; "+
				"write a number without quotes, as JSON does", name, l.text)
		case held.numbers:
			return fmt.Errorf("%q holds numbers, and '%s' is not one, so they cannot be compared; write a number", name, l.text)
		default:
			return fmt.Errorf("%q holds booleans, objects or arrays, which cannot be compared with '%s'; "+
				"write true or false without quotes, or name a field inside it", name, l.text)
		}
	}
	return nil
}
