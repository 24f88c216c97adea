package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

var (
	errOpenQuote  = errors.New("a quoted cell is never closed")
	errStrayQuote = errors.New(`a cell's opening quote would join this line to rows below it; quote the cell, and write the quote as ""`)
	errAfterQuote = errors.New(`text follows the closing quote of a cell; inside quotes, write a quote as ""`)
)

// dialect is how a CSV text separates its cells.
type dialect struct {
	delimiter byte
	// padded is set where spaces around cells are layout, not content.
	padded bool
	// width is the number of columns, or 0 while that is not known.
	width int
}

// recordReader reads CSV records. Package csv will not do: it has no limit on a
// record, cannot give back a bad one, takes no CR as a line ending, and allows a
// quote within a cell (12" pipe) only along with a quote that is never closed.
type recordReader struct {
	dialect
	name    string
	scanner *bufio.Scanner
	// lines counts the lines read so far.
	lines  int64
	record record
	// unquoted holds the content of the record's cells, which end at ends.
	unquoted []byte
	ends     []int
}

type record struct {
	line  int64
	cells [][]byte
	// original is the record's text, without its last line ending.
	original []byte
	err      error
}

func newRecordReader(name string, r io.Reader, d dialect) *recordReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, headBytes), longestLine)
	scanner.Split(splitAtAnyEnding())
	return &recordReader{dialect: d, name: name, scanner: scanner}
}

// splitAtAnyEnding splits lines at LF, CR LF, CR CR LF or CR.
func splitAtAnyEnding() bufio.SplitFunc {
	// searched keeps a long line that comes in pieces from being searched anew.
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := searched
		for end < len(data) && data[end] != '\n' && data[end] != '\r' {
			end++
		}
		rest := data[end:]
		if !atEOF && (len(rest) == 0 || string(rest) == "\r" || string(rest) == "\r\r") || len(data) == 0 {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		for _, ending := range []string{"\n", "\r\n", "\r\r\n", "\r"} {
			if bytes.HasPrefix(rest, []byte(ending)) {
				return end + len(ending), data[:end], nil
			}
		}
		return end, data, nil
	}
}

// next returns the next record, which lasts until the next call, or io.EOF.
func (r *recordReader) next() (*record, error) {
	record := &r.record
	record.line, record.cells, record.original, record.err = r.lines+1, record.cells[:0], record.original[:0], nil
	r.unquoted, r.ends = r.unquoted[:0], r.ends[:0]
	line, err := r.nextLine()
	for more := true; more && err == nil; {
		line, more, err = r.cell(line)
		r.ends = append(r.ends, len(r.unquoted))
		if len(r.ends) > maxColumns {
			err = &Error{r.name, record.line, errTooWide}
		}
	}
	if r.lines > record.line && r.isRowsOfTSV(record.original) {
		record.err = errStrayQuote
	}
	start := 0
	for _, end := range r.ends {
		record.cells, start = append(record.cells, r.unquoted[start:end]), end
	}
	return record, err
}

func (r *recordReader) nextLine() ([]byte, error) {
	more := r.scanner.Scan()
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong), len(r.record.original) > MaxRowBytes:
		return nil, &Error{r.name, r.record.line, errTooLong}
	case err != nil && (more || len(r.record.original) > 0):
		return nil, midRow{err, r.record.line}
	case err != nil:
		return nil, err
	case !more:
		return nil, io.EOF
	}
	r.lines++
	r.record.original = append(r.record.original, r.scanner.Bytes()...)
	return bytes.TrimPrefix(r.scanner.Bytes(), []byte(byteOrderMark)), nil
}

// cell reads one cell, and returns what follows its delimiter, if it has one.
func (r *recordReader) cell(line []byte) (rest []byte, more bool, err error) {
	if r.padded {
		line = bytes.TrimLeft(line, " ")
	}
	quoted := len(line) > 0 && line[0] == '"' && !r.startsWithQuotation(line)
	if quoted {
		if line, err = r.quoted(line[1:]); err != nil {
			return nil, false, err
		}
	}
	content := line
	if end := bytes.IndexByte(line, r.delimiter); end >= 0 {
		content, rest, more = line[:end], line[end+1:], true
	}
	if r.padded || quoted {
		content = bytes.TrimRight(content, " ")
	}
	if quoted && len(content) > 0 {
		r.record.err = errAfterQuote
	}
	r.unquoted = append(r.unquoted, content...)
	return rest, more, nil
}

// startsWithQuotation reports a cell of TSV such as `"Heroes" live`, or `"Heroes`
// amid a whole row. Most writers of TSV never quote a cell, and the others would
// not write that.
func (r *recordReader) startsWithQuotation(line []byte) bool {
	if r.delimiter != '\t' {
		return false
	}
	cell, _, more := bytes.Cut(line[1:], []byte("\t"))
	_, after, closed := bytes.Cut(bytes.ReplaceAll(cell, []byte(`""`), nil), []byte(`"`))
	if !closed {
		return more && r.isRowsOfTSV(r.record.original)
	}
	return len(bytes.TrimRight(after, " ")) > 0
}

// isRowsOfTSV reports whether each line of text has just the tabs of a whole row.
func (r *recordReader) isRowsOfTSV(text []byte) bool {
	if r.delimiter != '\t' || r.width < 2 {
		return false
	}
	for line := range bytes.Lines(text) {
		if bytes.Count(line, []byte("\t")) != r.width-1 {
			return false
		}
	}
	return true
}

// quoted reads up to the closing quote, and returns the rest of that line.
func (r *recordReader) quoted(line []byte) (rest []byte, err error) {
	for {
		content, rest, found := bytes.Cut(line, []byte(`"`))
		r.unquoted = append(r.unquoted, content...)
		switch {
		case !found:
			r.unquoted, r.record.original = append(r.unquoted, '\n'), append(r.record.original, '\n')
			if line, err = r.nextLine(); err == io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
				return nil, &Error{r.name, r.record.line, errOpenQuote}
			} else if err != nil {
				return nil, err
			}
		case len(rest) > 0 && rest[0] == '"':
			r.unquoted, line = append(r.unquoted, '"'), rest[1:]
		default:
			return rest, nil
		}
	}
}

// filled counts the cells up to the last that holds more than space.
func (r *record) filled() int {
	for i, cell := range slices.Backward(r.cells) {
		if len(bytes.TrimSpace(cell)) > 0 {
			return i + 1
		}
	}
	return 0
}
