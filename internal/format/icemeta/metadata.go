package icemeta

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Metadata is the JSON of a metadata file, and never changes. The two lists that grow
// with each commit are kept apart, so that a commit only copies their text. The zero
// value is a table that does not exist yet.
type Metadata struct {
	top object
	// Snapshots and Log are the members "snapshots" and "snapshot-log".
	Snapshots, Log []Entry
}

// Entry is an item of such a list.
type Entry struct {
	Text       jsontext.Value
	snapshotID int64
}

// Parse takes nil for a table that does not exist yet.
func Parse(content []byte) (*Metadata, error) {
	var d document
	if content == nil {
		return &d.Metadata, nil
	}
	if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &d.top, lenient); err != nil {
		return nil, err
	}
	d.Snapshots, d.Log = d.takeEntries("snapshots"), d.takeEntries("snapshot-log")
	return &d.Metadata, d.err
}

func (d *document) takeEntries(key string) (entries []Entry) {
	for _, text := range get[[]jsontext.Value](d, d.top, key) {
		if d.err == nil {
			d.err = text.Compact(lenient)
		}
		entries = append(entries, Entry{text, decode[ofSnapshot](d, text, key).ID})
	}
	delete(d.top, key)
	return entries
}

// Encode returns the file's content, and a JSON object that has all of it but the two lists.
func (m *Metadata) Encode() (content, brief []byte, err error) {
	if brief, err = json.Marshal(m.top, lenient); err != nil {
		return nil, nil, err
	}
	const roomForNames = 64
	size := len(brief) + roomForNames
	for _, list := range [][]Entry{m.Log, m.Snapshots} {
		for _, entry := range list {
			size += len(entry.Text) + len(",")
		}
	}
	content = append(slices.Grow(content, size), brief[:len(brief)-len("}")]...)
	content = appendList(appendList(content, `,"snapshot-log":[`, m.Log), `,"snapshots":[`, m.Snapshots)
	return append(content, '}'), brief, nil
}

func appendList(content []byte, opening string, entries []Entry) []byte {
	content = append(content, opening...)
	for i, entry := range entries {
		if i > 0 {
			content = append(content, ',')
		}
		content = append(content, entry.Text...)
	}
	return append(content, ']')
}
