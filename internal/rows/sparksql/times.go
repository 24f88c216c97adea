package sparksql

import (
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

const (
	microsPerDay = column.SecondsPerDay * 1e6
	// maxDay is the last date that is a timestamp too.
	maxDay = (1<<63 - 1) / int64(microsPerDay)
)

func timeOf(v value, t *lake.Type) time.Time {
	if t.Kind == lake.TypeDate {
		return time.Unix(v.whole*column.SecondsPerDay, 0).UTC()
	}
	return time.UnixMicro(v.whole).UTC()
}

func valueOf(moment time.Time, t *lake.Type) value {
	if t.Kind == lake.TypeDate {
		days, _ := column.FloorDiv(moment.Unix(), column.SecondsPerDay)
		return value{whole: days}
	}
	return value{whole: moment.UnixMicro()}
}

func convertTime(from, to *lake.Type) converter {
	return func(r *row, v value) value {
		switch {
		case from.Kind == to.Kind:
		case to.Kind == lake.TypeDate:
			v.whole, _ = column.FloorDiv(v.whole, microsPerDay)
		case v.whole > maxDay || v.whole < -maxDay:
			return overflow(r, to)
		default:
			v.whole *= microsPerDay
		}
		return v
	}
}

// formatTime marks a year of more than four digits, as Java does.
func formatTime(moment time.Time, layout string) string {
	if moment.Year() > 9999 && strings.HasPrefix(layout, "2006") {
		return "+" + moment.Format(layout)
	}
	return moment.Format(layout)
}

var timeLayouts = []string{"2006-1-2", "2006-1-2 15:04:05", "2006-1-2 15:04:05Z07:00", "2006-1-2 15:04", "2006-1", "2006"}

// parseTime heeds a zone only for an instant.
func parseTime(text string, to *lake.Type) (value, bool) {
	for _, layout := range timeLayouts {
		if moment, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil && !strings.Contains(text, ",") {
			if _, offset := moment.Zone(); !to.UTC {
				moment = moment.Add(time.Duration(offset) * time.Second)
			}
			return valueOf(moment, to), true
		}
	}
	return null, false
}

var timeFields = map[string]func(time.Time) int{
	"year": time.Time.Year, "day": time.Time.Day, "dayofyear": time.Time.YearDay,
	"hour": time.Time.Hour, "minute": time.Time.Minute, "second": time.Time.Second,
	"month":     func(t time.Time) int { return int(t.Month()) },
	"quarter":   func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"dayofweek": func(t time.Time) int { return int(t.Weekday()) + 1 },
	"week":      func(t time.Time) int { _, week := t.ISOWeek(); return week },
}

func asTime(n node) node {
	if isTime(n.typ) {
		return n
	}
	return coerce(n, instantType)
}

func timeField(name string, n node) node {
	field, n := timeFields[name], asTime(n)
	return unary(intType, n, func(_ *row, v value) value { return value{whole: int64(field(timeOf(v, n.typ)))} })
}

func extract(name string, n node) node {
	// The second is a decimal here.
	if name = strings.ToLower(name); timeFields[name] == nil || name == "second" {
		refuse("extracting %.40q", name)
	}
	return timeField(name, n)
}

var (
	formatParts   = lazy.Regexp(`(?s)'[^']+'|y+|M+|d+|H+|m+|s+|.`)
	formatLayouts = map[string]string{"yyyy": "2006", "MM": "01", "dd": "02", "HH": "15", "mm": "04", "ss": "05"}
)

func dateFormat(n node, pattern string) node {
	parts := formatParts().FindAllString(pattern, -1)
	for i, part := range parts {
		if formatLayouts[part] == "" && !strings.Contains("-/:. _", part) && (len(part) < 3 || part[0] != '\'' || i > 0 && parts[i-1][0] == '\'') {
			refuse("%q in a date format", part)
		}
	}
	return unary(stringType, coerce(n, instantType), func(r *row, v value) value {
		moment := timeOf(v, instantType)
		if moment.Year() < 1 || moment.Year() > 9999 {
			return r.fail("the year %d cannot be formatted", moment.Year())
		}
		var text []byte
		for _, part := range parts {
			if layout := formatLayouts[part]; layout != "" {
				text = moment.AppendFormat(text, layout)
			} else {
				text = append(text, strings.Trim(part, "'")...)
			}
		}
		return value{text: string(text)}
	})
}

// The units that times are truncated to, in months or in clock time. Go counts time from a Monday.
var (
	monthsIn    = map[string]int{"year": 12, "yyyy": 12, "yy": 12, "quarter": 3, "month": 1, "mm": 1, "mon": 1}
	durationsOf = map[string]time.Duration{
		"week": 7 * 24 * time.Hour, "day": 24 * time.Hour, "dd": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
	}
)

func truncateTime(n node, unit string, t *lake.Type) node {
	unit = strings.ToLower(unit)
	months, duration := monthsIn[unit], durationsOf[unit]
	if months == 0 && (duration == 0 || t == dateType && unit != "week") {
		refuse("truncating to %.40q", unit)
	}
	return unary(t, coerce(n, t), func(_ *row, v value) value {
		moment := timeOf(v, t)
		if months == 0 {
			return valueOf(moment.Truncate(duration), t)
		}
		return valueOf(time.Date(moment.Year(), moment.Month()-(moment.Month()-1)%time.Month(months), 1, 0, 0, 0, 0, time.UTC), t)
	})
}

// addDays adds or subtracts two counts of days.
func addDays(t *lake.Type, date, days node, sign int64) node {
	return binary(t, coerce(date, dateType), days, func(r *row, x, y value) value {
		return value{whole: fitInteger(r, x.whole+sign*y.whole, true, intType).whole}
	})
}
