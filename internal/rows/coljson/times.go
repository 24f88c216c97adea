package coljson

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/column"
)

// appendDate writes a day since 1970 in the proleptic Gregorian calendar.
func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*column.SecondsPerDay, 0).UTC().Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		dst = appendUint(dst, uint64(year/10000))
	}
	c, y, m, d := digitPairs[year/100%100], digitPairs[year%100], digitPairs[month], digitPairs[day]
	return append(dst, c[0], c[1], y[0], y[1], '-', m[0], m[1], '-', d[0], d[1])
}

// appendClock writes the time of day. The fraction has scale digits, less any
// trailing zeros.
func appendClock(dst []byte, seconds, fraction uint32, scale int) []byte {
	h, m, s := digitPairs[seconds/3600%100], digitPairs[seconds/60%60], digitPairs[seconds%60]
	dst = append(dst, h[0], h[1], ':', m[0], m[1], ':', s[0], s[1])
	if fraction == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), uint64(fraction), scale)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// splitSeconds divides by constants, which costs far less than by a variable.
func splitSeconds(units int64, scale int) (seconds, fraction int64) {
	switch scale {
	case 3:
		return column.FloorDiv(units, 1e3)
	case 6:
		return column.FloorDiv(units, 1e6)
	default:
		return column.FloorDiv(units, column.Pow10[scale])
	}
}

var (
	datePattern      = lazy.Regexp(`^([+-]?\d{4,9})-(\d\d)-(\d\d)$`)
	timePattern      = lazy.Regexp(`^([01]\d|2[0-4]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$`)
	timestampPattern = lazy.Regexp(`^([+-]?[\d-]+)(?:[T ]([\d:.]+)(?:Z|([+-])(\d\d)(?::?(\d\d)(?::(\d\d))?)?)?)?$`)
)

// number reads digits that a pattern has matched. No digits are 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func clockSeconds(parts []string) int64 {
	return int64(number(parts[0])*3600 + number(parts[1])*60 + number(parts[2]))
}

func parseDate(text string) (days int64, err error) {
	parts := datePattern().FindStringSubmatch(text)
	if parts == nil {
		return 0, strconv.ErrSyntax
	}
	month := time.Month(number(parts[2]))
	date := time.Date(number(parts[1]), month, number(parts[3]), 0, 0, 0, 0, time.UTC)
	if date.Month() != month {
		return 0, strconv.ErrRange
	}
	return date.Unix() / column.SecondsPerDay, nil
}

// parseTime drops the digits that the scale has no room for.
func parseTime(text string, scale int) (units int64, err error) {
	parts := timePattern().FindStringSubmatch(text)
	if parts == nil {
		return 0, strconv.ErrSyntax
	}
	fraction := (parts[4] + strings.Repeat("0", scale))[:scale]
	return clockSeconds(parts[1:])*column.Pow10[scale] + int64(number(fraction)), nil
}

func parseTimestamp(text string, scale int) (units int64, err error) {
	parts := timestampPattern().FindStringSubmatch(text)
	if parts == nil {
		return 0, strconv.ErrSyntax
	}
	days, err := parseDate(parts[1])
	if err == nil && parts[2] != "" {
		units, err = parseTime(parts[2], scale)
	}
	if err != nil {
		return 0, err
	}
	offset := clockSeconds(parts[4:])
	if parts[3] == "-" {
		offset = -offset
	}
	total := big.NewInt(days*column.SecondsPerDay - offset)
	total.Mul(total, big.NewInt(column.Pow10[scale])).Add(total, big.NewInt(units))
	if !total.IsInt64() {
		return 0, strconv.ErrRange
	}
	return total.Int64(), nil
}
