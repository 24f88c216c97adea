package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// pieceBytes of lines are few enough that a batch's blocks end up nearly full.
const pieceBytes = blockBytes / 16

// Piece is some whole rows of an input that has not ended, still as its text.
type Piece struct {
	origin    *streamOrigin
	text      []byte
	firstLine int64
	rows      int64
	// marks has each row's place. It is nil for JSON Lines, where the text tells.
	marks []mark
}

// streamOrigin is one input of a stream.
type streamOrigin struct {
	name string
	// table is nil unless the input is CSV.
	table *table
}

type mark struct {
	line  int64
	start int
}

// midRow is a failure to read the rest of the row that starts on a line.
type midRow struct {
	error
	line int64
}

func (m midRow) Unwrap() error { return m.error }

// Size counts the piece's bytes.
func (p *Piece) Size() int { return len(p.text) }

// Stream passes on a source's rows as they come, in pieces that last for the call.
// If reading fails, the whole rows before that have been passed on.
func (r *Reader) Stream(source Source, use func(*Piece) error) error {
	file, err := source.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.stream(&streamOrigin{name: source.Name}, file, use); err != nil {
		if cut, ok := errors.AsType[midRow](err); ok && errors.Is(err, context.Canceled) {
			r.options.Warn(fmt.Errorf("%s: left out all from line %d on, since that row had not ended when reading stopped", source.Name, cut.line))
		}
		return named(source.Name, err)
	}
	return nil
}

func (r *Reader) stream(origin *streamOrigin, file io.Reader, use func(*Piece) error) error {
	text := peekUntil(file, showsEncoding)
	if text.startsWith(parquetMagic) || r.options.Format == Parquet {
		return errors.New("a Parquet file can be read only once it has ended, so it cannot be part of a stream")
	}
	text, err := decode(text, r.charset)
	if err != nil {
		return err
	}
	if text = peekUntil(text, r.showsFormat); text.isBlank() {
		_, err = io.Copy(io.Discard, text)
		return err
	}
	if errors.Is(text.failure, context.Canceled) && r.options.Format == Detect && !r.showsFormat(text.head) && !bytes.HasPrefix(trim(text.head), []byte("{")) {
		return midRow{text.failure, 1} // perhaps a header
	}
	if end := bytes.LastIndexByte(text.head, '\n'); end >= 0 && !text.whole {
		text.head = text.head[:end+1]
	}
	switch format := r.detect(origin.name, text); format {
	case CSV, TSV:
		if origin.table, err = r.findTable(origin.name, format, text); err != nil {
			return err
		}
		return streamCSV(origin, text, use)
	case JSON:
		return readJSONEagerly(origin.name, text, true, func(block *Block) error {
			defer block.Release()
			return use(pieceOf(origin, block))
		})
	}
	lines := &LineWriter{piece: Piece{origin: origin, firstLine: 1}, use: use}
	if _, err := io.CopyBuffer(lines, struct{ io.Reader }{text}, make([]byte, 4*pieceBytes)); err != nil {
		return lines.cutShort(err)
	}
	return lines.Close()
}

func pieceOf(origin *streamOrigin, block *Block) *Piece {
	piece, start := &Piece{origin: origin, text: block.data, firstLine: block.firstLine, rows: int64(len(block.origins))}, 0
	for _, from := range block.origins {
		piece.marks = append(piece.marks, mark{from.line, start})
		start += bytes.IndexByte(block.data[start:], '\n') + 1
	}
	return piece
}

// showsEncoding reports whether an input's first bytes would hold any mark of its compression or character set.
func showsEncoding(head []byte) bool {
	const longestMark = 10
	return len(head) >= longestMark || len(head) > 1 && head[len(head)-1] == '\n'
}

// showsFormat reports whether a text's start holds a row, or else enough to tell what is amiss.
func (r *Reader) showsFormat(head []byte) bool {
	wanted := 1 + max(r.options.HeaderLine, 1)
	switch start := bytes.TrimLeft(head, jsonSpace); {
	case r.options.Format == JSONLines || r.options.Format == JSON:
		return true
	case r.options.Columns != nil:
		wanted = 1
	case objectStart().Match(start) && start[0] == '[':
		return bytes.IndexByte(start, '}') >= 0
	case len(start) > 0 && start[0] == '{':
		if value, err := newDecoder(bytes.NewReader(start)).ReadValue(); err == nil {
			return len(value) < len(start) && (start[len(value)] == '{' || bytes.IndexByte(start[len(value):], '\n') >= 0)
		}
		wanted = 3
	}
	for line := range bytes.Lines(head) {
		if line[len(line)-1] == '\n' && (r.options.HeaderLine > 0 || len(trim(line)) > 0) {
			wanted--
		}
	}
	return wanted <= 0
}

// streamCSV keeps each record as it was, and on the line that it had. Its cells get
// their types when its batch is known.
func streamCSV(origin *streamOrigin, text io.Reader, use func(*Piece) error) error {
	piece, nextLine := Piece{origin: origin}, int64(0)
	flush := func() (err error) {
		if piece.rows > 0 {
			err = use(&piece)
		}
		piece.text, piece.marks, piece.rows = piece.text[:0], piece.marks[:0], 0
		return err
	}
	err := origin.table.eachRow(&eagerReader{Reader: text, flush: flush}, func(record *record) error {
		if piece.rows > 0 && record.line != nextLine {
			if err := flush(); err != nil {
				return err
			}
		}
		if piece.rows++; piece.rows == 1 {
			piece.firstLine = record.line
		}
		piece.marks = append(piece.marks, mark{record.line, len(piece.text)})
		piece.text, nextLine = append(append(piece.text, record.original...), '\n'), record.line+1+countLines(record.original)
		return nil
	})
	return cmp.Or(flush(), err)
}

// eagerReader has the rows so far passed on before each read, which may wait.
type eagerReader struct {
	io.Reader
	flush func() error
	// failure waits until the bytes that came with it have been used.
	failure error
}

func (r *eagerReader) Read(buffer []byte) (n int, err error) {
	if err := cmp.Or(r.flush(), r.failure); err != nil {
		return 0, err
	}
	if n, r.failure = r.Reader.Read(buffer); n > 0 {
		return n, nil
	}
	return 0, r.failure
}

// LineWriter passes on each line of JSON Lines as soon as it is whole.
type LineWriter struct {
	piece   Piece
	use     func(*Piece) error
	partial []byte
}

// NewLineWriter returns a LineWriter whose pieces last for the call of use.
func NewLineWriter(name string, use func(*Piece) error) *LineWriter {
	return &LineWriter{piece: Piece{origin: &streamOrigin{name: name}, firstLine: 1}, use: use}
}

func (w *LineWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		end := bytes.IndexByte(rest, '\n') + 1
		if len(w.partial)+cmp.Or(end, len(rest)) > longestLine {
			return len(data) - len(rest), &Error{w.piece.origin.name, w.piece.firstLine, errTooLong}
		}
		if end == 0 {
			w.partial = append(w.partial, rest...)
			break
		}
		if len(w.partial) == 0 {
			end = max(end, bytes.LastIndexByte(rest[:min(len(rest), pieceBytes)], '\n')+1)
		}
		lines := rest[:end]
		if len(w.partial) > 0 {
			lines, w.partial = append(w.partial, lines...), nil
		}
		if err := w.pass(lines); err != nil {
			return len(data) - len(rest), err
		}
		rest = rest[end:]
	}
	return len(data), nil
}

// Close takes a last line that has no newline.
func (w *LineWriter) Close() error {
	_, err := w.Write([]byte{'\n'})
	return err
}

// cutShort takes a last line that lacks only its newline, if reading was stopped.
func (w *LineWriter) cutShort(failure error) error {
	rest := trim(w.partial)
	switch {
	case len(rest) == 0 || !errors.Is(failure, context.Canceled):
		return failure
	case rest[0] == '{' && jsontext.Value(rest).IsValid(jsontext.AllowDuplicateNames(true)):
		return cmp.Or(w.Close(), failure)
	}
	return midRow{failure, w.piece.firstLine}
}

func (w *LineWriter) pass(text []byte) (err error) {
	var lines int64
	w.piece.text, w.piece.rows = text, 0
	for line := range bytes.Lines(text) {
		if lines++; isRow(line) {
			w.piece.rows++
		}
	}
	if w.piece.rows > 0 {
		err = w.use(&w.piece)
	}
	w.piece.text, w.piece.firstLine = nil, w.piece.firstLine+lines
	return err
}

func isRow(line []byte) bool { return line[0] == '{' || len(trim(line)) > 0 }
