package input

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
)

func fromReader(name string, r io.Reader) Source {
	return Source{name, func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

func fromText(name, content string) Source { return fromReader(name, strings.NewReader(content)) }

// outcome is what reading gave. A bad row stands among the rows as "!" and its line.
type outcome struct {
	rows, warnings []string
	err            error
}

func read(options Options, sources ...Source) (o outcome) {
	options.Warn = func(warning error) { o.warnings = append(o.warnings, warning.Error()) }
	reader, err := NewReader(options)
	if err != nil {
		return outcome{err: err}
	}
	var parsed jsonrow.Row
	o.err = reader.Read(sources, func(block *Block) error {
		defer block.Release()
		for row := range block.Rows() {
			if row.Err != nil || parsed.Parse(row.JSON) != nil {
				o.rows = append(o.rows, fmt.Sprintf("!%d %s", row.Line, row.Original))
			} else {
				o.rows = append(o.rows, string(row.JSON))
			}
		}
		return nil
	})
	return o
}

func (o outcome) expect(t *testing.T, what string, rows ...string) {
	t.Helper()
	if o.err != nil || !slices.Equal(o.rows, rows) {
		t.Errorf("%s: got %.300q, %v; want %.300q", what, o.rows, o.err, rows)
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.String()
}

func inUTF16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
		return encoded
	}
}

func TestEveryFormHoweverSavedGivesTheSameRows(t *testing.T) {
	first, second := `{"id":1,"name":"Zoë, \"Z\"","zip":"08001"}`, `{"id":-2.50,"name":null,"zip":"10001"}`
	pretty := strings.NewReplacer(`{`, "{\n  ", `,"`, ",\n  \"", `":`, `": `, `}`, "\n}").Replace
	forms := map[string]string{
		"JSON Lines":      first + "\n" + second + "\n",
		"joined files":    first + "\n\ufeff" + second + "\n",
		"an array":        "[" + first + "," + second + "]\n",
		"an array a line": "[" + first + "]\n[]\n[" + second + "]\n",
		"a row a line":    "[" + first + ",\n" + second + "]\n",
		"leading commas":  "[" + first + "\n," + second + "\n]\n",
		"a pretty array":  "[\n" + pretty(first) + ",\n" + pretty(second) + "\n]\n",
		"pretty objects":  pretty(first) + "\n" + pretty(second) + "\n",
		"one line":        first + second + "\n",
		"CSV":             "id,name,zip\n1,\"Zoë, \"\"Z\"\"\",08001\n-2.50,,10001\n",
		"quoted CSV":      `"id","name","zip"` + "\n" + `"1","Zoë, ""Z""","08001"` + "\n" + `"-2.50","","10001"` + "\n",
		"padded CSV":      "id, name, zip\n1, \"Zoë, \"\"Z\"\"\", 08001\n-2.50, , 10001\n",
		"semicolons":      "id;name;zip;\n1;Zoë, \"Z\";08001;\n;;;\n-2.50;;10001;\n",
		"a title":         "Report,,\n# as of today\nid,name,zip\n1,\"Zoë, \"\"Z\"\"\",08001\n-2.50,,10001\n",
		"TSV":             "id\tname\tzip\n1\tZoë, \"Z\"\t08001\n-2.50\t\t10001\n",
	}
	encoder, _ := zstd.NewWriter(nil)
	ways := map[string]func(string) string{
		"clean":            func(text string) string { return text },
		"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"CR":               strings.NewReplacer("\n\ufeff", "\r", "\n", "\r").Replace,
		"blank lines":      func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n \n") },
		"BOM":              func(text string) string { return "\ufeff" + text },
		"UTF-16LE":         inUTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         inUTF16(unicode.BigEndian, unicode.UseBOM),
		"unmarked UTF-16":  inUTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"two gzip members": func(text string) string { return gzipped(text[:5]) + gzipped(text[5:]) },
		"zstd":             func(text string) string { return string(encoder.EncodeAll([]byte(text), nil)) },
	}
	for form, text := range forms {
		for way, save := range ways {
			source := fromReader("-", iotest.OneByteReader(strings.NewReader(save(text))))
			read(Options{}, source).expect(t, form+", "+way, first, second)
		}
	}
}

func TestBadRowsKeepTheirLines(t *testing.T) {
	for content, want := range map[string][]string{
		"{\"a\":1,\n{\"a\":2}\n":                   {`!1 {"a":1,`, `{"a":2}`},
		"{\n{\"a\":2}\n":                           {`!1 {`, `{"a":2}`},
		"[1,2]\n{\"a\": 2}\n":                      {`!1 [1,2]`, `{"a": 2}`},
		"a, b\n{\"a\":1,\"b\":2}\n":                {`!1 a, b`, `{"a":1,"b":2}`},
		"{}\n\n{}{}\nnull":                         {`{}`, `!3 {}{}`, `!4 null`},
		"[\n{\n},\n7,\n{\"a\":\"\xff\"}]":          {`{}`, `!4 7`, "!5 {\"a\":\"\xff\"}"},
		"a,b\n\"x\ny\",1\n2\n3,4,5\nz,6\nw,7\nv,8": {`{"a":"x\ny","b":1}`, `!4 2`, `!5 3,4,5`, `{"a":"z","b":6}`, `{"a":"w","b":7}`, `{"a":"v","b":8}`},
		"a,b\n1,2\na,b\n\"3\"x,4\n\xe9,5\n":        {`{"a":1,"b":2}`, `!4 "3"x,4`, "!5 \xe9,5"},
	} {
		read(Options{}, fromText("-", content)).expect(t, content, want...)
	}
}

func TestLargeInputsSpanBlocks(t *testing.T) {
	const count = 40_000
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":%d,"text":"some words to fill the blocks"}`, i)
	}
	rows[count/2] = `{"id":0,"text":"` + strings.Repeat("x", 2*blockBytes) + `"}`
	csv := strings.NewReplacer(`{"id":`, "", `"text":`, "", "}", "").Replace(strings.Join(rows, "\r\n"))
	for name, content := range map[string]string{
		"a.jsonl": "\n" + strings.Join(rows, "\n") + "\n7",
		"a.json":  "[\n" + strings.Join(rows, ",\n") + ",\n7]",
		"a.csv":   "id,text\r\n" + csv + "\r\n7",
	} {
		read(Options{}, fromText(name, content)).expect(t, name, append(slices.Clone(rows), fmt.Sprintf("!%d 7", count+2))...)
	}
}

func TestAVeryLongRowGetsABlockToItself(t *testing.T) {
	long := `{"text":"` + strings.Repeat("x", 5*blockBytes) + `"}`
	for _, content := range []string{long + "\n{}\n" + long + "\n{}\n", "[" + long + ",{}," + long + ",{}]"} {
		var sizes []int
		err := ReadJSON(fromText("-", content), func(block *Block) error {
			sizes = append(sizes, block.Size())
			block.Release()
			return nil
		})
		if want := []int{len(long) + 1, 3, len(long) + 1, 3}; err != nil || !slices.Equal(sizes, want) {
			t.Errorf("got blocks of %v, %v; want %v", sizes, err, want)
		}
	}
}

func TestCSVColumnsAreNumbersOnlyIfNothingIsLost(t *testing.T) {
	for _, cell := range []string{"0", "-1.50", "1.5e-3", "1E+05", "9007199254740993"} {
		read(Options{}, fromText("a.csv", "a\n1\n "+cell)).expect(t, cell, `{"a":1}`, `{"a":`+cell+`}`)
	}
	for _, cell := range []string{"007", "+44", "12E3", ".5", "1.", "1e+999", "NaN", "12345678901234567890"} {
		read(Options{}, fromText("a.csv", "a\n1\n"+cell)).expect(t, cell, `{"a":"1"}`, `{"a":"`+cell+`"}`)
	}
	read(Options{}, fromText("1.csv", "a,b\n1,2"), fromText("2.jsonl", `{"a":3}`), fromText("3.tsv", "b\ta\n4\t05")).
		expect(t, "several inputs", `{"a":"1","b":2}`, `{"a":3}`, `{"b":4,"a":"05"}`)
}

func TestAStrayQuoteInTSVJoinsNoRows(t *testing.T) {
	for content, want := range map[string][]string{
		"a\tb\n\"x\t1\ny\"\t2\n":   {`{"a":"\"x","b":1}`, `{"a":"y\"","b":2}`},
		"a\tb\n1\t\"\n2\t\"\n3\tx": {"!2 1\t\"\n2\t\"", `{"a":3,"b":"x"}`},
		"a\tb\n1\t\"x\ny\"\n":      {`{"a":1,"b":"x\ny"}`},
		"a\tb\n\"x\ty\"\t1\n":      {`{"a":"x\ty","b":1}`},
	} {
		read(Options{}, fromText("a.tsv", content)).expect(t, content, want...)
	}
}

func TestANamedEncodingReplacesNoBytes(t *testing.T) {
	options, good := Options{Encoding: "shift_jis"}, "a,b\n"+strings.Repeat("\x82\xa0,1\n", 20_000)
	read(options, fromText("a.csv", good)).expect(t, "good bytes", slices.Repeat([]string{`{"a":"あ","b":1}`}, 20_000)...)
	for _, content := range []string{"a,b\n\xff,1", good + "\xff,1\n"} {
		if err := read(options, fromText("a.csv", content)).err; err == nil || remedy.Of(err).Remedy != remedy.NameEncoding {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

func TestCSVWarnsOfWhatMaySurprise(t *testing.T) {
	for _, c := range []struct{ content, firstRow, warning string }{
		{"a;b\n1,5;x", `{"a":"1,5","b":"x"}`, `line 2 of a.csv has "1,5"`},
		{"a;b\n12.000;x\n3;y", `{"a":"12.000","b":"x"}`, "may mark thousands"},
		{"a,b\n1,x\n2,y\nn/a,z", `{"a":"1","b":"x"}`, `line 4 of a.csv has "n/a"`},
		{"Sales\n\na,b\n1,x", `{"a":1,"b":"x"}`, "took line 3 for the header"},
		{"a, b\na, b\n1, x", `{"a":1,"b":"x"}`, "line 2 and any others that repeat the header"},
		{"a,b\n1,x,\n2,y,\n3,z,", `{"a":1,"b":"x"}`, ""},
		{"a;b\n12.000;x\n3.5;y", `{"a":12.000,"b":"x"}`, ""},
		{"a\tb\n\"Heroes\" live\t\"x\"\"\ty\"", `{"a":"\"Heroes\" live","b":"x\"\ty"}`, ""},
		{"sep=|\na,b|c\n007|x", `{"a,b":"007","c":"x"}`, ""},
		{",land,2019,2020\n0,x,1,2", `{"column1":0,"land":"x","2019":1,"2020":2}`, ""},
	} {
		o := read(Options{}, fromText("a.csv", c.content))
		warned := strings.Join(o.warnings, "\n")
		if o.err != nil || o.rows[0] != c.firstRow || !strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
			t.Errorf("%q: got %+v", c.content, o)
		}
	}
}

func TestAmbiguousCSVNeedsAnOption(t *testing.T) {
	for _, c := range []struct {
		content string
		cause   remedy.Remedy
		options Options
		want    []string
	}{
		{"1,ann\n2,bob", remedy.NameColumns, Options{Columns: []string{"id", "name"}}, []string{`{"id":1,"name":"ann"}`, `{"id":2,"name":"bob"}`}},
		{"1,b\n2,c", remedy.NameColumns, Options{HeaderLine: 1}, []string{`{"1":2,"b":"c"}`}},
		{"Sales\na,b\n1,2", remedy.NameHeaderOrDelimiter, Options{HeaderLine: 2}, []string{`{"a":1,"b":2}`}},
		{"a,b;c\nd,e;f", remedy.NameDelimiter, Options{Delimiter: ';'}, []string{`{"a,b":"d,e","c":"f"}`}},
		{"caf\xe9,b\n\x80,1", remedy.NameEncoding, Options{Encoding: "windows-1252"}, []string{`{"café":"€","b":1}`}},
	} {
		if err := read(Options{}, fromText("a.csv", c.content)).err; err == nil || remedy.Of(err).Remedy != c.cause {
			t.Errorf("%q: got %v, want %q", c.content, err, c.cause)
		}
		read(c.options, fromText("a.csv", c.content)).expect(t, c.content, c.want...)
	}
}

func TestFaultsThatEndTheInput(t *testing.T) {
	long := gzipped(strings.Repeat("{}\n", 100_000))
	for _, c := range []struct{ name, content, want string }{
		{"a.gz", long[:len(long)-3], "a.gz: cannot decompress: the file is cut short"},
		{"a.gz", gzipped("a,b\n1,2\n")[:20], "a.gz: cannot decompress: the file is cut short"},
		{"a.json", "[\n{},\n{\"a\":\n  oops}]", "a.json: line 4: invalid JSON"},
		{"a.json", "[\n{},\n{}\n", "a.json: line 3: invalid JSON: cut short"},
		{"a.json", "[" + strings.Repeat("[", 100_000), "a.json: line 1: nested deeper"},
		{"a.csv", "a,b\n1,2\n3,\"4\n5,6\n", "a.csv: line 3: a quoted cell is never closed"},
		{"a.csv", "a,b,a\n1,2,3", `a.csv: line 1: two columns are named "a"`},
		{"a.xlsx", "PK\x03\x04", "save it as CSV"},
	} {
		if err := read(Options{}, fromText(c.name, c.content)).err; err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.content, err, c.want)
		}
	}
}

// endless gives one text over and over.
type endless string

func (e endless) Read(buffer []byte) (int, error) { return copy(buffer, e), nil }

func TestAnEndlessRowIsRefused(t *testing.T) {
	filler := endless(strings.Repeat("x", blockBytes))
	for name, start := range map[string]string{"a.jsonl": "{}\n{\"a\":\"", "a.json": "[{},\n{\"a\":\"", "a.csv": "a,b\n1,\""} {
		err := read(Options{}, fromReader(name, io.MultiReader(strings.NewReader(start), filler))).err
		if want := name + ": line 2: " + errTooLong.Error(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzConvertedRowsAreJSON(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x\ny\"\n", "sep=;\n#x\n\n;a; b\r1;2;3", "[{\"a\":1},\n{}]", "t\n\na\tb\tc\n\"\"\"\t\t\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		read(Options{}, fromText("-", content))
		reader, _ := NewReader(Options{Format: CSV})
		_ = reader.Read([]Source{fromText("-", content)}, func(block *Block) error {
			defer block.Release()
			for row := range block.Rows() {
				if err := new(jsonrow.Row).Parse(row.JSON); row.Err == nil && err != nil {
					t.Fatalf("%q gave %q: %v", content, row.JSON, err)
				}
			}
			return nil
		})
	})
}

func TestABatchHoldsLittleMoreThanItsSize(t *testing.T) {
	reader, err := NewReader(Options{})
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	for i := 0; text.Len() < 20*blockBytes; i++ {
		fmt.Fprintf(&text, `{"text":"%0*d"}`+"\n", i*i%300, 0)
	}
	batch := new(Batch)
	if err := reader.Stream(fromReader("rows.jsonl", &text), func(piece *Piece) error { batch.Add(piece); return nil }); err != nil {
		t.Fatal(err)
	}
	if held := int64(len(batch.held)) * blockBytes; held > batch.Size()+batch.Size()/8 {
		t.Errorf("a batch of %d bytes holds %d", batch.Size(), held)
	}
}
