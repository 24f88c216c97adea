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

var (
	numberParts = lazy.Regexp(`^(([+-]?\d*)\.?(\d*)(e[+-]?\d+)?)(.*)$`)
	suffixes    = map[string]*lake.Type{"y": byteType, "s": shortType, "l": longType, "f": floatType, "d": doubleType}
)

// parseNumber gives a literal the narrowest of int, bigint and decimal, or double if it has an exponent.
func parseNumber(text string) node {
	parts := numberParts().FindStringSubmatch(strings.ToLower(text))
	digits, whole, fraction, exponent, suffix := parts[1], parts[2], parts[3], parts[4], parts[5]
	t := suffixes[suffix]
	switch integer, err := strconv.ParseInt(digits, 10, 64); {
	case t != nil:
	case exponent != "" && suffix == "":
		t = doubleType
	case exponent != "" || suffix != "" && suffix != "bd":
		refuse("the number %.40s", text)
	case err == nil && suffix == "" && integer == int64(int32(integer)):
		t = intType
	case err == nil && suffix == "":
		t = longType
	default:
		t = checkedDecimal(max(len(strings.TrimLeft(whole+fraction, "+-0")), len(fraction), 1), len(fraction))
	}
	return literal(t, cast(literal(stringType, value{text: digits}), t).eval(nil))
}

func checkedDecimal(precision, scale int) *lake.Type {
	if precision < 1 || precision > column.MaxDecimal || scale < 0 || scale > precision {
		refuse("the type decimal(%d,%d)", precision, scale)
	}
	return &lake.Type{Kind: lake.TypeDecimal, Precision: precision, Scale: scale}
}

var integerDigits = map[int]int{8: 3, 16: 5, 32: 10, 64: 20}

// decimalFor returns the decimal type that holds an integer type's values.
func decimalFor(t *lake.Type) *lake.Type {
	if t.Kind == lake.TypeInt {
		return checkedDecimal(integerDigits[t.Bits], 0)
	}
	return t
}

var powersOfTen = func() (powers [2*column.MaxDecimal + 1]*big.Int) {
	for i := range powers {
		powers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

func powerOfTen(n int) *big.Int { return powersOfTen[n] }

func ratOf(v value, t *lake.Type) *big.Rat {
	return new(big.Rat).SetFrac(v.unscaled, powerOfTen(t.Scale))
}

func rescaled(r *row, unscaled *big.Int, scale int, to *lake.Type) value {
	if scale > to.Scale {
		return rounded(r, new(big.Rat).SetFrac(unscaled, powerOfTen(scale)), to)
	}
	return fitDecimal(r, new(big.Int).Mul(unscaled, powerOfTen(to.Scale-scale)), to)
}

// rounded rounds halves away from zero.
func rounded(r *row, exact *big.Rat, to *lake.Type) value {
	unscaled, rest := new(big.Int).QuoRem(new(big.Int).Mul(exact.Num(), powerOfTen(to.Scale)), exact.Denom(), new(big.Int))
	if rest.Lsh(rest, 1).CmpAbs(exact.Denom()) >= 0 {
		unscaled.Add(unscaled, big.NewInt(int64(exact.Sign())))
	}
	return fitDecimal(r, unscaled, to)
}

func overflow(r *row, t *lake.Type) value {
	return r.fail("a result does not fit the type %s", column.TypeName(t))
}

func fitDecimal(r *row, unscaled *big.Int, t *lake.Type) value {
	if unscaled.CmpAbs(powerOfTen(t.Precision)) >= 0 {
		return overflow(r, t)
	}
	return value{unscaled: unscaled}
}

func fitInteger(r *row, whole int64, exact bool, t *lake.Type) value {
	if spare := 64 - t.Bits; !exact || whole<<spare>>spare != whole {
		return overflow(r, t)
	}
	return value{whole: whole}
}

func fitFloat(f float64, t *lake.Type) value {
	if t.Bits == 32 {
		f = float64(float32(f))
	}
	return value{real: f}
}

func numeric(n node) node {
	if !isNumber(n.typ) {
		refuse("arithmetic on a value of type %s", column.TypeName(n.typ))
	}
	return n
}

func negate(n node) node {
	t := numeric(n).typ
	return unary(t, n, func(r *row, v value) value {
		switch t.Kind {
		case lake.TypeFloat:
			return value{real: -v.real}
		case lake.TypeDecimal:
			return value{unscaled: new(big.Int).Neg(v.unscaled)}
		}
		return fitInteger(r, -v.whole, v.whole != math.MinInt64, t)
	})
}

func calculate(operator string, a, b node) node {
	if operator == "||" {
		return concat([]node{a, b})
	}
	switch t := wider(numeric(a).typ, numeric(b).typ); {
	case t.Kind == lake.TypeDecimal:
		return calculateDecimals(operator, asDecimal(a), asDecimal(b))
	case operator == "/":
		return calculateFloats(operator, cast(a, doubleType), cast(b, doubleType))
	case t.Kind == lake.TypeFloat:
		return calculateFloats(operator, cast(a, t), cast(b, t))
	default:
		return binary(t, a, b, func(r *row, x, y value) value { return calculateIntegers(r, operator, x.whole, y.whole, t) })
	}
}

const byZero = "it divides by zero"

func calculateIntegers(r *row, operator string, x, y int64, t *lake.Type) value {
	switch {
	case operator == "+":
		return fitInteger(r, x+y, (x+y > x) == (y > 0), t)
	case operator == "-":
		return fitInteger(r, x-y, (x-y < x) == (y > 0), t)
	case operator == "*":
		return fitInteger(r, x*y, x == 0 || x*y/x == y && (x != -1 || y != math.MinInt64), t)
	case y == 0:
		return r.fail(byZero)
	}
	return value{whole: x % y}
}

func calculateFloats(operator string, a, b node) node {
	return binary(a.typ, a, b, func(r *row, x, y value) value {
		switch {
		case operator == "+":
			return fitFloat(x.real+y.real, a.typ)
		case operator == "-":
			return fitFloat(x.real-y.real, a.typ)
		case operator == "*":
			return fitFloat(x.real*y.real, a.typ)
		case y.real == 0:
			return r.fail(byZero)
		case operator == "/":
			return fitFloat(x.real/y.real, a.typ)
		}
		return fitFloat(math.Mod(x.real, y.real), a.typ)
	})
}

// asDecimal gives a literal just the digits that it needs, which bears on a result's scale.
func asDecimal(n node) node {
	if n.literal && n.typ.Kind == lake.TypeInt && n.typ.Bits > 8 {
		return cast(n, checkedDecimal(len(strings.TrimPrefix(strconv.FormatInt(n.eval(nil).whole, 10), "-")), 0))
	}
	return cast(n, decimalFor(n.typ))
}

func calculateDecimals(operator string, a, b node) node {
	t := decimalResult(operator, a.typ, b.typ)
	return binary(t, a, b, func(r *row, u, v value) value {
		if operator == "*" {
			return rescaled(r, new(big.Int).Mul(u.unscaled, v.unscaled), a.typ.Scale+b.typ.Scale, t)
		}
		scale := max(a.typ.Scale, b.typ.Scale)
		x, y := new(big.Int).Mul(u.unscaled, powerOfTen(scale-a.typ.Scale)), new(big.Int).Mul(v.unscaled, powerOfTen(scale-b.typ.Scale))
		switch {
		case operator == "+":
			return rescaled(r, x.Add(x, y), scale, t)
		case operator == "-":
			return rescaled(r, x.Sub(x, y), scale, t)
		case y.Sign() == 0:
			return r.fail(byZero)
		case operator == "/":
			return rounded(r, new(big.Rat).SetFrac(x, y), t)
		}
		return rescaled(r, x.Rem(x, y), scale, t)
	})
}

// decimalResult follows Spark, which gives up fractional digits, down to six, to keep whole ones.
func decimalResult(operator string, a, b *lake.Type) *lake.Type {
	const leastScale = 6
	wholeA, wholeB := a.Precision-a.Scale, b.Precision-b.Scale
	whole, scale := max(wholeA, wholeB)+1, max(a.Scale, b.Scale)
	switch operator {
	case "*":
		whole, scale = wholeA+wholeB+1, a.Scale+b.Scale
	case "/":
		whole, scale = wholeA+b.Scale, max(leastScale, a.Scale+b.Precision+1)
	case "%":
		whole = min(wholeA, wholeB)
	}
	if whole+scale > column.MaxDecimal {
		return checkedDecimal(column.MaxDecimal, max(column.MaxDecimal-whole, min(scale, leastScale)))
	}
	return checkedDecimal(whole+scale, scale)
}

func abs(n node) node {
	negated, order := negate(n), orderOf(n.typ)
	return unary(n.typ, n, func(r *row, v value) value {
		if order(v, value{unscaled: new(big.Int)}) < 0 {
			return negated.eval(r)
		}
		v.real = math.Abs(v.real) // for -0
		return v
	})
}

// round takes decimals, and floats by way of their shortest digits.
func round(n node, places int) node {
	switch t := numeric(n).typ; {
	case places < 0 || places > column.MaxIntDecimal || t.Kind == lake.TypeFloat && t.Bits == 32:
		return refuse("round to %d places of a %s", places, column.TypeName(t))
	case t.Kind == lake.TypeInt:
		return n
	case t.Kind == lake.TypeDecimal:
		scale := min(t.Scale, places)
		return cast(n, checkedDecimal(min(t.Precision-t.Scale+1+scale, column.MaxDecimal), scale))
	}
	wide := checkedDecimal(column.MaxDecimal, places)
	there, back := toDecimal(doubleType, wide), toFloat(wide, doubleType)
	return unary(doubleType, n, func(r *row, v value) value {
		if math.IsNaN(v.real) || math.Abs(v.real) >= 1<<53 {
			return v
		}
		return back(r, there(r, v))
	})
}

// toWhole is floor for a direction of -1, and ceil for 1.
func toWhole(n node, direction int) node {
	t := numeric(n).typ
	if t.Kind == lake.TypeInt {
		return cast(n, longType)
	}
	if t.Kind == lake.TypeFloat {
		sign := float64(direction)
		return cast(unary(doubleType, n, func(_ *row, v value) value { return value{real: sign * math.Ceil(sign*v.real)} }), longType)
	}
	return unary(checkedDecimal(t.Precision-t.Scale+min(t.Scale, 1), 0), n, func(_ *row, v value) value {
		whole, rest := new(big.Int).QuoRem(v.unscaled, powerOfTen(t.Scale), new(big.Int))
		if rest.Sign() == direction {
			whole.Add(whole, big.NewInt(int64(direction)))
		}
		return value{unscaled: whole}
	})
}
