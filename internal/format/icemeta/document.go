package icemeta

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object whose members stay as they were written until they are
// set, so that those which lakefs does not know survive a commit.
type object map[string]jsontext.Value

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// document is a table's metadata while a commit is applied to it.
type document struct {
	Metadata
	// err is the first member that was not of its type.
	err error

	now  int64
	refs map[string]object
	// lastAdded has the id of what the commit last added to each list.
	lastAdded map[string]int64
	// addedAt has the times of the snapshots that the commit has added.
	addedAt map[int64]int64
	removed map[int64]bool
}

// ofSnapshot is any object that belongs to a snapshot.
type ofSnapshot struct {
	ID int64 `json:"snapshot-id"`
}

// edit returns a copy to apply a commit to.
func (m *Metadata) edit() (*document, error) {
	d := &document{
		Metadata:  Metadata{object{}, slices.Clip(m.Snapshots), slices.Clip(m.Log)},
		lastAdded: map[string]int64{}, addedAt: map[int64]int64{}, removed: map[int64]bool{},
	}
	maps.Copy(d.top, m.top)
	if d.refs = get[map[string]object](d, d.top, "refs"); d.refs == nil {
		d.refs = map[string]object{}
	}
	// Tables from before refs have only a current snapshot.
	if id := get[*int64](d, d.top, "current-snapshot-id"); id != nil && *id != -1 && d.refs[Main] == nil {
		d.refs[Main] = d.object(Ref{SnapshotID: *id, Type: Branch})
	}
	d.spellOutVersion1()
	return d, d.err
}

// spellOutVersion1 adds the lists that format version 1 may leave out.
func (d *document) spellOutVersion1() {
	const firstPartitionField = 1000
	if schema := get[object](d, d.top, "schema"); schema != nil && len(get[[]object](d, d.top, "schemas")) == 0 {
		id := get[int64](d, schema, "schema-id")
		d.set(schema, "schema-id", id)
		d.set(d.top, "schemas", []object{schema})
		d.set(d.top, "current-schema-id", id)
	}
	if d.top["partition-spec"] != nil && len(get[[]object](d, d.top, "partition-specs")) == 0 {
		id := get[int64](d, d.top, "default-spec-id")
		d.set(d.top, "partition-specs", []any{map[string]any{"spec-id": id, "fields": d.top["partition-spec"]}})
		d.set(d.top, "default-spec-id", id)
	}
	if d.top["last-partition-id"] == nil {
		last := int64(firstPartitionField - 1)
		for _, spec := range get[[]object](d, d.top, "partition-specs") {
			for i, field := range get[[]object](d, spec, "fields") {
				last = max(last, cmp.Or(get[int64](d, field, "field-id"), int64(firstPartitionField+i)))
			}
		}
		d.set(d.top, "last-partition-id", last)
	}
}

// get returns the zero value for a member that is absent or null.
func get[T any](d *document, o object, key string) T { return decode[T](d, o[key], key) }

func decode[T any](d *document, text jsontext.Value, name string) (value T) {
	if text != nil {
		if err := json.Unmarshal(text, &value, lenient); err != nil && d.err == nil {
			d.err = fmt.Errorf("%s: %w", name, err)
		}
	}
	return value
}

func (d *document) encode(value any) jsontext.Value {
	text, err := json.Marshal(value, lenient)
	d.err = cmp.Or(d.err, err)
	return text
}

func (d *document) object(value any) object { return decode[object](d, d.encode(value), "an object") }

func (d *document) set(o object, key string, value any) { o[key] = d.encode(value) }

func (d *document) number(key string) int64 { return get[int64](d, d.top, key) }

func (d *document) raise(key string, value int64) { d.set(d.top, key, max(d.number(key), value)) }

func (d *document) push(key string, item any) {
	d.set(d.top, key, append(get[[]jsontext.Value](d, d.top, key), d.encode(item)))
}
