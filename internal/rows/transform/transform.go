// Package transform derives partition and sort values from a column, as the
// Iceberg specification defines them. Null always gives null.
package transform

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/twmb/murmur3"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

// Kind is a transform without its argument.
type Kind uint8

// The kinds of transforms.
const (
	Identity Kind = iota
	Void
	Bucket
	Truncate
	Year
	Month
	Day
	Hour
)

// Transform is a function of one column. The zero value is the identity.
type Transform struct {
	Kind Kind
	// Width is the number of buckets, or what values are truncated to.
	Width int64
}

const (
	epochYear   = 1970
	microDigits = 6
)

var (
	kinds     = map[string]Kind{"identity": Identity, "void": Void, "year": Year, "month": Month, "day": Day, "hour": Hour}
	withWidth = lazy.Regexp(`^(bucket|truncate)\[(\d+)\]$`)

	intType  = &lake.Type{Kind: lake.TypeInt, Bits: 32}
	dateType = &lake.Type{Kind: lake.TypeDate}

	// sources has the types that each transform takes, where that is not any plain one.
	sources = map[Kind][]lake.TypeKind{
		Bucket:   {lake.TypeInt, lake.TypeDecimal, lake.TypeDate, lake.TypeTime, lake.TypeTimestamp, lake.TypeString, lake.TypeUUID, lake.TypeBinary},
		Truncate: {lake.TypeInt, lake.TypeDecimal, lake.TypeString, lake.TypeBinary},
		Year:     {lake.TypeDate, lake.TypeTimestamp},
		Month:    {lake.TypeDate, lake.TypeTimestamp},
		Day:      {lake.TypeDate, lake.TypeTimestamp},
		Hour:     {lake.TypeTimestamp},
	}
)

// Parse reads a name such as "day" or "bucket[16]".
func Parse(name string) (t Transform, known bool) {
	match := withWidth().FindStringSubmatch(name)
	if match == nil {
		t.Kind, known = kinds[name]
		return t, known
	}
	if t.Kind = Truncate; match[1] == "bucket" {
		t.Kind = Bucket
	}
	width, err := strconv.ParseInt(match[2], 10, 32)
	t.Width = width
	return t, err == nil && width > 0
}

// Result returns the type that the transform makes of a source's, or nil if it
// does not take that.
func (t Transform) Result(source *lake.Type) *lake.Type {
	taken, choosy := sources[t.Kind]
	switch {
	case source.Kind >= lake.TypeStruct, choosy && !slices.Contains(taken, source.Kind), t.Kind == Truncate && source.Length > 0:
		return nil
	case t.Kind == Identity, t.Kind == Void, t.Kind == Truncate:
		return source
	case t.Kind == Day:
		return dateType
	}
	return intType
}

// Append adds the transform of slot i to a vector of the Result type.
func (t Transform) Append(out, in *column.Vector, i int) {
	switch {
	case t.Kind == Void || in.IsNull(i):
		out.AppendNull()
	case t.Kind == Identity:
		out.AppendSlot(in, i)
	case t.Kind == Bucket:
		out.AppendInt(int64(hash(in, i)&math.MaxInt32) % t.Width)
	case t.Kind == Truncate:
		t.appendTruncated(out, in, i)
	default:
		out.AppendInt(t.period(in.Type, in.Ints[i]))
	}
}

func hash(in *column.Vector, i int) uint32 {
	switch {
	case in.Type.Kind == lake.TypeDecimal:
		return murmur3.Sum32(in.ShortestUnscaled(i))
	case column.LayoutOf(in.Type) == column.InBytes:
		return murmur3.Sum32(in.BytesAt(i))
	}
	value := in.Ints[i]
	if in.Type.Scale > microDigits {
		value, _ = column.FloorDiv(value, column.Pow10[in.Type.Scale-microDigits])
	}
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], uint64(value))
	return murmur3.Sum32(word[:])
}

func (t Transform) appendTruncated(out, in *column.Vector, i int) {
	switch {
	case column.LayoutOf(in.Type) == column.InInts:
		_, remainder := column.FloorDiv(in.Ints[i], t.Width)
		value := in.Ints[i] - remainder
		if in.Type.Bits == 32 {
			value = int64(int32(value)) // the least values wrap around, as in Java
		}
		out.AppendInt(value)
	case in.Type.Kind == lake.TypeDecimal:
		value := in.BigAt(i)
		if !out.AppendBig(value.Sub(value, new(big.Int).Mod(value, big.NewInt(t.Width)))) {
			out.AppendSlot(in, i) // only a value past its type's precision
		}
	default:
		out.AppendBytes(Prefix(in.Type, in.BytesAt(i), int(t.Width)))
	}
}

// Prefix returns the first code points of a string, or the first bytes of a binary value.
func Prefix(t *lake.Type, value []byte, length int) []byte {
	if t.Kind != lake.TypeString {
		return value[:min(len(value), length)]
	}
	end := 0
	for ; length > 0 && end < len(value); length-- {
		_, size := utf8.DecodeRune(value[end:])
		end += size
	}
	return value[:end]
}

// period counts whole years, months, days or hours from 1970, rounding down.
func (t Transform) period(source *lake.Type, value int64) int64 {
	seconds := value * column.SecondsPerDay
	if source.Kind == lake.TypeTimestamp {
		seconds, _ = column.FloorDiv(value, column.Pow10[source.Scale])
	}
	var count int64
	switch t.Kind {
	case Hour:
		count, _ = column.FloorDiv(seconds, 60*60)
	case Day:
		count, _ = column.FloorDiv(seconds, column.SecondsPerDay)
	default:
		year, month, _ := time.Unix(seconds, 0).UTC().Date()
		if count = int64(year - epochYear); t.Kind == Month {
			count = 12*count + int64(month-time.January)
		}
	}
	return int64(int32(count))
}
