package zorder

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/lake"
)

// Locate finds a field in a schema, as lake.Type.Resolve does, and returns its index
// among the fields at each level. It gives lake.ErrInvalid for one that has no order.
func Locate(schema *lake.Type, field string) ([]int, error) {
	path, err := schema.Resolve(field)
	if path.InMap {
		// No key of a map can be meant, but a column of that name may be.
		path, err = schema.Resolve(fieldname.Quote(fieldname.Unquote(field)))
	}
	switch {
	case err != nil:
		return nil, err
	case path.InMap:
		return nil, fmt.Errorf("%w: %q is inside a map, and cannot order rows", lake.ErrInvalid, field)
	case path.Type.Kind >= lake.TypeStruct:
		return nil, fmt.Errorf("%w: column %q is a struct, list, map or variant, which has no order", lake.ErrInvalid, field)
	}
	return path.Indexes, nil
}

// Plain returns fields without the quotes that they can do without. The schema may be nil.
func Plain(schema *lake.Type, fields []string) (plain []string) {
	for _, field := range fields {
		if schema == nil {
			plain = append(plain, fieldname.Spell(field))
			continue
		}
		bare := fieldname.Unquote(field)
		quotedPath, _ := Locate(schema, field)
		if barePath, _ := Locate(schema, bare); slices.Equal(quotedPath, barePath) {
			field = bare
		}
		plain = append(plain, field)
	}
	return plain
}

// leaf is one field of a batch.
type leaf struct {
	*column.Vector
	// nulls holds the null masks of the field and of the structs around it.
	nulls [][]bool
}

func findLeaves(batch *column.Vector, fields []string) ([]leaf, error) {
	leaves := make([]leaf, len(fields))
	for i, field := range fields {
		path, err := Locate(batch.Type, field)
		if err != nil {
			return nil, err
		}
		found := leaf{Vector: batch}
		for _, child := range path {
			if found.Vector = found.Children[child]; len(found.Nulls) > 0 {
				found.nulls = append(found.nulls, found.Nulls)
			}
		}
		leaves[i] = found
	}
	return leaves, nil
}

func (l *leaf) isNull(row int) bool {
	for _, nulls := range l.nulls {
		if nulls[row] {
			return true
		}
	}
	return l.Type.Kind == lake.TypeNull
}

// isWord reports whether the field's values fit in 64 bits.
func (l *leaf) isWord() bool { return len(l.Ints) > 0 || len(l.Floats) > 0 }

// word returns a number that compares as a row's value does.
func (l *leaf) word(row int) uint64 {
	switch l.Type.Kind {
	case lake.TypeFloat:
		return floatWord(l.Floats[row])
	case lake.TypeUint:
		return uint64(l.Ints[row])
	}
	return uint64(l.Ints[row]) ^ 1<<63
}

// floatWord puts NaN after every number, as Spark does.
func floatWord(value float64) uint64 {
	switch {
	case math.IsNaN(value):
		return math.MaxUint64
	case value < 0:
		return ^math.Float64bits(value)
	}
	return math.Float64bits(value) | 1<<63
}

// appendSlot appends the sortable form of one row's value.
func (l *leaf) appendSlot(sortable []byte, row int) []byte {
	switch {
	case l.isNull(row):
		return sortable
	case l.isWord():
		return binary.BigEndian.AppendUint64(append(sortable, tagWord), l.word(row))
	case l.Type.Kind == lake.TypeDecimal:
		digits := l.BytesAt(row)
		return append(append(sortable, tagText, digits[0]^0x80), digits[1:]...)
	}
	return append(append(sortable, tagText), l.BytesAt(row)...)
}

// rank stores the ranks of some rows in ranks, stride apart.
func (l *leaf) rank(s *scale, first, rows int, ranks []uint16, stride int) {
	var sortable []byte
	for i, isWord := 0, l.isWord(); i < rows; i++ {
		if isWord && !l.isNull(first+i) {
			ranks[i*stride] = s.rankWord(l.word(first + i))
		} else {
			sortable = l.appendSlot(sortable[:0], first+i)
			ranks[i*stride] = s.rank(sortable)
		}
	}
}
