package input

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
)

// paddedNumber matches what JSON would spell otherwise, such as +7, 007 and .5.
var paddedNumber = lazy.Regexp(`^(?:\+|(-))?0*(\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// declare gives the columns that a schema has their types. A header in another case
// names the one column that it can mean.
func (c *columnTypes) declare(schema *lake.Type) {
	if schema == nil {
		return
	}
	for _, field := range schema.Fields {
		if column := c.byName[field.Name]; column != nil {
			column.declared = field.Type
		}
	}
	folded := map[string][]lake.Field{}
	for _, field := range schema.Fields {
		folded[strings.ToLower(field.Name)] = append(folded[strings.ToLower(field.Name)], field)
	}
	for _, column := range c.inOrder {
		if fields := folded[strings.ToLower(column.name)]; column.declared == nil && len(fields) == 1 {
			column.name, column.declared = fields[0].Name, fields[0].Type
		}
	}
}

func (c *columnType) isDeclared(kinds ...lake.TypeKind) bool {
	for _, kind := range kinds {
		if c.declared != nil && c.declared.Kind == kind {
			return true
		}
	}
	return false
}

func (c *columnType) isDeclaredNumber() bool {
	return c.isDeclared(lake.TypeInt, lake.TypeUint, lake.TypeFloat, lake.TypeDecimal)
}

// convertNumbers gives the cells of numeric columns the spelling of JSON. Where
// semicolons separate the cells, one decimal comma in a column speaks for all of it.
func (t *table) convertNumbers(cells [][]byte) error {
	for i, cell := range cells {
		c := t.types[i]
		if !c.isDeclaredNumber() {
			continue
		}
		switch cell = bytes.Trim(cell, " "); {
		case len(cell) == 0:
		case t.spelling.decimalComma || t.delimiter == ';' && c.hasComma:
			if number := withDecimalPoint(cell); number != nil {
				cell = number
			} else if bytes.IndexByte(cell, '.') >= 0 {
				return fmt.Errorf("column %q: %.40q is no number with a decimal comma", c.name, cell)
			}
		case t.delimiter == ';' && c.maybeThousands.line != 0 && !c.hasFraction && bytes.IndexByte(cell, '.') >= 0:
			return remedy.DecimalComma.For(fmt.Errorf("column %q: the point in %.40q may mark thousands", c.name, cell))
		}
		cells[i] = unpadded(cell)
	}
	return nil
}

func unpadded(cell []byte) []byte {
	if len(cell) == 0 || IsNumber(cell) {
		return cell
	}
	match := paddedNumber().FindSubmatch(cell)
	if match == nil || !bytes.ContainsAny(cell[:len(cell)-len(match[4])], "0123456789") {
		return cell
	}
	if len(match[2]) == 0 {
		match[2] = []byte("0")
	}
	return bytes.Join(match[1:], nil)
}

// appendDeclared writes a cell as a string, which its column's type will read. The
// cell of a nested column is JSON itself.
func (c *columnType) appendDeclared(json, cell []byte) []byte {
	if c.declared.Kind != lake.TypeString {
		cell = bytes.Trim(cell, " ")
	}
	if len(cell) == 0 {
		return append(json, "null"...)
	}
	if c.declared.Kind >= lake.TypeStruct {
		if value := jsontext.Value(bytes.Clone(cell)); value.IsValid() && value.Compact() == nil {
			return append(json, value...)
		}
	}
	json, _ = jsontext.AppendQuote(json, cell) // checked to be UTF-8
	return json
}
