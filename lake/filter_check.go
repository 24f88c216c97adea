package lake

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
)

// Check gives ErrInvalid for a filter that cannot be meant for a table with this
// schema and key: it names an unknown column, or compares one with a value that no
// row can have there. Such a condition selects every row or none, so a change of
// rows refuses it. Without a schema every filter passes.
func (f Filter) Check(schema *Type, key Key) (err error) {
	if schema == nil {
		return nil
	}
	f.Typed(schema).root.withConditions(func(c *condition) {
		if err != nil {
			return
		}
		if c.field.path.Type == nil && !slices.ContainsFunc(key, c.names) {
			_, err = schema.Resolve(fieldname.Quote(c.field.name))
		} else if misfit := c.misfit(schema, key); misfit != nil {
			err = fmt.Errorf("%w filter: %w", ErrInvalid, misfit)
		}
	})
	return err
}

func (c *condition) names(part KeyPart) bool { return part.Name == c.field.name }

// misfit says why a typed condition does not suit its column, or its level of the key.
func (c *condition) misfit(schema *Type, key Key) error {
	if t := c.field.path.Type; t != nil {
		return c.misfitOf(t.Kind)
	}
	level := slices.IndexFunc(key, c.names)
	if level < 0 {
		return nil
	}
	part := key[level]
	source := schema.Lookup(part.Field)
	switch transform, _, _ := strings.Cut(string(part.Transform), "["); {
	case transform == "bucket":
		return c.misfitOf(TypeInt)
	case transform == "truncate" && source != nil:
		return c.misfitOf(source.Kind)
	}
	if period, ok := periodForms[part.Transform]; ok {
		return c.misspelt(period)
	}
	return nil
}

func (c *condition) misfitOf(kind TypeKind) error {
	switch kind {
	case TypeInt, TypeUint, TypeFloat, TypeDecimal:
		return c.doubtKinds(holdings{numbers: true})
	case TypeBool:
		return c.doubtKinds(holdings{others: true})
	case TypeStruct, TypeList, TypeMap:
		if c.pattern != nil || len(c.literals) > 0 {
			return fmt.Errorf("%q holds objects or arrays, which compare with no value; name a field inside it, or use IS NULL", c.field.name)
		}
	}
	if form, ok := columnForms[kind]; ok {
		return c.misspelt(form)
	}
	return nil
}

// form is how the values of a type are spelt, where they compare as text.
type form struct {
	plural, example string
	// whole accepts a value, and start what also sorts rightly before the values that begin with it.
	whole, start func(text string) bool
}

// farYear begins the dates that only their text can name.
const farYear = `(-\d{4,}|\d{5,})-\d\d-\d\d`

var (
	isYearOrMonth = inLayout("2006", "2006-01")
	isPeriodStart = inLayout("2006", "2006-01", time.DateOnly)
	isFarDate     = matches(farYear)
	isFarTime     = matches(farYear + `T\d\d:\d\d:\d\d(\.\d*[1-9])?`)

	columnForms = map[TypeKind]form{
		TypeDate: {"dates", "2026-01-31", func(text string) bool { return inLayout(time.DateOnly)(text) || isFarDate(text) }, isYearOrMonth},
		TypeTimestamp: {
			"dates with times", "2026-01-31 or 2026-01-31T23:59:00Z",
			func(text string) bool { return isTime(text) || isFarTime(text) }, isYearOrMonth,
		},
		TypeTime:   {"times of day", "09:30:00 or 09:30:00.25", inLayout("15:04:05.999999999"), inLayout("15", "15:04")},
		TypeUUID:   {"UUIDs", "f79c3e09-677c-4bbd-a479-3f349cb785e7, in lower case", matches(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), matches(`[0-9a-f-]+`)},
		TypeBinary: {"binary values", "base64, such as 'AP8='", isBase64, isBase64},
	}

	// periodForms are for the levels that are no column, as in Iceberg.
	periodForms = map[Transform]form{
		ByYear:  {"years", "2026", inLayout("2006"), inLayout()},
		ByMonth: {"months", "2026-01", inLayout("2006-01"), inLayout("2006")},
		ByDate:  {"dates", "2026-01-31", inLayout(time.DateOnly), isYearOrMonth},
		ByHour:  {"hours", "2026-01-31-23", inLayout("2006-01-02-15"), isPeriodStart},
	}
)

// inLayout accepts text that is just as one of the layouts would write it.
func inLayout(layouts ...string) func(string) bool {
	return func(text string) bool {
		return slices.ContainsFunc(layouts, func(layout string) bool {
			moment, err := time.Parse(layout, text)
			return err == nil && moment.Format(layout) == text
		})
	}
}

// matches compiles its pattern only when it is asked, which few commands do.
func matches(pattern string) func(string) bool {
	compiled := lazy.Regexp("^(?:" + pattern + ")$")
	return func(text string) bool { return compiled().MatchString(text) }
}

func isTime(text string) bool {
	_, ok := parseTime(text)
	return ok
}

func isBase64(text string) bool {
	_, err := base64.StdEncoding.Strict().DecodeString(text)
	return err == nil
}

func (c *condition) misspelt(f form) error {
	for _, l := range c.literals {
		switch {
		case f.whole(l.text):
		// A date orders rightly against a time within it.
		case c.op.isOrder() && c.column == timeColumn && isTime(l.text):
		// "> 2025" would also select the dates in 2025, and "<= 2025" would leave them out.
		case (c.op == opLess || c.op == opGreaterEqual) && f.start(l.text):
		default:
			return fmt.Errorf("%q holds %s, and '%.80s' is not one, so it is compared only as text; write it as %s", c.field.name, f.plural, l.text, f.example)
		}
	}
	return nil
}
