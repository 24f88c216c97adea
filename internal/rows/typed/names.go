// Package typed gives types to rows of JSON. It infers a schema that holds every
// value, converts rows to column vectors of any schema, and reads and prints the
// names of types. docs/schema.md states the rules.
package typed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

type scalar struct {
	name string
	kind lake.TypeKind
	// size is Bits, or the Scale of a time.
	size int
	utc  bool
}

var deltaScalars = []scalar{
	{"string", lake.TypeString, 0, false}, {"boolean", lake.TypeBool, 0, false}, {"binary", lake.TypeBinary, 0, false},
	{"long", lake.TypeInt, 64, false}, {"integer", lake.TypeInt, 32, false}, {"short", lake.TypeInt, 16, false}, {"byte", lake.TypeInt, 8, false},
	{"double", lake.TypeFloat, 64, false}, {"float", lake.TypeFloat, 32, false},
	{"date", lake.TypeDate, 0, false}, {"timestamp", lake.TypeTimestamp, 6, true}, {"timestamp_ntz", lake.TypeTimestamp, 6, false},
	{"void", lake.TypeNull, 0, false}, {"variant", lake.TypeVariant, 0, false},
}

// scalars has Delta's names, then names for what Delta lacks, then SQL's synonyms.
var scalars = slices.Concat(deltaScalars, []scalar{
	{"timestamp_nanos", lake.TypeTimestamp, 9, true}, {"timestamp_nanos_ntz", lake.TypeTimestamp, 9, false},
	{"time", lake.TypeTime, 6, false}, {"uuid", lake.TypeUUID, 0, false},

	{"bigint", lake.TypeInt, 64, false}, {"int", lake.TypeInt, 32, false}, {"smallint", lake.TypeInt, 16, false},
	{"tinyint", lake.TypeInt, 8, false}, {"bool", lake.TypeBool, 0, false},
})

// DeltaScalars returns the types that a Delta schema names by one word, in a new map.
func DeltaScalars() map[string]*lake.Type {
	types := map[string]*lake.Type{}
	for _, s := range deltaScalars {
		types[s.name] = s.lakeType()
	}
	return types
}

func (s scalar) lakeType() *lake.Type {
	if s.kind == lake.TypeTime || s.kind == lake.TypeTimestamp {
		return &lake.Type{Kind: s.kind, Scale: s.size, UTC: s.utc}
	}
	return &lake.Type{Kind: s.kind, Bits: s.size}
}

var plainName = lazy.Regexp(`^[\pL\pN_]+$`)

// Name spells a type in Delta's words, as in "array<struct<id:long,price:decimal(9,2)>>".
func Name(t *lake.Type) string {
	wanted := scalar{kind: t.Kind}
	switch t.Kind {
	case lake.TypeList:
		return "array<" + Name(t.Fields[0].Type) + ">"
	case lake.TypeMap:
		return "map<" + Name(t.Fields[0].Type) + "," + Name(t.Fields[1].Type) + ">"
	case lake.TypeStruct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			if fields[i] = field.Name; !plainName().MatchString(field.Name) {
				fields[i] = "`" + strings.ReplaceAll(field.Name, "`", "``") + "`"
			}
			fields[i] += ":" + Name(field.Type)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	case lake.TypeInt, lake.TypeFloat:
		wanted.size = t.Bits
	case lake.TypeTime, lake.TypeTimestamp:
		// Engines read milliseconds as microseconds.
		wanted.size, wanted.utc = max(t.Scale, 6), t.UTC && t.Kind == lake.TypeTimestamp
	}
	for _, s := range scalars {
		if wanted.name = s.name; s == wanted {
			return s.name
		}
	}
	return column.TypeName(t)
}

// Parse reads a type that Name has spelt. Case and spaces do not matter.
func Parse(text string) (*lake.Type, error) {
	p := parser{rest: text}
	t := p.parseType(0)
	return t, p.finish(text)
}

// ParseFields reads a list such as "a:long,b:decimal(9,2)". A name that holds a
// colon or a comma goes between backquotes.
func ParseFields(text string) ([]lake.Field, error) {
	p := parser{rest: text}
	fields := p.parseFields(0)
	return fields, p.finish(text)
}

// parser keeps its first problem, after which nothing is left to read.
type parser struct{ rest, problem string }

func (p *parser) fail(format string, args ...any) {
	if p.problem == "" {
		p.problem, p.rest = fmt.Sprintf(format, args...), ""
	}
}

func (p *parser) finish(text string) error {
	if strings.TrimSpace(p.rest) != "" {
		p.fail("%.40q is left over", p.rest)
	}
	if p.problem != "" {
		return fmt.Errorf("%w type in %.200q: %s", lake.ErrInvalid, text, p.problem)
	}
	return nil
}

func (p *parser) skip(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return found
}

func (p *parser) expect(token string) {
	if !p.skip(token) {
		p.fail("expected %q", token)
	}
}

func (p *parser) until(stops string) string {
	end := strings.IndexAny(p.rest, stops)
	if end < 0 {
		end = len(p.rest)
	}
	word := strings.TrimSpace(p.rest[:end])
	p.rest = p.rest[end:]
	return word
}

func (p *parser) parseType(depth int) *lake.Type {
	if depth > MaxDepth {
		p.fail("it is nested more than %d deep", MaxDepth)
		return nil
	}
	var nested *lake.Type
	switch word := strings.ToLower(p.until("<>(),")); word {
	case "decimal":
		return p.parseDecimal()
	case "array":
		p.expect("<")
		nested = column.ListOf(p.parseType(depth+1), false)
	case "map":
		p.expect("<")
		key := p.parseType(depth + 1)
		p.expect(",")
		nested = column.MapOf(key, p.parseType(depth+1), false)
	case "struct":
		p.expect("<")
		nested = &lake.Type{Kind: lake.TypeStruct, Fields: p.parseFields(depth + 1)}
	default:
		for _, s := range scalars {
			if s.name == word {
				return s.lakeType()
			}
		}
		p.fail("%.40q is not a type such as long, double, string, boolean, date, timestamp or decimal(9,2)", word)
	}
	p.expect(">")
	return nested
}

func (p *parser) parseDecimal() *lake.Type {
	p.expect("(")
	precision, err := strconv.Atoi(p.until(",)"))
	scale := 0
	if err == nil && p.skip(",") {
		scale, err = strconv.Atoi(p.until(")"))
	}
	if err != nil || precision < 1 || precision > column.MaxDecimal || scale < 0 || scale > precision {
		p.fail("a decimal has 1 to %d digits, some of them after the point, as in decimal(9,2)", column.MaxDecimal)
	}
	p.expect(")")
	return &lake.Type{Kind: lake.TypeDecimal, Precision: precision, Scale: scale}
}

func (p *parser) parseFields(depth int) (fields []lake.Field) {
	seen := map[string]bool{}
	for more := true; more; more = p.skip(",") {
		name := p.parseName()
		if seen[name] {
			p.fail("%.40q comes twice", name)
		}
		seen[name] = true
		p.expect(":")
		fields = append(fields, lake.Field{Name: name, Type: p.parseType(depth)})
	}
	return fields
}

var quotedName = lazy.Regexp("^\\s*`((?:[^`]|``)*)`")

func (p *parser) parseName() string {
	if match := quotedName().FindStringSubmatch(p.rest); match != nil {
		p.rest = p.rest[len(match[0]):]
		return strings.ReplaceAll(match[1], "``", "`")
	}
	name := p.until(":,")
	if name == "" {
		p.fail("expected NAME:TYPE")
	}
	return name
}
