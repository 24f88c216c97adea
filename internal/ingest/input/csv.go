package input

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
)

// table is one CSV input. It is read twice: to survey its columns, and to
// convert its rows.
type table struct {
	dialect
	name     string
	spelling *spelling
	// firstLine is the first line that may start a row.
	firstLine int64
	columns   []column
	types     []*columnType
	// repeatedHeader is the first line that has the header again, as joined files do.
	repeatedHeader int64
	// linesBefore counts the input's lines before the text, if that is a piece of it.
	linesBefore int64
}

type column struct {
	name    string
	unnamed bool
}

// eachRow passes over blank records and repeats of the header, and sets the err of those that are bad.
func (t *table) eachRow(text io.Reader, use func(*record) error) error {
	reader := newRecordReader(t.name, text, t.dialect)
	reader.lines = t.linesBefore
	named := len(t.columns)
	for named > 0 && t.columns[named-1].unnamed {
		named--
	}
	for {
		record, err := reader.next()
		if err == io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
			return nil
		} else if err != nil {
			return err
		}
		filled := record.filled()
		switch {
		case record.line < t.firstLine || filled == 0:
			continue
		case !utf8.Valid(record.original):
			record.err = errNotUTF8
		case record.err != nil:
		case len(record.cells) < named || filled > len(t.columns):
			record.err = fmt.Errorf("%s, where the header has %d", units.Count(len(record.cells), "cell"), len(t.columns))
		case t.isHeader(record):
			t.repeatedHeader = cmp.Or(t.repeatedHeader, record.line)
			continue
		}
		record.cells = record.cells[:min(len(record.cells), len(t.columns))]
		for i := 0; t.spelling.nulls != nil && i < len(record.cells); i++ {
			if t.spelling.isNull(record.cells[i]) {
				record.cells[i] = nil
			}
		}
		if err := use(record); err != nil {
			return err
		}
	}
}

func (t *table) isHeader(record *record) bool {
	return len(t.columns) > 1 && slices.EqualFunc(record.cells, t.columns, func(cell []byte, c column) bool {
		name := bytes.TrimSpace(cell)
		return string(name) == c.name || c.unnamed && len(name) == 0
	})
}

func (t *table) survey(text io.Reader) error {
	return t.eachRow(text, func(record *record) error {
		for i := 0; record.err == nil && i < len(record.cells); i++ {
			t.types[i].add(record.cells[i], t, record.line)
		}
		return nil
	})
}

func (t *table) convert(text io.Reader, emit Emit) error {
	// keys is nil for a column that has neither a name nor a value, as is left by
	// a delimiter at the end of each line.
	keys, framing := make([][]byte, len(t.columns)), len("{}")
	for i, column := range t.columns {
		if !column.unnamed || t.types[i].numbers+t.types[i].texts > 0 {
			keys[i], _ = jsontext.AppendQuote(nil, t.types[i].name) // checked to be UTF-8
			keys[i] = append(keys[i], ':')
			framing += len(keys[i]) + len("null,")
		}
	}
	rows, hasNumbers := converter{name: t.name, emit: emit, untyped: true}, slices.ContainsFunc(t.types, (*columnType).isDeclaredNumber)
	err := t.eachRow(text, func(record *record) error {
		if record.err == nil && t.spelling.dates != nil {
			record.err = t.convertDates(record.cells)
		}
		if record.err == nil && hasNumbers {
			record.err = t.convertNumbers(record.cells)
		}
		appendJSON := func(to []byte) []byte { return t.appendObject(to, keys, record.cells) }
		return rows.add(record.line, record.original, framing+len(record.original), appendJSON, record.err)
	})
	if err != nil {
		return err
	}
	return rows.flush()
}

// convertDates rewrites the cells of date columns. One that fits no format makes
// its row bad, since that may show the format to be wrong for the others too.
func (t *table) convertDates(cells [][]byte) error {
	for i, cell := range cells {
		if cell = bytes.Trim(cell, " "); !t.types[i].isDate() {
			continue
		}
		if iso := t.spelling.date(cell); iso != "" {
			cell = []byte(iso)
		} else if len(cell) > 0 && !isoDate().Match(cell) {
			err := fmt.Errorf("%q is %.40q, which is no date in the format given", t.columns[i].name, cell)
			if slices.Contains(nullWords, string(cell)) {
				return remedy.NameNull.For(err, string(cell))
			}
			return err
		}
		cells[i] = cell
	}
	return nil
}

func (t *table) appendObject(json []byte, keys, cells [][]byte) []byte {
	json = append(json, '{')
	start := len(json)
	for i, key := range keys {
		if key == nil {
			continue
		}
		if len(json) > start {
			json = append(json, ',')
		}
		var cell []byte
		isText := t.types[i].declared != nil || t.types[i].isText()
		if i < len(cells) {
			if cell = cells[i]; !isText {
				cell = bytes.Trim(cell, " ")
			}
		}
		switch json = append(json, key...); {
		case len(cell) == 0:
			json = append(json, "null"...)
		case t.types[i].declared != nil:
			json = t.types[i].appendDeclared(json, cell)
		case isText:
			json, _ = jsontext.AppendQuote(json, cell) // checked to be UTF-8
		case t.spelling.decimalComma:
			json = append(json, withDecimalPoint(cell)...)
		default:
			json = append(json, cell...)
		}
	}
	return append(json, '}')
}
