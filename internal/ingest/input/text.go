package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/units"
)

const (
	// headBytes is how much of an input is looked at to tell its form.
	headBytes     = 64 * units.KiB
	maxZstdWindow = 128 * units.MiB
)

// text is a stream whose start can be looked at before it is read.
type text struct {
	io.Reader
	head []byte
	// whole is set when head is all there is.
	whole bool
	// live is set if the rest may be slow to come, so that head is no longer than it has to be.
	live bool
	// failure is what ended a live text within its head.
	failure error
}

func peek(r io.Reader) (*text, error) {
	head, err := io.ReadAll(io.LimitReader(r, headBytes))
	if len(head) < headBytes {
		return &text{Reader: bytes.NewReader(head), head: head, whole: true}, err
	}
	return &text{Reader: io.MultiReader(bytes.NewReader(head), r), head: head}, err
}

func (t *text) startsWith(prefix string) bool { return bytes.HasPrefix(t.head, []byte(prefix)) }

// openText returns an input as UTF-8 without a byte order mark.
func openText(r io.Reader, charset encoding.Encoding) (*text, error) {
	t, err := peek(r)
	if err != nil {
		return nil, err
	}
	return decode(t, charset)
}

func decode(t *text, charset encoding.Encoding) (*text, error) {
	t, err := decompress(t)
	if err != nil {
		return nil, err
	}
	for magic, kind := range notText {
		if t.startsWith(magic) {
			return nil, kind
		}
	}
	if charset = charsetOf(t, charset); charset != nil {
		if t, err = t.peekAt(transform.NewReader(t, strictDecoder{charset.NewDecoder(), charset})); err != nil {
			return nil, err
		}
	}
	if t.startsWith(byteOrderMark) {
		t.head = t.head[len(byteOrderMark):]
		_, err = io.CopyN(io.Discard, t, int64(len(byteOrderMark)))
	}
	if bytes.IndexByte(t.head[:min(2, len(t.head))], 0) >= 0 {
		return nil, errNUL
	}
	return t, err
}

const errNUL notTextError = "the first line has a NUL byte, so the input is damaged or is not text; remove the byte, as with tr -d '\\0'"

type notTextError string

func (e notTextError) Error() string { return string(e) }

// notText names, by their first bytes, the files that get mistaken for inputs.
var notText = map[string]notTextError{
	parquetMagic:       "this is a Parquet file, which is read only as an input of a write, and uncompressed",
	"PK\x03\x04":       "this is a zip archive or an Excel workbook; unpack it, or save it as CSV",
	"\xd0\xcf\x11\xe0": "this is an Excel workbook; save it as CSV",
	"\xfd7zXZ\x00":     "this file is compressed with xz; pipe it through xzcat",
	"\xff\xfe\x00\x00": "this file is in UTF-32; convert it with iconv",
}

var bzip2Magic = lazy.Regexp(`^BZh[1-9]1AY&SY`)

func decompress(t *text) (*text, error) {
	var r io.Reader
	var err error
	switch {
	case t.startsWith("\x1f\x8b") && t.live:
		r = &gzipMembers{source: bufio.NewReader(t)}
	case t.startsWith("\x1f\x8b"):
		r, err = gzip.NewReader(t)
	case t.startsWith("\x28\xb5\x2f\xfd"), t.startsWith("\x50\x2a\x4d\x18"): // pzstd starts with a skippable frame
		// With a concurrency of one the decoder holds nothing that must be closed.
		r, err = zstd.NewReader(t, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	case bzip2Magic().Match(t.head):
		r = bzip2.NewReader(t)
	default:
		return t, nil
	}
	if err != nil {
		return nil, explainDecompression(err)
	}
	return t.peekAt(decompressor{r})
}

// decompressor keeps a stream that is cut short from passing for the end of the
// text, or for a fault in its last row.
type decompressor struct{ io.Reader }

func (d decompressor) Read(buffer []byte) (int, error) {
	n, err := d.Reader.Read(buffer)
	if err != nil && err != io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
		err = explainDecompression(err)
	}
	return n, err
}

func explainDecompression(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("cannot decompress: the file is cut short")
	}
	return fmt.Errorf("cannot decompress: %w", err)
}
