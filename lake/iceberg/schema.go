package iceberg

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

const (
	// maxJSONDepth leaves room for types nested a hundred deep.
	maxJSONDepth = 320
	// unmappedName is the stored name of a field that the name mapping leaves out,
	// so that no column of a file without ids is taken for it.
	unmappedName = "\x00"
)

// typeJSON is a type in the metadata: a name, or an object for a nested type.
type typeJSON struct {
	Name     string      `json:"type"`
	SchemaID int         `json:"schema-id"`
	Fields   []fieldJSON `json:"fields"`

	ElementID       int       `json:"element-id"`
	Element         *typeJSON `json:"element"`
	ElementRequired bool      `json:"element-required"`
	KeyID           int       `json:"key-id"`
	Key             *typeJSON `json:"key"`
	ValueID         int       `json:"value-id"`
	Value           *typeJSON `json:"value"`
	ValueRequired   bool      `json:"value-required"`
}

type fieldJSON struct {
	ID       int        `json:"id"`
	Name     string     `json:"name"`
	Required bool       `json:"required"`
	Type     *typeJSON  `json:"type"`
	Default  lake.Value `json:"initial-default"`
	// WriteDefault is for new rows, and Default for old files.
	WriteDefault lake.Value `json:"write-default"`
}

// UnmarshalJSONFrom reads either spelling, and lists the parts of a list or a
// map among the Fields.
func (t *typeJSON) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &t.Name)
	}
	if decoder.StackDepth() > maxJSONDepth {
		return errors.New("types are nested too deeply")
	}
	type object typeJSON
	if err := json.UnmarshalDecode(decoder, (*object)(t)); err != nil {
		return err
	}
	switch t.Name {
	case "list":
		t.Fields = []fieldJSON{{ID: t.ElementID, Name: "element", Required: t.ElementRequired, Type: t.Element}}
	case "map":
		t.Fields = []fieldJSON{
			{ID: t.KeyID, Name: "key", Required: true, Type: t.Key},
			{ID: t.ValueID, Name: "value", Required: t.ValueRequired, Type: t.Value},
		}
	}
	if slices.ContainsFunc(t.Fields, func(f fieldJSON) bool { return f.Type == nil }) {
		return errors.New("a field has no type")
	}
	return nil
}

var namedTypes = map[string]lake.Type{
	"unknown":        {Kind: lake.TypeNull},
	"boolean":        {Kind: lake.TypeBool},
	"int":            {Kind: lake.TypeInt, Bits: 32},
	"long":           {Kind: lake.TypeInt, Bits: 64},
	"float":          {Kind: lake.TypeFloat, Bits: 32},
	"double":         {Kind: lake.TypeFloat, Bits: 64},
	"date":           {Kind: lake.TypeDate},
	"time":           {Kind: lake.TypeTime, Scale: 6},
	"timestamp":      {Kind: lake.TypeTimestamp, Scale: 6},
	"timestamptz":    {Kind: lake.TypeTimestamp, Scale: 6, UTC: true},
	"timestamp_ns":   {Kind: lake.TypeTimestamp, Scale: 9},
	"timestamptz_ns": {Kind: lake.TypeTimestamp, Scale: 9, UTC: true},
	"string":         {Kind: lake.TypeString},
	"uuid":           {Kind: lake.TypeUUID},
	"binary":         {Kind: lake.TypeBinary},
	"variant":        {Kind: lake.TypeVariant},
	"struct":         {Kind: lake.TypeStruct},
	"list":           {Kind: lake.TypeList},
	"map":            {Kind: lake.TypeMap},
}

var (
	decimalType = lazy.Regexp(`^decimal\(\s*(\d{1,2})\s*,\s*(\d{1,2})\s*\)$`)
	fixedType   = lazy.Regexp(`^fixed\[\s*(\d{1,7})\s*\]$`)
	spatialType = lazy.Regexp(`^(geometry|geography)\b`)
)

func parseTypeName(name string) (t lake.Type, ok bool) {
	name = strings.ToLower(name)
	if t, ok = namedTypes[name]; ok {
		return t, true
	}
	if match := decimalType().FindStringSubmatch(name); match != nil {
		t.Kind = lake.TypeDecimal
		t.Precision, _ = strconv.Atoi(match[1])
		t.Scale, _ = strconv.Atoi(match[2])
		return t, t.Precision > 0 && max(t.Precision, t.Scale) <= column.MaxDecimal
	}
	t.Kind = lake.TypeBinary
	if match := fixedType().FindStringSubmatch(name); match != nil {
		t.Length, _ = strconv.Atoi(match[1])
		return t, true
	}
	return t, spatialType().MatchString(name) // stored as well-known binary
}

// mappedField is an entry of the name mapping.
type mappedField struct {
	ID     *int          `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields"`
}

// converter turns the metadata's types into the model's.
type converter struct {
	source string
	// storedNames is the name mapping by field id, or nil if there is none.
	storedNames map[int][]string
	// forWriting gives fields their write defaults.
	forWriting bool
}

func newConverter(m *metadata) (converter, error) {
	c := converter{source: m.source.Name}
	if text := m.Properties[nameMappingKey].Text; text != "" {
		var fields []mappedField
		if err := json.Unmarshal([]byte(text), &fields); err != nil {
			return c, damage.In(c.source, "%s: %.200s", nameMappingKey, err.Error())
		}
		c.storedNames = map[int][]string{}
		c.addMapping(fields)
	}
	return c, nil
}

func (c converter) addMapping(fields []mappedField) {
	for _, field := range fields {
		if field.ID != nil {
			c.storedNames[*field.ID] = field.Names
		}
		c.addMapping(field.Fields)
	}
}

func (c converter) field(f fieldJSON) (field lake.Field, err error) {
	t, ok := parseTypeName(f.Type.Name)
	if !ok || (t.Kind == lake.TypeList || t.Kind == lake.TypeMap) && len(f.Type.Fields) == 0 {
		return field, fmt.Errorf("%w: the Iceberg type %q of column %q in %s", lake.ErrUnsupported, f.Type.Name, f.Name, c.source)
	}
	field = lake.Field{Name: f.Name, Type: &t, Required: f.Required, ID: f.ID, StoredNames: c.storedNames[f.ID]}
	if c.storedNames != nil && len(field.StoredNames) == 0 {
		field.StoredNames = []string{unmappedName}
	}
	if t.Kind >= lake.TypeStruct && t.Kind != lake.TypeVariant {
		t.Fields = make([]lake.Field, len(f.Type.Fields))
	}
	for i := range t.Fields {
		if t.Fields[i], err = c.field(f.Type.Fields[i]); err != nil {
			return field, err
		}
	}
	if c.forWriting {
		f.Default = f.WriteDefault
	}
	if f.Default.Kind == lake.Null {
		return field, nil
	}
	if field.Default, err = respell(&t, f.Default); err == nil {
		field.Default, err = coljson.Normalize(&t, field.Default)
	}
	if err != nil {
		return field, damage.In(c.source, "the default of column %q: %v", f.Name, err)
	}
	return field, nil
}

// respell turns Iceberg's JSON for a value into one that coljson accepts. Iceberg
// has binary in hexadecimal, structs by field id, and maps as two lists.
func respell(t *lake.Type, value lake.Value) (lake.Value, error) {
	var parts any
	var err error
	switch {
	case value.Kind == lake.Null:
		return value, nil
	case t.Kind == lake.TypeBinary:
		data, err := hex.DecodeString(value.Text)
		return lake.Value{Kind: lake.Text, Text: base64.StdEncoding.EncodeToString(data)}, err
	case t.Kind == lake.TypeStruct:
		parts, err = respellStruct(t, value.Text)
	case t.Kind == lake.TypeList:
		parts, err = respellList(t.Fields[0].Type, value.Text)
	case t.Kind == lake.TypeMap:
		parts, err = respellMap(t, value.Text)
	default:
		return value, nil
	}
	if err != nil {
		return value, err
	}
	text, err := json.Marshal(parts)
	return lake.Value{Kind: lake.Nested, Text: string(text)}, err
}

func respellStruct(t *lake.Type, text string) (map[string]lake.Value, error) {
	var byID map[int]lake.Value
	err := json.Unmarshal([]byte(text), &byID)
	byName := map[string]lake.Value{}
	for _, field := range t.Fields {
		if member, given := byID[field.ID]; given && err == nil {
			byName[field.Name], err = respell(field.Type, member)
		}
	}
	return byName, err
}

func respellList(element *lake.Type, text string) ([]lake.Value, error) {
	var values []lake.Value
	err := json.Unmarshal([]byte(text), &values)
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = respell(element, values[i])
	}
	return values, err
}

func respellMap(t *lake.Type, text string) (entries []map[string]lake.Value, err error) {
	var lists map[string]lake.Value
	if err := json.Unmarshal([]byte(text), &lists); err != nil {
		return nil, err
	}
	keys, keysErr := respellList(t.Fields[0].Type, lists["keys"].Text)
	values, valuesErr := respellList(t.Fields[1].Type, lists["values"].Text)
	if len(keys) != len(values) {
		return nil, errors.New("a map has more keys than values, or fewer")
	}
	for i := range keys {
		entries = append(entries, map[string]lake.Value{"key": keys[i], "value": values[i]})
	}
	return entries, errors.Join(keysErr, valuesErr)
}
