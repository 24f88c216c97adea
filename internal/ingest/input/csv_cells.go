package input

import (
	"bytes"
	"slices"

	"github.com/lakefs/lakefs/internal/lazy"
)

var (
	// commaNumber matches 1234,5 and 1.234,5, also with spaces or apostrophes between thousands.
	commaNumber = lazy.Regexp(`^-?(\d+|[1-9]\d{0,2}([.'\p{Zs}]\d{3})+)(,\d+([eE][-+]?\d+)?)?$`)
	// nullWords are what other programs write for null.
	nullWords = []string{`\N`, "NULL", "null", "NA", "N/A", "n/a", "#N/A", "None", "NaN", "nan", "-"}
)

// spelling is how the cells of CSV write nulls, numbers and dates.
type spelling struct {
	nulls        []string
	decimalComma bool
	dates        []dateFormat
}

func (s *spelling) isNull(cell []byte) bool {
	return slices.ContainsFunc(s.nulls, func(null string) bool { return null == string(cell) || null == string(bytes.Trim(cell, " ")) })
}

// number returns a cell as a JSON number, or nil if it is none.
func (s *spelling) number(cell []byte) []byte {
	if s.decimalComma {
		return withDecimalPoint(cell)
	}
	if IsNumber(cell) {
		return cell
	}
	return nil
}

func withDecimalPoint(cell []byte) []byte {
	if bytes.IndexByte(cell, '.') < 0 && IsNumber(cell) {
		return cell
	}
	if !commaNumber().Match(cell) {
		return nil
	}
	number := bytes.Map(func(r rune) rune {
		switch {
		case r == ',':
			return '.'
		case r == '.' || r == '\'' || r == ' ' || r > 0x7f:
			return -1
		}
		return r
	}, cell)
	if !IsNumber(number) {
		return nil
	}
	return number
}

// date returns a cell in ISO 8601, or "" if no format fits it.
func (s *spelling) date(cell []byte) string {
	for _, format := range s.dates {
		if iso := format.toISO(string(cell)); iso != "" {
			return iso
		}
	}
	return ""
}
