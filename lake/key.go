package lake

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
)

// maxFolderBytes is the longest name that Linux file systems take.
const maxFolderBytes = 255

// Key is a partition key: one part for each level of folders.
type Key []KeyPart

// KeyPart says where one level's value comes from.
type KeyPart struct {
	// Name is the folder's name before "=". Without a transform it is Field,
	// less any quotes.
	Name string
	// Field is a dotted path into the row, or in double quotes one name that has a dot.
	Field     string
	Transform Transform
}

// Transform derives a partition value from a field. Other engines' tables may
// name transforms that lakefs shows but does not compute.
type Transform string

// The transforms that every table takes. One with a schema also takes "bucket[N]"
// and "truncate[N]".
const (
	Identity Transform = ""
	ByYear   Transform = "year"
	ByMonth  Transform = "month"
	ByDate   Transform = "date"
	ByHour   Transform = "hour"
)

var transformLayouts = map[Transform]string{ByYear: "2006", ByMonth: "2006-01", ByDate: "2006-01-02", ByHour: "2006-01-02T15"}

// A name in a key is in double quotes, or free of the key's own punctuation. A
// plain field may hold parentheses, as "Cost ($)" does.
const keyName = `\s*("(?:[^"]|"")+"|[^",=\s](?:[^",=]*[^",=\s])?)\s*`

var (
	derivedPart = lazy.Regexp(`^` + keyName + `=\s*(\w+)\s*\(` + keyName + `\)\s*(,|$)`)
	// sizedPart matches b=bucket(16,id), and b=bucket[16](id) as String spells it.
	sizedPart   = lazy.Regexp(`^(?:` + keyName + `=)?\s*(?i:(bucket|truncate))\s*(?:\(\s*(\d+)\s*,|\[(\d+)\]\()` + keyName + `\)\s*(,|$)`)
	plainPart   = lazy.Regexp(`^` + keyName + `(,|$)`)
	unnamedPart = lazy.Regexp(`^(?i:date|month|hour)\(.*\)$`)
)

// ParseKey reads a comma-separated list of fields and of parts such as
// "day=date(ts)". A name that holds a comma, "=" or a quote goes in double
// quotes. The empty text is the key of an unpartitioned table.
func ParseKey(text string) (Key, error) {
	key := Key{}
	for rest, more := text, strings.TrimSpace(text) != ""; more; {
		part, length, err := parseKeyPart(rest)
		if err == nil && slices.ContainsFunc(key, func(other KeyPart) bool { return other.Name == part.Name }) {
			err = fmt.Errorf("%q comes twice", part.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("%w partition key %q: %w", ErrInvalid, text, err)
		}
		key, rest, more = append(key, part), rest[length:], rest[length-1] == ','
	}
	return key, nil
}

// parseKeyPart reads the first part of text, and its comma if it has one.
func parseKeyPart(text string) (part KeyPart, length int, err error) {
	if match := sizedPart().FindStringSubmatch(text); match != nil && (match[1] != "" || match[3] != "") {
		kind := strings.ToLower(match[2])
		size, err := strconv.ParseInt(match[3]+match[4], 10, 32)
		if err != nil || size == 0 {
			return part, 0, fmt.Errorf("%s takes a number from 1 to %d", kind, math.MaxInt32)
		} else if match[1] == "" {
			return part, 0, fmt.Errorf("give the folders a name, as in name=%s(%d,%s)", kind, size, match[5])
		}
		return KeyPart{unquoteName(match[1]), fieldname.Spell(match[5]), Transform(fmt.Sprintf("%s[%d]", kind, size))}, len(match[0]), nil
	}
	if match := derivedPart().FindStringSubmatch(text); match != nil {
		part = KeyPart{Name: unquoteName(match[1]), Field: fieldname.Spell(match[3]), Transform: Transform(strings.ToLower(match[2]))}
		if transformLayouts[part.Transform] == "" {
			err = fmt.Errorf("there is no transform %q; use year, month, date, hour, bucket(N,field) or truncate(N,field)", match[2])
		}
		return part, len(match[0]), err
	}
	match := plainPart().FindStringSubmatch(text)
	switch {
	case match == nil:
		return part, 0, fmt.Errorf("expected a field or a part such as day=date(ts) at %q", text)
	case unnamedPart().MatchString(match[1]):
		return part, 0, fmt.Errorf("give the folders a name, as in name=%s", match[1])
	}
	return KeyPart{Name: unquoteName(match[1]), Field: fieldname.Spell(match[1])}, len(match[0]), nil
}

func unquoteName(name string) string {
	if name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
}

func quoteName(name string) string {
	if strings.ContainsAny(name, `",=`) || name != strings.TrimSpace(name) || unnamedPart().MatchString(name) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}

// String spells the key as ParseKey reads it.
func (k Key) String() string {
	parts := make([]string, len(k))
	for i, part := range k {
		field := quoteName(part.Field)
		if text := fieldname.Unquote(part.Field); text != part.Field && strings.Contains(text, ".") {
			field = part.Field
		}
		switch {
		case part.Transform != Identity:
			parts[i] = quoteName(part.Name) + "=" + string(part.Transform) + "(" + field + ")"
		case field == part.Field && fieldname.Unquote(field) == part.Name:
			parts[i] = field
		default:
			parts[i] = quoteName(part.Name)
		}
	}
	return strings.Join(parts, ",")
}

// Fields returns the field that each part reads.
func (k Key) Fields() []string {
	fields := make([]string, len(k))
	for i, part := range k {
		fields[i] = part.Field
	}
	return fields
}

// Partition returns the partition of a row, given its values of Fields. An error
// says why the row cannot be stored under this key.
func (k Key) Partition(values []Value) (Partition, error) {
	partition := make(Partition, len(k))
	for i, part := range k {
		value, err := part.Value(values[i])
		if err != nil {
			return nil, err
		}
		if length := len(hive.Segment(part.Name, value.Text)); length > maxFolderBytes {
			return nil, fmt.Errorf("%q is %.40q..., which makes a folder name of %d bytes; the limit is %d, so partition by a shorter field",
				part.Field, value.Text, length, maxFolderBytes)
		}
		partition[i] = PartitionValue{Name: part.Name, Value: value}
	}
	return partition, nil
}

// Value returns the partition value for a value of the part's Field. Under a
// date transform, null and the empty string give null.
func (p KeyPart) Value(field Value) (Value, error) {
	if field.Kind == Nested {
		return Value{}, fmt.Errorf("%q is an object or an array, which cannot name a folder; partition by a plain value", p.Field)
	}
	if p.Transform == Identity {
		return field, nil
	}
	layout, known := transformLayouts[p.Transform]
	if !known {
		return Value{}, fmt.Errorf("%w: the partition transform %q", ErrUnsupported, p.Transform)
	}
	if field.Text == "" {
		return Value{}, nil
	}
	moment, ok := timeOf(field.Text)
	if p.Transform == ByYear && len(field.Text) == len(layout) {
		moment, ok = parseTime(field.Text + "-01-01")
	}
	if !ok && p.Transform == ByMonth && len(field.Text) <= len(layout) {
		moment, ok = parseTime(field.Text + "-01")
	}
	if !ok {
		return Value{}, remedy.NameDateFormat.For(fmt.Errorf(
			"%q is %.40q, which %s() cannot read; it takes year-first dates such as 2026-01-03T12:00:00Z, and epoch seconds or milliseconds",
			p.Field, field.Text, p.Transform))
	}
	return Value{Text, formatHour(moment)[:len(layout)]}, nil
}
