package sparksql

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

func isNumber(t *lake.Type) bool {
	return t.Kind == lake.TypeInt || t.Kind == lake.TypeFloat || t.Kind == lake.TypeDecimal
}

func isTime(t *lake.Type) bool { return t.Kind == lake.TypeDate || t.Kind == lake.TypeTimestamp }

func sameType(a, b *lake.Type) bool {
	return a.Kind == b.Kind && a.Bits == b.Bits && a.Precision == b.Precision && a.Scale == b.Scale && a.UTC == b.UTC
}

// unify casts nodes to the type in which Spark compares them. Text meets other types
// only as a literal, since the rules for columns have changed between releases.
func unify(nodes ...node) []node {
	common, hasText := nullType, false
	for _, n := range nodes {
		if n.literal && n.typ.Kind == lake.TypeString {
			hasText = true
		} else {
			common = wider(common, n.typ)
		}
	}
	if hasText && !isTime(common) {
		common = wider(common, stringType)
	}
	unified := make([]node, len(nodes))
	for i, n := range nodes {
		if unified[i] = n; !sameType(n.typ, common) {
			unified[i] = cast(n, common)
		}
	}
	return unified
}

func wider(a, b *lake.Type) *lake.Type {
	switch {
	case b.Kind == lake.TypeNull, sameType(a, b):
		return a
	case a.Kind == lake.TypeNull:
		return b
	case isTime(a) && isTime(b) && (a.UTC || b.UTC):
		return instantType
	case isTime(a) && isTime(b):
		return clockType
	case !isNumber(a) || !isNumber(b):
		refuse("values of the types %s and %s together", column.TypeName(a), column.TypeName(b))
	case a.Kind == lake.TypeFloat || b.Kind == lake.TypeFloat:
		return doubleType
	case a.Kind == lake.TypeInt && b.Kind == lake.TypeInt:
		return &lake.Type{Kind: lake.TypeInt, Bits: max(a.Bits, b.Bits)}
	}
	a, b = decimalFor(a), decimalFor(b)
	whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
	scale := min(max(a.Scale, b.Scale), column.MaxDecimal-whole)
	return checkedDecimal(whole+scale, scale)
}

// coerce makes an argument fit a function, by the casts that lose nothing.
func coerce(n node, to *lake.Type) node {
	widens := n.typ.Kind == to.Kind && n.typ.Bits <= to.Bits
	if !widens && n.typ.Kind != lake.TypeNull && (!isTime(to) || !isTime(n.typ) && n.typ.Kind != lake.TypeString) {
		refuse("a value of type %s in place of a %s", column.TypeName(n.typ), column.TypeName(to))
	}
	return cast(n, to)
}

func cast(n node, to *lake.Type) node {
	switch {
	case n.typ.Kind == lake.TypeNull:
		return node{typ: to, eval: n.eval}
	case sameType(n.typ, to) && to.Kind < lake.TypeStruct:
		return n
	}
	convert := conversion(n.typ, to)
	if convert == nil {
		refuse("a cast from %s to %s", column.TypeName(n.typ), column.TypeName(to))
	}
	converted := unary(to, n, convert)
	if !n.literal {
		return converted
	}
	var once row
	v := converted.eval(&once)
	if once.failure != nil {
		refuse("a constant that fails: %w", once.failure)
	}
	return node{typ: to, eval: func(*row) value { return v }}
}

type converter = func(*row, value) value

func conversion(from, to *lake.Type) converter {
	switch {
	case to.Kind == lake.TypeString:
		return toText(from)
	case from.Kind == lake.TypeString:
		return fromText(to)
	case isTime(from) && isTime(to):
		return convertTime(from, to)
	case from.Kind == lake.TypeInt && to.Kind == lake.TypeBool:
		return func(_ *row, v value) value { return truth(v.whole != 0) }
	case to.Kind == lake.TypeInt:
		return toInteger(from, to)
	case !isNumber(from):
		return nil
	case to.Kind == lake.TypeFloat:
		return toFloat(from, to)
	case to.Kind == lake.TypeDecimal:
		return toDecimal(from, to)
	}
	return nil
}

func toText(from *lake.Type) converter {
	spell := map[lake.TypeKind]func(value) string{
		lake.TypeBool:      func(v value) string { return strconv.FormatBool(v.whole != 0) },
		lake.TypeInt:       func(v value) string { return strconv.FormatInt(v.whole, 10) },
		lake.TypeDecimal:   func(v value) string { return ratOf(v, from).FloatString(from.Scale) },
		lake.TypeDate:      func(v value) string { return formatTime(timeOf(v, from), "2006-01-02") },
		lake.TypeTimestamp: func(v value) string { return formatTime(timeOf(v, from), "2006-01-02 15:04:05.999999") },
	}[from.Kind]
	if spell == nil {
		return nil
	}
	return func(_ *row, v value) value { return value{text: spell(v)} }
}

var plainNumber = lazy.Regexp(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// fromText takes the usual spellings. It fails on the odd ones that Spark also takes.
func fromText(to *lake.Type) converter {
	if !isNumber(to) && !isTime(to) {
		return nil
	}
	return func(r *row, v value) value {
		text := strings.Trim(v.text, " ")
		switch {
		case isTime(to):
			if parsed, ok := parseTime(text, to); ok {
				return parsed
			}
		case to.Kind == lake.TypeInt:
			if whole, err := strconv.ParseInt(text, 10, to.Bits); err == nil {
				return value{whole: whole}
			}
		case to.Kind == lake.TypeFloat && (plainNumber().MatchString(text) || text == "NaN" || strings.TrimLeft(text, "-") == "Infinity"):
			if parsed, err := strconv.ParseFloat(text, to.Bits); err == nil {
				return value{real: parsed}
			}
		case plainNumber().MatchString(text):
			exact, _ := new(big.Rat).SetString(text)
			return rounded(r, exact, to)
		}
		return r.fail("%.40q cannot be read as a %s", v.text, column.TypeName(to))
	}
}

// toInteger drops the fraction.
func toInteger(from, to *lake.Type) converter {
	switch from.Kind {
	case lake.TypeBool, lake.TypeInt:
		return func(r *row, v value) value { return fitInteger(r, v.whole, true, to) }
	case lake.TypeDecimal:
		return func(r *row, v value) value {
			whole := new(big.Int).Quo(v.unscaled, powerOfTen(from.Scale))
			return fitInteger(r, whole.Int64(), whole.IsInt64(), to)
		}
	case lake.TypeFloat:
		return func(r *row, v value) value {
			return fitInteger(r, int64(v.real), v.real >= math.MinInt64 && v.real < math.MaxInt64, to)
		}
	}
	return nil
}

func toFloat(from, to *lake.Type) converter {
	return func(_ *row, v value) value {
		switch {
		case from.Kind == lake.TypeDecimal:
			v.real, _ = strconv.ParseFloat(v.unscaled.String()+"e-"+strconv.Itoa(from.Scale), to.Bits) // 38 digits are in range
		case from.Kind == lake.TypeInt && to.Bits == 32:
			v.real = float64(float32(v.whole))
		case from.Kind == lake.TypeInt:
			v.real = float64(v.whole)
		}
		return fitFloat(v.real, to)
	}
}

func toDecimal(from, to *lake.Type) converter {
	switch from.Kind {
	case lake.TypeInt:
		return func(r *row, v value) value { return rescaled(r, big.NewInt(v.whole), 0, to) }
	case lake.TypeDecimal:
		return func(r *row, v value) value { return rescaled(r, v.unscaled, from.Scale, to) }
	}
	// Spark rounds the shortest digits of the double.
	return func(r *row, v value) value {
		if exact, finite := new(big.Rat).SetString(strconv.FormatFloat(v.real, 'e', -1, 64)); finite {
			return rounded(r, exact, to)
		}
		return null
	}
}
