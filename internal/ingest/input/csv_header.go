package input

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/remedy"
)

const (
	maxColumns = 100_000
	// sampleRecords is how many records are looked at to find the table's shape.
	sampleRecords = 100
	delimiters    = ",\t;|"
)

var (
	errTooWide = fmt.Errorf("more cells than the limit of %d", maxColumns)
	errNotUTF8 = remedy.NameEncoding.For(errors.New("the text is not UTF-8"))

	// Excel reads the delimiter from such a first line.
	delimiterLine = lazy.Regexp(`^"?sep=([[:ascii:]])"?[\r\n]`)
	// dataCell matches the numbers and dates that seldom name a column.
	dataCell = lazy.Regexp(`^[-+]?\d[-+\d.,:/TZ ]*$`)
	yearCell = lazy.Regexp(`^(19|20)\d\d$`)
)

// sample is the first records of a text that are not blank, in one dialect.
type sample struct {
	dialect
	records []sampled
	// width is the commonest number of cells, and agreeing counts its records.
	width, agreeing int
}

type sampled struct {
	line   int64
	cells  []string
	filled int
}

func takeSample(text *text, d dialect, fromLine int) sample {
	s := sample{dialect: d}
	widths := map[int]int{}
	reader := newRecordReader("", bytes.NewReader(text.head), d)
	for len(s.records) < sampleRecords {
		record, err := reader.next()
		if err != nil {
			break
		}
		if record.filled() == 0 || record.line < int64(fromLine) {
			continue
		}
		cells := make([]string, len(record.cells))
		for i, cell := range record.cells {
			cells[i] = string(cell)
		}
		s.records = append(s.records, sampled{record.line, cells, record.filled()})
		if record.err != nil || len(cells) == 1 {
			continue
		}
		if widths[len(cells)]++; widths[len(cells)] > s.agreeing {
			s.width, s.agreeing = len(cells), widths[len(cells)]
		}
	}
	return s
}

// bestSample returns the sample in whose dialect most records have one width,
// and a rival that does just as well, if there is one.
func bestSample(text *text, candidates string, fromLine int) (best sample, rival byte) {
	for i, delimiter := range []byte(candidates) {
		s := takeSample(text, dialect{delimiter: delimiter, padded: true}, fromLine)
		switch better := slices.Compare(s.score(), best.score()); {
		case i == 0 || better > 0:
			best, rival = s, 0
		case better == 0 && s.width > 1:
			rival = delimiter
		}
	}
	return best, rival
}

// score prefers a delimiter that the header holds, since cells may hold any.
func (s sample) score() []int {
	if s.agreeing == 0 {
		return nil
	}
	headerAgrees := 0
	if len(s.records[s.titles()].cells) == s.width {
		headerAgrees = 1
	}
	return []int{headerAgrees, s.agreeing, s.width}
}

// titles counts the records above the header: comments, and lines of one cell
// that stand over a table too wide for them to be its header.
func (s sample) titles() int {
	for i, record := range s.records {
		comment := strings.HasPrefix(record.cells[0], "#") && len(record.cells) != s.width
		if comment || record.filled == 1 {
			continue
		}
		setApart := i > 0 && (record.line > s.records[i-1].line+1 || strings.HasPrefix(s.records[i-1].cells[0], "#"))
		if len(record.cells) == s.width && s.agreeing > 1 && (s.width > 2 || setApart) {
			return i
		}
		break
	}
	return 0
}

// looksLikeTable is strict, so that damaged JSON is not taken for CSV.
func looksLikeTable(text *text) bool {
	best, _ := bestSample(text, delimiters, 0)
	head := bytes.TrimSpace(text.head)
	return best.agreeing > max(1, len(best.records)/2) && !bytes.HasPrefix(head, []byte("[")) &&
		!bytes.Contains(head, []byte("\n{"))
}

// findTable works out the dialect and the columns of a CSV text.
func (r *Reader) findTable(name string, format Format, text *text) (*table, error) {
	candidates, fromLine := delimiters, r.options.HeaderLine
	if format == TSV {
		candidates = "\t" + strings.ReplaceAll(delimiters, "\t", "")
	}
	if match := delimiterLine().FindSubmatch(text.head); match != nil {
		candidates, fromLine = string(match[1]), max(fromLine, 2)
	}
	if r.options.Delimiter != 0 {
		candidates = string([]byte{r.options.Delimiter})
	}
	s, rival := bestSample(text, candidates, fromLine)
	if rival != 0 && format != TSV {
		return nil, remedy.NameDelimiter.For(fmt.Errorf("the cells could be separated by %q or by %q", s.delimiter, rival))
	}
	t := &table{name: name, dialect: dialect{delimiter: s.delimiter}, firstLine: int64(fromLine), spelling: &r.spelling}
	if r.options.Columns != nil {
		return t, t.nameColumns(r.options.Columns)
	}
	titles := 0
	if r.options.HeaderLine == 0 {
		titles = s.titles()
	}
	if len(s.records) == 0 || len(s.records) == 1 && !text.whole && !bytes.ContainsAny(text.head, "\r\n") {
		return nil, errors.New("found no header line in the first 64KiB")
	}
	header := s.records[titles]
	if err := r.checkHeader(header, s); err != nil {
		return nil, &Error{name, header.line, err}
	}
	if titles > 0 {
		r.options.Warn(remedy.NameHeaderLine.For(fmt.Errorf("%s: took line %d for the header and skipped the lines above it", name, header.line)))
	}
	t.firstLine, t.padded = header.line+1, isPadded(text, s.delimiter, header)
	if err := t.nameColumns(header.cells); err != nil {
		return nil, &Error{name, header.line, err}
	}
	return t, nil
}

// checkHeader refuses a line that may well not be the header, unless the user
// said that it is: a wrong header would lose a row and misname every other.
func (r *Reader) checkHeader(header sampled, s sample) error {
	if r.options.HeaderLine != 0 {
		return nil
	}
	overflows := slices.ContainsFunc(s.records, func(record sampled) bool { return record.filled > len(header.cells) })
	if overflows && len(header.cells) < s.width && s.agreeing > max(1, len(s.records)/2) {
		return remedy.NameHeaderOrDelimiter.For(fmt.Errorf("the header would have %d cells, but most lines have %d", len(header.cells), s.width))
	}
	if i := slices.IndexFunc(header.cells, dataCell().MatchString); i >= 0 && !namesYears(header.cells) {
		return remedy.NameColumns.For(fmt.Errorf("%q looks like data, not the name of a column", header.cells[i]), header.line)
	}
	return nil
}

// namesYears reports a header whose only numbers are years, and several.
func namesYears(cells []string) bool {
	years := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !dataCell().MatchString(cell) })
	return len(years) > 1 && !slices.ContainsFunc(years, func(cell string) bool { return !yearCell().MatchString(cell) })
}

// isPadded reports whether the header has a space at every delimiter.
func isPadded(text *text, delimiter byte, header sampled) bool {
	records := takeSample(text, dialect{delimiter: delimiter}, int(header.line)).records
	if len(records) == 0 {
		return false
	}
	cells := records[0].cells
	for i := 1; i < len(cells); i++ {
		if !strings.HasSuffix(cells[i-1], " ") && !strings.HasPrefix(cells[i], " ") {
			return false
		}
	}
	return len(cells) > 1
}

// nameColumns calls a column that has no name by its number.
func (t *table) nameColumns(names []string) error {
	t.width = len(names)
	taken := map[string]bool{}
	for i, name := range names {
		c := column{name: strings.TrimSpace(name)}
		if c.unnamed = c.name == ""; c.unnamed {
			c.name = "column" + strconv.Itoa(i+1)
		}
		switch {
		case strings.ContainsRune(name, 0):
			return errNUL
		case !utf8.ValidString(name):
			return errNotUTF8
		case taken[c.name]:
			return fmt.Errorf("two columns are named %q, so one would hide the other; rename one", c.name)
		}
		taken[c.name], t.columns = true, append(t.columns, c)
	}
	return nil
}
