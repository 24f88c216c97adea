package input

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/rows/jsonrow"
)

const jsonSpace = " \t\r\n"

// newDecoder leaves it to the receiver of a row to refuse its bad UTF-8, since
// a decoder cannot go on after an error.
func newDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// isJSONLines tells JSON Lines, bad first line or not, from an array and from
// objects that are spread over lines or share them.
func isJSONLines(text *text) bool {
	head := bytes.TrimLeft(text.head, jsonSpace)
	firstLine, rest, _ := bytes.Cut(head, []byte("\n"))
	firstLine, rest = bytes.TrimRight(firstLine, jsonSpace), bytes.TrimLeft(rest, jsonSpace)
	startsWith := func(data []byte, c byte) bool { return len(data) > 0 && data[0] == c }
	decoder := newDecoder(bytes.NewReader(head))
	value, err := decoder.ReadValue()
	switch {
	case startsWith(head, '['):
		leftOpen := len(value) > len(firstLine) || len(firstLine) == 1 || bytes.HasSuffix(firstLine, []byte(","))
		return !leftOpen && startsWith(rest, '{')
	case !startsWith(head, '{'):
		return true
	case err == nil:
		return len(value) <= len(firstLine) && !startsWith(bytes.TrimLeft(firstLine[len(value):], jsonSpace), '{')
	}
	goesOn := errors.Is(err, io.ErrUnexpectedEOF) && !text.whole && len(rest) > 0
	return !goesOn && (len(firstLine) > 1 || startsWith(rest, '{'))
}

// readJSON reads objects, and arrays of objects, however they are laid out.
func readJSON(name string, r io.Reader, emit Emit) error {
	return readJSONEagerly(name, r, false, emit)
}

// readJSONEagerly can pass on each row without waiting for a block to fill.
func readJSONEagerly(name string, r io.Reader, eager bool, emit Emit) error {
	rows := converter{name: name, emit: emit}
	if eager {
		r = &eagerReader{Reader: r, flush: rows.flush}
	}
	source := &meteredReader{r: r}
	decoder := newDecoder(source)
	for {
		source.rowStart = decoder.InputOffset()
		value, err := nextValue(decoder)
		if err == io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
			return rows.flush()
		}
		line := 1 + source.newlines - countLines(decoder.UnreadBuffer()) - countLines(value)
		if err != nil {
			return errors.Join(rows.flush(), locateJSONError(name, line, decoder, err))
		}
		if err := rows.add(line, nil, len(value), func(to []byte) []byte { return appendCompact(to, value) }, nil); err != nil {
			return err
		}
	}
}

// appendCompact drops the space between the tokens of valid JSON. Value.Compact
// would check it again, and copy it twice.
func appendCompact(to, json []byte) []byte {
	start, inString := 0, false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case c <= ' ' && !inString:
			to, start = append(to, json[start:i]...), i+1
		}
	}
	return append(to, json[start:]...)
}

// nextValue passes the brackets of arrays at the top level.
func nextValue(decoder *jsontext.Decoder) (jsontext.Value, error) {
	for {
		if kind := decoder.PeekKind(); kind != ']' && (kind != '[' || decoder.StackDepth() > 0) {
			return decoder.ReadValue()
		}
		if _, err := decoder.ReadToken(); err != nil {
			return nil, err
		}
	}
}

// locateJSONError takes the line at which the decoder's unread bytes start.
func locateJSONError(name string, line int64, decoder *jsontext.Decoder, err error) error {
	unread := decoder.UnreadBuffer()
	start := bytes.TrimLeft(unread, jsonSpace+",")
	var syntax *jsontext.SyntacticError
	switch rowLine := line + countLines(unread[:len(unread)-len(start)]); {
	case errors.Is(err, errTooLong):
		return &Error{name, rowLine, errTooLong}
	case errors.As(err, &syntax):
	case len(start) > 0:
		return midRow{err, rowLine}
	default:
		return err
	}
	before := unread[:min(max(syntax.ByteOffset-decoder.InputOffset(), 0), int64(len(unread)))]
	if errors.Is(err, io.ErrUnexpectedEOF) {
		before = bytes.TrimRight(before, jsonSpace)
	}
	if syntax.Err.Error() == "exceeded max depth" { // package jsontext does not export it
		err = jsonrow.ErrTooDeep
	}
	return &Error{name, line + countLines(before), jsonrow.Explain(err)}
}

func countLines(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }

// meteredReader counts lines for a decoder, and ends a row that is too long.
type meteredReader struct {
	r                        io.Reader
	read, rowStart, newlines int64
}

func (m *meteredReader) Read(buffer []byte) (int, error) {
	rowBytes := m.read - m.rowStart
	if rowBytes > MaxRowBytes {
		return 0, errTooLong
	}
	// The decoder's unread bytes are searched at every row, so keep them few.
	maxRead := int(min(max(rowBytes/8, 8<<10), blockBytes))
	n, err := m.r.Read(buffer[:min(len(buffer), maxRead)])
	m.read, m.newlines = m.read+int64(n), m.newlines+countLines(buffer[:n])
	return n, err
}
