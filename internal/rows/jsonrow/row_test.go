package jsonrow

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/lake"
)

const order = `{"id":1234567,"day":"2026-01-03","region":"europe-west","channel":"web","customer":4711,"amount":12.50,` +
	`"ts":"2026-01-03T12:34:56Z","note":"leave at door fragile"}`

func number(text string) lake.Value { return lake.Value{Kind: lake.Number, Text: text} }
func text(text string) lake.Value   { return lake.Value{Kind: lake.Text, Text: text} }

func TestPick(t *testing.T) {
	for _, c := range []struct {
		row, field string
		want       lake.Value
	}{
		{`{"a":9007199254740993}`, "a", number("9007199254740993")},
		{` { "a" : "x\n\u00e9\ud83d\ude00" } ` + "\r\n", "a", text("x\né😀")},
		{`{"\u0061":true}`, "a", lake.Value{Kind: lake.Bool, Text: "true"}},
		{`{"a":[1, {"b":2}]}`, "a", lake.Value{Kind: lake.Nested, Text: `[1, {"b":2}]`}},
		{`{"a":[{"b":2}]}`, "a.b", lake.Value{}},
		{`{"a":null}`, "a", lake.Value{}},
		{`{"b":{"a":1}}`, "a", lake.Value{}},
		{`{"a":{"b":{"c":1}}}`, "a.b.c", number("1")},
		{`{"a":{"b.c":1}}`, "a.b.c", number("1")},
		{`{"a.b":{"c":1}}`, "a.b.c", number("1")},
		{`{"a":1,"a":2}`, "a", number("2")},
		{`{"a.b":1,"a":{"b":2}}`, "a.b", number("2")},
		{`{"a":{"b":2},"a.b":1}`, "a.b", number("1")},
		{`{"a":{"b":1},"a":5}`, "a.b", lake.Value{}},
		{`{"a.b":1,"a":{"b":2},"a":{}}`, "a.b", number("1")},
	} {
		values, err := NewPicker([]string{c.field, "absent", c.field}).Pick([]byte(c.row))
		if err != nil || !slices.Equal(values, []lake.Value{c.want, {}, c.want}) {
			t.Errorf("%s in %s: got %v, %v; want %v", c.field, c.row, values, err, c.want)
		}
	}
}

func TestPickedValuesOutliveTheRow(t *testing.T) {
	picker, row := NewPicker([]string{"a"}), []byte(`{"a":"one"}`)
	values, _ := picker.Pick(row)
	kept := values[0]
	copy(row, `{"a":"two"}`)
	if values, _ = picker.Pick(row); kept != text("one") || values[0] != text("two") {
		t.Errorf("got %v and then %v", kept, values[0])
	}
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	for row, want := range map[string]string{
		`{"a":"x`:           "cut short",
		`[1]`:               "not a JSON object",
		`{"a":1} {}`:        "more follows",
		`{"a":NaN}`:         "NaN and Infinity",
		"{\"a\":\"\xe9t\"}": "UTF-8",
	} {
		if err := new(Row).Parse([]byte(row)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", row, err, want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	for _, brackets := range [][2]string{{"[", "]"}, {`{"a":`, "}"}} {
		nest := func(levels int) []byte {
			return []byte(`{"a":` + strings.Repeat(brackets[0], levels-1) + "1" + strings.Repeat(brackets[1], levels-1) + "}")
		}
		if err := new(Collector).Add(nest(MaxDepth)); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		if err := new(Row).Parse(nest(MaxDepth + 1)); !errors.Is(err, ErrTooDeep) {
			t.Errorf("past the limit: %v", err)
		}
	}
}

func FuzzParseAgreesWithJSONText(f *testing.F) {
	for _, seed := range []string{
		order, `{}`, ` {"a" : [ ] , "b":{ },"a":[1,[2,{"c":null}],true,false]} `, `{"a":-0.0e+1,"b":1E5}`,
		`{"a":01}`, `{"a":1.}`, `{"a":-}`, `{"a":1e}`, `{"a":1,}`, `{"a":[1,]}`, `{"a"}`, `{"a":`, `{a:1}`, `{"a":tru}`, `{"a":1}}`,
		`{"é\"\\\/\b\f\n\r\t":"\ud83d\ude00 long enough for a word"}`, `{"a":"\ud83d"}`, `{"a":"\ude00\ud83d"}`, `{"a":"\u+123"}`, `{"a":"\x"}`,
		"{\"a\":\"tab\there and on\"}", "{\"a\":\"\xed\xa0\x80\"}", "{\"a\":\"\xc3\"}", "{\"a\":\"\x7f\"}", "{\v}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var row Row
		err := row.Parse(data)
		decoder := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true))
		value, theirs := decoder.ReadValue()
		valid := theirs == nil && value.Kind() == '{'
		if _, rest := decoder.ReadToken(); (err == nil) != (valid && errors.Is(rest, io.EOF)) && !errors.Is(err, ErrTooDeep) {
			t.Fatalf("%q: got %v, and jsontext %v, then %v", data, err, theirs, rest)
		}
		if err != nil {
			return
		}
		decoder.Reset(bytes.NewReader(data), jsontext.AllowDuplicateNames(true))
		_, _ = decoder.ReadToken()
		for i := int32(1); decoder.PeekKind() != '}'; i = row.members[i].next {
			key, _ := decoder.ReadToken()
			name := key.String()
			raw, _ := decoder.ReadValue()
			var want lake.Value
			_ = want.UnmarshalJSON(raw)
			if m := row.members[i]; string(m.key) != name || (lake.Value{Kind: m.kind, Text: string(m.text)}) != want {
				t.Fatalf("%q: got %q: %q, want %q: %v", data, m.key, m.text, name, want)
			}
		}
	})
}

func BenchmarkPick(b *testing.B) {
	picker, row := NewPicker([]string{"day", "amount"}), []byte(order)
	b.SetBytes(int64(len(row)))
	for b.Loop() {
		_, _ = picker.Pick(row)
	}
}
