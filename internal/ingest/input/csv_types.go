package input

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
)

var (
	// amount matches a number as it is spelt for people: 1,234.5, 12,5 or $3.
	amount = lazy.Regexp(`^[-−(]?\p{Sc}? ?(\d{1,3}([,.'\p{Zs}]\d{3})+|\d+)([.,]\d+)?\p{Zs}?[\p{Sc}%)-]?$`)
	code   = lazy.Regexp(`^\+?\d+$`)
)

// IsNumber reports whether a cell means the same as a JSON number. That rules
// out codes such as 007, +44 and 12E3, and integers beyond 64 bits.
func IsNumber(cell []byte) bool {
	const safeDigits = 18
	switch {
	case !jsonrow.IsNumber(cell):
		return false
	case bytes.IndexByte(cell, 'e') >= 0 || bytes.IndexByte(cell, 'E') >= 0:
		_, err := strconv.ParseFloat(string(cell), 64)
		return err == nil && bytes.ContainsAny(cell[1:], ".+-")
	case len(cell) > safeDigits && bytes.IndexByte(cell, '.') < 0:
		_, err := strconv.ParseInt(string(cell), 10, 64)
		return err == nil
	}
	return true
}

// columnType is what has been seen of the columns of one name.
type columnType struct {
	name           string
	numbers, texts int64
	firstText      sighting
	// dates counts those of the numbers and texts that fit a date format, and
	// others those that fit none and are not in ISO 8601 either.
	dates, others int64
	firstOther    sighting
	// maybeNull is a cell that a database's dump would mean as null.
	maybeNull sighting
	// Semicolons separate cells where the comma is the decimal mark, and there 12.000
	// may be twelve thousand. Any other fraction in the column settles that.
	maybeThousands sighting
	hasFraction    bool
	hasComma       bool
	// declared is the column's type in the table, if it has one.
	declared *lake.Type
}

// sighting is a cell and its place.
type sighting struct {
	cell, input string
	line        int64
}

func (c *columnType) add(cell []byte, t *table, line int64) {
	if cell = bytes.Trim(cell, " "); len(cell) == 0 {
		return
	}
	switch {
	case t.spelling.dates == nil:
	case t.spelling.date(cell) != "":
		c.dates++
	case !isoDate().Match(cell):
		if c.others++; c.others == 1 {
			c.firstOther = sighting{fmt.Sprintf("%.40s", cell), t.name, line}
		}
	}
	switch {
	case t.spelling.number(cell) == nil:
		if c.maybeNull.line == 0 && (string(cell) == `\N` || string(cell) == "NULL") {
			c.maybeNull = sighting{string(cell), t.name, line}
		}
		c.hasComma = c.hasComma || t.delimiter == ';' && bytes.IndexByte(cell, ',') >= 0 && withDecimalPoint(cell) != nil
		if c.texts++; c.texts == 1 {
			c.firstText = sighting{fmt.Sprintf("%.40s", cell), t.name, line}
		}
	case t.spelling.decimalComma:
		c.numbers++
	default:
		c.numbers++
		whole, fraction, found := bytes.Cut(bytes.TrimPrefix(cell, []byte("-")), []byte("."))
		if ambiguous := t.delimiter == ';' && len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0'; !ambiguous {
			c.hasFraction = c.hasFraction || found
		} else if c.maybeThousands.line == 0 {
			c.maybeThousands = sighting{string(cell), t.name, line}
		}
	}
}

func (c *columnType) isDate() bool {
	if c.declared != nil && c.declared.Kind != lake.TypeString {
		return c.dates > 0 && c.isDeclared(lake.TypeDate, lake.TypeTimestamp)
	}
	return c.dates > 0 && c.dates >= c.others
}

func (c *columnType) isText() bool {
	return c.texts > 0 || c.isDate() || c.maybeThousands.line != 0 && !c.hasFraction
}

// surprise says why a column is not what it looks like, or is nil.
func (c *columnType) surprise(s *spelling) error {
	staysText := func(seen sighting, doubt string) error {
		return fmt.Errorf("the column %q stays text, since line %d of %s has %q%s", c.name, seen.line, seen.input, seen.cell, doubt)
	}
	first := c.firstText
	switch {
	case c.isDate(), c.declared != nil && (c.maybeNull.line == 0 || c.declared.Kind != lake.TypeString):
		return nil
	case c.dates > 0 && c.texts > 0:
		return staysText(c.firstOther, ", and most of its cells do not fit the date format either")
	case c.maybeNull.line != 0:
		seen := c.maybeNull
		return remedy.NameNull.For(fmt.Errorf("the column %q has %s on line %d of %s, which is kept as text", c.name, seen.cell, seen.line, seen.input), seen.cell)
	case !c.isText() || code().MatchString(first.cell):
		return nil
	case c.texts == 0:
		return remedy.DecimalComma.For(staysText(c.maybeThousands, ", whose point may mark thousands"))
	case !s.decimalComma && strings.Contains(first.cell, ",") && withDecimalPoint([]byte(first.cell)) != nil:
		return remedy.DecimalComma.For(staysText(first, ""))
	case c.numbers > 0 && slices.Contains(nullWords, first.cell):
		return remedy.NameNull.For(staysText(first, ""), first.cell)
	case c.numbers <= c.texts && !amount().MatchString(first.cell):
		return nil
	}
	return staysText(first, "")
}

type columnTypes struct {
	byName  map[string]*columnType
	inOrder []*columnType
}

func (c *columnTypes) of(columns []column) []*columnType {
	if c.byName == nil {
		c.byName = map[string]*columnType{}
	}
	types := make([]*columnType, len(columns))
	for i, column := range columns {
		if types[i] = c.byName[column.name]; types[i] == nil {
			types[i] = &columnType{name: column.name}
			c.byName[column.name], c.inOrder = types[i], append(c.inOrder, types[i])
		}
	}
	return types
}

func (c *columnTypes) warn(s *spelling, warn func(error)) {
	for _, column := range c.inOrder {
		if surprise := column.surprise(s); surprise != nil {
			warn(surprise)
		}
	}
	switch {
	case len(c.inOrder) == 0 && (s.nulls != nil || s.decimalComma || s.dates != nil):
		warn(errors.New("no input was CSV or TSV, so the options for nulls, decimal commas and dates changed nothing"))
	case s.dates != nil && !slices.ContainsFunc(c.inOrder, (*columnType).isDate):
		warn(errors.New("no column fits the date format, so no date was converted"))
	}
}
