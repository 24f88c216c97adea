// Package input reads rows as people have them (JSON Lines, JSON arrays,
// pretty-printed objects, CSV and TSV; compressed or not; in UTF-8 or UTF-16;
// and Parquet) and passes them on as blocks of JSON Lines.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
)

// Format is the form of an input's text.
type Format string

// The formats. Detect goes by each input's name and first bytes.
const (
	Detect    Format = ""
	JSONLines Format = "jsonl"
	JSON      Format = "json"
	CSV       Format = "csv"
	TSV       Format = "tsv"
	// Parquet is told by its first bytes, whatever the format.
	Parquet Format = "parquet"
)

// Source is one input.
type Source struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// Options settles what would otherwise be detected.
type Options struct {
	Format Format
	// Encoding names the character set of inputs without a byte order mark.
	Encoding string
	// Delimiter separates the cells of CSV.
	Delimiter byte
	// HeaderLine is the line of CSV that names the columns, counted from 1.
	HeaderLine int
	// Columns names the columns of CSV that has no header.
	Columns []string
	// Nulls are the cells of CSV that stand for null, besides the empty one.
	Nulls []string
	// DecimalComma reads 1.234,5 in CSV as a number.
	DecimalComma bool
	// DateFormats, in strftime's terms, describe the dates that become ISO 8601.
	DateFormats []string
	// Warn is told of lines that are skipped and of columns that stay text.
	Warn func(error)
	// Schema, if set, is that of the table that the rows go to. CSV is then read by
	// its columns' types, and Parquet comes as columns.
	Schema *lake.Type
	// OnlySchema, if set, is given the schema of each Parquet input in place of its rows.
	OnlySchema func(*lake.Type)
}

// Reader reads the inputs of one write.
type Reader struct {
	options  Options
	charset  encoding.Encoding
	spelling spelling
}

// NewReader checks the options.
func NewReader(options Options) (*Reader, error) {
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	r := &Reader{options: options, spelling: spelling{nulls: options.Nulls, decimalComma: options.DecimalComma}}
	switch options.Format {
	case Detect, JSONLines, JSON, CSV, TSV, Parquet:
	default:
		return nil, fmt.Errorf("%w format %q; use jsonl, json, csv, tsv or parquet", lake.ErrInvalid, options.Format)
	}
	if strings.ContainsRune("\"\r\n", rune(options.Delimiter)) {
		return nil, fmt.Errorf("%w delimiter %q", lake.ErrInvalid, options.Delimiter)
	}
	if options.HeaderLine < 0 || options.HeaderLine > 0 && options.Columns != nil {
		return nil, fmt.Errorf("%w: give either the header's line, counted from 1, or the names of the columns", lake.ErrInvalid)
	}
	for _, text := range options.DateFormats {
		format, err := newDateFormat(text)
		if err != nil {
			return nil, err
		}
		r.spelling.dates = append(r.spelling.dates, format)
	}
	var err error
	r.charset, err = namedCharset(options.Encoding)
	return r, err
}

// Read passes on the rows of the sources, in order.
//
// A CSV column's type depends on all of its cells, in every source. So from the
// first CSV on, the sources are held in a temporary file until all are read.
func (r *Reader) Read(sources []Source, emit Emit) error {
	var held holding
	defer held.close()
	for _, source := range sources {
		if err := r.readSource(source, &held, emit); err != nil {
			return named(source.Name, err)
		}
	}
	held.types.declare(r.options.Schema)
	held.types.warn(&r.spelling, r.options.Warn)
	for _, input := range held.inputs {
		if err := input.read(emit); err != nil {
			return named(input.name, err)
		}
	}
	return nil
}

func (r *Reader) readSource(source Source, held *holding, emit Emit) error {
	file, err := source.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := peek(file)
	switch {
	case err != nil:
		return err
	case text.startsWith(parquetMagic):
		return r.readParquet(source.Name, file, text, held, emit)
	case r.options.Format == Parquet:
		return errors.New("this is not a Parquet file")
	}
	if text, err = decode(text, r.charset); err != nil || text.isBlank() {
		return err
	}
	return r.read(source.Name, text, held, emit)
}

func (t *text) isBlank() bool { return t.whole && len(bytes.TrimSpace(t.head)) == 0 }

// ReadJSON passes on the rows of a source that holds JSON in any layout.
func ReadJSON(source Source, emit Emit) error {
	err := source.withText(nil, func(text *text) error { return jsonReader(source.Name, jsonLayout(text))(text, emit) })
	if err != nil {
		return named(source.Name, err)
	}
	return nil
}

// StartsWithObject reports whether a source's text starts as a JSON object does.
func StartsWithObject(source Source) (found bool, err error) {
	err = source.withText(nil, func(text *text) error {
		found = objectStart().Match(text.head)
		return nil
	})
	if err != nil && !errors.As(err, new(notTextError)) {
		return false, named(source.Name, err)
	}
	return found, nil
}

var objectStart = lazy.Regexp(`^\s*(\[\s*)?\{\s*["}]`)

func named(name string, err error) error {
	var pathError *fs.PathError
	if errors.As(err, new(*Error)) || errors.As(err, &pathError) && pathError.Path == name {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// withText calls use with the source's text, unless that is blank.
func (s Source) withText(charset encoding.Encoding, use func(*text) error) error {
	file, err := s.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := openText(file, charset)
	if err != nil || text.isBlank() {
		return err
	}
	return use(text)
}

func (r *Reader) read(name string, text *text, held *holding, emit Emit) error {
	switch format := r.detect(name, text); {
	case format == CSV || format == TSV:
		table, err := r.findTable(name, format, text)
		if err != nil {
			return err
		}
		if err = held.addTable(table, text); table.repeatedHeader > 0 {
			r.options.Warn(fmt.Errorf("%s: skipped line %d and any others that repeat the header", name, table.repeatedHeader))
		}
		return err
	case len(held.inputs) > 0:
		return held.add(name, text, nil, jsonReader(name, format))
	default:
		return jsonReader(name, format)(text, emit)
	}
}

func jsonReader(name string, format Format) func(io.Reader, Emit) error {
	return func(text io.Reader, emit Emit) error {
		if format == JSON {
			return readJSON(name, text, emit)
		}
		return Lines(name, func(w io.Writer) error {
			_, err := io.Copy(w, text)
			return err
		}, emit)
	}
}

func (r *Reader) detect(name string, text *text) Format {
	if r.options.Format != Detect {
		return r.options.Format
	}
	switch extension := Extension(name); {
	case objectStart().Match(text.head), extension == ".json", extension == ".jsonl", extension == ".ndjson":
	case extension == ".tsv", extension == ".tab":
		return TSV
	case extension == ".csv", r.options.Delimiter != 0, r.options.HeaderLine != 0, r.options.Columns != nil, looksLikeTable(text):
		return CSV
	}
	return jsonLayout(text)
}

func jsonLayout(text *text) Format {
	if isJSONLines(text) {
		return JSONLines
	}
	return JSON
}

// Extension returns a name's extension in lower case, before that of the compression.
func Extension(name string) string {
	name = strings.ToLower(name)
	switch extension := path.Ext(name); extension {
	case ".gz", ".gzip", ".zst", ".zstd", ".bz2":
		return path.Ext(strings.TrimSuffix(name, extension))
	default:
		return extension
	}
}
