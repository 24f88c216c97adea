package colwriter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/transform"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// DerivedProperty is the table property that lists the ordinary columns which stand
// for parts of a key, so that every write fills them.
const DerivedProperty = "lakefs.derived-columns"

type derivedJSON struct {
	Name      string         `json:"column"`
	Field     string         `json:"from"`
	Transform lake.Transform `json:"transform,omitempty"`
}

// Derived returns the parts that a table's ordinary columns stand for.
func Derived(properties map[string]string) (parts lake.Key, err error) {
	var listed []derivedJSON
	if text := properties[DerivedProperty]; text != "" {
		if err := json.Unmarshal([]byte(text), &listed); err != nil {
			return nil, fmt.Errorf("%w: the table's property %s is %.80q, which is no list of columns", lake.ErrUnsupported, DerivedProperty, text)
		}
	}
	for _, part := range listed {
		parts = append(parts, lake.KeyPart(part))
	}
	return parts, nil
}

// Requested returns a table's key as it was asked for, with the parts that its
// ordinary columns stand for.
func Requested(key lake.Key, properties map[string]string) lake.Key {
	derived, _ := Derived(properties) // a write reports the fault
	key = slices.Clone(key)
	for i, part := range key {
		if at := indexOfPart(derived, part.Name); at >= 0 && part.Transform == lake.Identity {
			key[i] = derived[at]
			if key[i].Transform == lake.Identity {
				key[i].Name = fieldname.Unquote(key[i].Field)
			}
		}
	}
	return key
}

func indexOfPart(key lake.Key, name string) int {
	return slices.IndexFunc(key, func(part lake.KeyPart) bool { return part.Name == name })
}

func indexOfField(schema *lake.Type, name string) int {
	return slices.IndexFunc(schema.Fields, func(field lake.Field) bool { return field.Name == name })
}

// FitKey puts a definition's key in a format's terms. For each part that the format
// cannot express it adds an ordinary column, unless there is one of that name.
func FitKey(format writing.Format, d writing.Definition) (writing.Definition, error) {
	derived, err := Derived(d.Properties)
	if err != nil {
		return d, err
	}
	fitted := lake.Key{}
	for _, part := range d.Key {
		path, err := sourceOf(d.Schema, part)
		if err != nil {
			return d, err
		}
		taken := part.Transform != lake.Identity && indexOfField(d.Schema, part.Name) >= 0
		if !taken && format.Expresses(part, path.Type) {
			fitted = append(fitted, part)
			continue
		}
		if part.Transform == lake.Identity {
			part.Name = strings.Join(path.Names, "_")
		}
		result, at := resultOf(part, path.Type), indexOfField(d.Schema, part.Name)
		switch known := indexOfPart(derived, part.Name); {
		case result == nil:
			return d, unsuited(part, path.Type)
		case known >= 0 && derived[known] == part && at >= 0:
		case known >= 0, at == path.Indexes[0], at >= 0 && !holds(d.Schema.Fields[at].Type, result, part):
			return d, fmt.Errorf("%w partition key %q: there is a column %q already; give the part another name", lake.ErrInvalid, lake.Key{part}, part.Name)
		case at < 0:
			d.Schema = WithFields(d.Schema, lake.Field{Name: part.Name, Type: result})
			fallthrough
		default:
			derived = append(derived, part)
		}
		fitted = append(fitted, lake.KeyPart{Name: part.Name, Field: fieldname.Spell(fieldname.Quote(part.Name))})
	}
	d.Key, d.Properties = fitted, withDerived(d.Properties, derived)
	return d, nil
}

func withDerived(properties map[string]string, derived lake.Key) map[string]string {
	if len(derived) == 0 {
		return properties
	}
	var listed []derivedJSON
	for _, part := range derived {
		listed = append(listed, derivedJSON(part))
	}
	text, _ := json.Marshal(listed) // strings alone
	all := map[string]string{DerivedProperty: string(text)}
	for name, value := range properties {
		if name != DerivedProperty {
			all[name] = value
		}
	}
	return all
}

// sourceOf finds the column that a part of a key reads.
func sourceOf(schema *lake.Type, part lake.KeyPart) (lake.ColumnPath, error) {
	path, err := schema.Resolve(part.Field)
	if err == nil && (path.InMap || path.Type.Kind >= lake.TypeStruct) {
		err = fmt.Errorf("%w partition key %q: %q is nested or inside a map; partition by a plain column", lake.ErrInvalid, lake.Key{part}, part.Field)
	}
	return path, err
}

func unsuited(part lake.KeyPart, source *lake.Type) error {
	return fmt.Errorf("%w partition key %q: the table cannot be partitioned so by a column of type %s", lake.ErrInvalid, lake.Key{part}, typed.Name(source))
}

func isPeriod(part lake.KeyPart) bool {
	return slices.Contains([]lake.Transform{lake.ByYear, lake.ByMonth, lake.ByDate, lake.ByHour}, part.Transform)
}

// resultOf returns the type of a part's ordinary column, or nil if it can have none.
func resultOf(part lake.KeyPart, source *lake.Type) *lake.Type {
	times := []lake.TypeKind{lake.TypeString, lake.TypeInt, lake.TypeUint, lake.TypeFloat, lake.TypeDecimal, lake.TypeDate, lake.TypeTimestamp}
	switch computed, known := transform.Parse(string(part.Transform)); {
	case part.Transform == lake.Identity:
		return source
	case !isPeriod(part) && known:
		return computed.Result(source)
	case !isPeriod(part) || !slices.Contains(times, source.Kind):
		return nil
	case part.Transform == lake.ByDate:
		return &lake.Type{Kind: lake.TypeDate}
	}
	return &lake.Type{Kind: lake.TypeString}
}

// holds reports whether a column can take a part's values, which are of some type.
func holds(column, result *lake.Type, part lake.KeyPart) bool {
	return column.Kind == result.Kind || isPeriod(part) && column.Kind == lake.TypeString || part.Transform == lake.ByYear && column.Kind == lake.TypeInt
}
