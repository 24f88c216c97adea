// Package jsonrow reads rows that are JSON objects: it validates them, picks
// fields out of them, and collects the bounds that let filters skip files.
//
// A field is a dotted path. It matches nested objects and also keys that hold
// dots, so "a.b" is found in {"a":{"b":1}} and in {"a.b":1}. Where a row has a
// key or a field twice the last one wins, as in jq. Arrays are not entered.
package jsonrow

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/lake"
)

const (
	// MaxDepth is how deeply objects and arrays may nest, the row itself included.
	MaxDepth = 1000
	// maxMembers bounds the memory of a row's index.
	maxMembers = 1_000_000
)

// ErrTooDeep reports a row that nests more than MaxDepth levels.
var ErrTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

var errTooWide = fmt.Errorf("more keys outside arrays than the limit of %d", maxMembers)

// Row is a validated row and an index of its members, so that one pass over the
// bytes serves every reader. It can be reused, and the zero value is ready.
type Row struct {
	data []byte
	// members lists each member before those inside it. Entry 0 stands for the
	// row, and as a value for null.
	members []member
	// pastLimit is set when the scan ends for a limit, not for bad syntax.
	pastLimit error
	// unescaped holds the keys and strings that had escapes.
	unescaped []byte
}

// member is a key and the parts of its lake.Value, with escapes undone.
type member struct {
	key, text []byte
	kind      lake.Kind
	// next is the first member that is not inside this one.
	next int32
}

// Parse checks that data is one JSON object, and indexes it. The Row refers to
// data until the next call.
func (r *Row) Parse(data []byte) error {
	r.data, r.members, r.unescaped, r.pastLimit = data, append(r.members[:0], member{}), r.unescaped[:0], nil
	if start := skipSpace(data, 0); start < len(data) && data[start] == '{' {
		if end := r.scanObject(start, 1, true); end != invalid && skipSpace(data, end) == len(data) {
			r.members[0].next = int32(len(r.members))
			return nil
		}
	}
	if r.pastLimit != nil {
		return r.pastLimit
	}
	return explain(data)
}

// explain says what is wrong with a row that the scanner refused.
func explain(data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowDuplicateNames(true))
	value, err := decoder.ReadValue()
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("an empty line, not a JSON object")
	case stopsAtNonFinite(data, err):
		return errors.New("invalid JSON: NaN and Infinity are not JSON numbers, so write null or put them in quotes")
	case err != nil:
		return Explain(err)
	case value.Kind() != '{':
		return errors.New("not a JSON object")
	}
	return fmt.Errorf("more follows the JSON object, at byte %d", decoder.InputOffset()+1)
}

// stopsAtNonFinite recognises what Python's json module writes for such floats.
func stopsAtNonFinite(data []byte, err error) bool {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || syntax.JSONPointer == "" {
		return false
	}
	rest := bytes.TrimPrefix(data[min(syntax.ByteOffset, int64(len(data))):], []byte("-"))
	return bytes.HasPrefix(rest, []byte("NaN")) || bytes.HasPrefix(rest, []byte("Infinity"))
}

// Explain rewords an error of package jsontext for users.
func Explain(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case !errors.As(err, &syntax):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("invalid JSON: cut short")
	}
	return fmt.Errorf("invalid JSON: %w", syntax.Err)
}

// Has reports whether the row has a field, even a null one.
func (r *Row) Has(field string) bool { return r.find(0, field) != 0 }

// Keys returns the row's top-level keys.
func (r *Row) Keys() (keys []string) {
	for i := int32(1); int(i) < len(r.members); i = r.members[i].next {
		keys = append(keys, string(r.members[i].key))
	}
	return keys
}

// IsEmpty reports whether the row has no members.
func (r *Row) IsEmpty() bool { return len(r.members) == 1 }

// value returns a member's kind and text, and null for index 0.
func (r *Row) value(index int32) (lake.Kind, []byte) {
	return r.members[index].kind, r.members[index].text
}

// find returns the member that holds a field of the object at index parent, or
// 0 if none does.
func (r *Row) find(parent int32, field string) int32 {
	var found int32
	var room [4]int32
	// ways holds the last member under each key that the field starts with.
	ways := room[:0]
	for i, end := parent+1, r.members[parent].next; i < end; i = r.members[i].next {
		key := r.members[i].key
		switch {
		case len(key) == len(field):
			if string(key) == field {
				found = i
			}
		case len(key) < len(field) && field[len(key)] == '.' && string(key) == field[:len(key)]:
			ways = r.withWay(ways, i, len(key))
		}
	}
	for _, way := range ways {
		found = max(found, r.find(way, field[len(r.members[way].key)+1:]))
	}
	return found
}

// child returns the last member that has just this key in the object at index parent, or 0.
func (r *Row) child(parent int32, key string) (found int32) {
	for i, end := parent+1, r.members[parent].next; i < end; i = r.members[i].next {
		if string(r.members[i].key) == key {
			found = i
		}
	}
	return found
}

// withWay adds a member to ways, in place of an earlier one with the same key.
// All keys start one field, so their lengths tell them apart.
func (r *Row) withWay(ways []int32, way int32, keyLength int) []int32 {
	for i, earlier := range ways {
		if len(r.members[earlier].key) == keyLength {
			ways[i] = way
			return ways
		}
	}
	return append(ways, way)
}
