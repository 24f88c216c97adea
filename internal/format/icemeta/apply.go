package icemeta

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrUnmet reports a commit that was worked out from metadata which has changed.
var ErrUnmet = errors.New("a requirement of the commit does not hold")

const defaultPreviousVersions = 100

// Check gives ErrUnmet unless the requirements hold of a metadata file's content.
func Check(content []byte, requirements []Requirement) error {
	m, err := Parse(content)
	if err == nil {
		_, err = m.editIf(requirements)
	}
	return err
}

func (m *Metadata) editIf(requirements []Requirement) (*document, error) {
	d, err := m.edit()
	if err != nil {
		return nil, err
	}
	return d, d.check(m.top != nil, requirements)
}

// Apply returns the content of the metadata file that follows the one at a
// location. For a new table, content is nil.
func Apply(content []byte, location string, commit Commit, now time.Time) ([]byte, error) {
	m, err := Parse(content)
	if err == nil {
		m, err = m.Apply(location, commit, now)
	}
	if err != nil {
		return nil, err
	}
	content, _, err = m.Encode()
	return content, err
}

// Apply returns the metadata that follows this, whose file is at a location.
func (m *Metadata) Apply(location string, commit Commit, now time.Time) (*Metadata, error) {
	d, err := m.editIf(commit.Requirements)
	if err != nil {
		return nil, err
	}
	before := d.number("last-updated-ms")
	// Engines refuse a log that runs backwards, whoever's clock is wrong.
	d.now = max(now.UnixMilli(), before)
	for _, update := range commit.Updates {
		u := d.object(update)
		if err := d.update(u); cmp.Or(d.err, err) != nil {
			return nil, fmt.Errorf("%s: %w", get[string](d, u, "action"), cmp.Or(d.err, err))
		}
	}
	d.forgetRemoved()
	if m.top != nil {
		d.logMetadata(location, before)
	}
	d.finish()
	return &d.Metadata, d.err
}

// assertedMembers names the members that requirements call something else.
var assertedMembers = map[string]string{"last-assigned-field-id": "last-column-id", "last-assigned-partition-id": "last-partition-id"}

func (d *document) check(exists bool, requirements []Requirement) error {
	for _, requirement := range requirements {
		r := d.object(requirement)
		var holds bool
		switch kind := strings.TrimPrefix(get[string](d, r, "type"), "assert-"); kind {
		case "create":
			holds = !exists
		case "table-uuid":
			holds = strings.EqualFold(get[string](d, r, "uuid"), get[string](d, d.top, "table-uuid"))
		case "ref-snapshot-id":
			ref, wanted := d.refs[get[string](d, r, "ref")], get[*int64](d, r, "snapshot-id")
			holds = ref == nil && wanted == nil || ref != nil && wanted != nil && *wanted == get[int64](d, ref, "snapshot-id")
		case "current-schema-id", "default-spec-id", "default-sort-order-id", "last-assigned-field-id", "last-assigned-partition-id":
			holds = get[int64](d, r, kind) == d.number(cmp.Or(assertedMembers[kind], kind))
		default:
			return fmt.Errorf("unknown requirement %q", kind)
		}
		if d.err == nil && !holds {
			return fmt.Errorf("%w: %s", ErrUnmet, d.encode(r))
		}
	}
	return d.err
}

// family is a list of which one item is in force.
type family struct{ list, id, chosen string }

var (
	schemas    = family{"schemas", "schema-id", "current-schema-id"}
	specs      = family{"partition-specs", "spec-id", "default-spec-id"}
	sortOrders = family{"sort-orders", "order-id", "default-sort-order-id"}
)

func (d *document) update(u object) error {
	switch get[string](d, u, "action") {
	case "assign-uuid":
		d.top["table-uuid"] = u["uuid"]
	case "upgrade-format-version":
		d.raise("format-version", get[int64](d, u, "format-version"))
	case "set-location":
		d.top["location"] = u["location"]
	case "add-schema":
		d.raise("last-column-id", get[int64](d, u, "last-column-id"))
		return d.add(schemas, get[object](d, u, "schema"))
	case "set-current-schema":
		return d.choose(schemas, get[int64](d, u, "schema-id"))
	case "add-spec":
		spec := get[object](d, u, "spec")
		for _, field := range get[[]object](d, spec, "fields") {
			d.raise("last-partition-id", get[int64](d, field, "field-id"))
		}
		return d.add(specs, spec)
	case "set-default-spec":
		return d.choose(specs, get[int64](d, u, "spec-id"))
	case "add-sort-order":
		return d.add(sortOrders, get[object](d, u, "sort-order"))
	case "set-default-sort-order":
		return d.choose(sortOrders, get[int64](d, u, "sort-order-id"))
	case "add-snapshot":
		return d.addSnapshot(u["snapshot"])
	case "set-snapshot-ref":
		return d.setRef(get[string](d, u, "ref-name"), decode[Ref](d, d.encode(u), "ref"))
	case "remove-snapshot-ref":
		delete(d.refs, get[string](d, u, "ref-name"))
	case "remove-snapshots":
		for _, id := range get[[]int64](d, u, "snapshot-ids") {
			d.removed[id] = true
		}
	case "set-properties", "remove-properties":
		properties := object{}
		maps.Copy(properties, get[object](d, d.top, "properties"))
		maps.Copy(properties, get[object](d, u, "updates"))
		for _, key := range get[[]string](d, u, "removals") {
			delete(properties, key)
		}
		d.set(d.top, "properties", properties)
	default:
		return errors.New("unknown update")
	}
	return nil
}

func (d *document) find(f family, id int64) object {
	for _, item := range get[[]object](d, d.top, f.list) {
		if get[int64](d, item, f.id) == id {
			return item
		}
	}
	return nil
}

func (d *document) add(f family, item object) error {
	id := get[int64](d, item, f.id)
	if d.find(f, id) != nil {
		return fmt.Errorf("%w: %s %d is taken", ErrUnmet, f.id, id)
	}
	d.push(f.list, item)
	d.lastAdded[f.list] = id
	return nil
}

func (d *document) choose(f family, id int64) error {
	if last, ok := d.lastAdded[f.list]; ok && id == LastAdded {
		id = last
	}
	if d.find(f, id) == nil {
		return fmt.Errorf("there is no %s %d", f.id, id)
	}
	d.set(d.top, f.chosen, id)
	return nil
}

func (d *document) hasSnapshot(id int64) bool {
	return !d.removed[id] && slices.ContainsFunc(d.Snapshots, func(s Entry) bool { return s.snapshotID == id })
}

func (d *document) addSnapshot(text jsontext.Value) error {
	s, version := decode[Snapshot](d, text, "snapshot"), d.number("format-version")
	switch {
	case d.hasSnapshot(s.ID):
		return fmt.Errorf("snapshot %d exists", s.ID)
	case version >= 2 && s.Sequence <= d.number("last-sequence-number"):
		return fmt.Errorf("%w: sequence number %d is taken", ErrUnmet, s.Sequence)
	case version >= 3 && (s.FirstRowID == nil || s.AddedRows == nil):
		return errors.New("the snapshot has no row ids")
	case version >= 3 && *s.FirstRowID < d.number("next-row-id"):
		return fmt.Errorf("%w: row id %d is taken", ErrUnmet, *s.FirstRowID)
	}
	if version >= 2 {
		d.raise("last-sequence-number", s.Sequence)
	}
	if version >= 3 {
		d.raise("next-row-id", *s.FirstRowID+*s.AddedRows)
	}
	d.Snapshots = append(d.Snapshots, Entry{text, s.ID})
	d.addedAt[s.ID], d.now = max(s.Millis, d.number("last-updated-ms")), max(d.now, s.Millis)
	return nil
}

func (d *document) setRef(name string, ref Ref) error {
	if !d.hasSnapshot(ref.SnapshotID) {
		return fmt.Errorf("%w: there is no snapshot %d", ErrUnmet, ref.SnapshotID)
	}
	if name == Main && (d.refs[Main] == nil || get[int64](d, d.refs[Main], "snapshot-id") != ref.SnapshotID) {
		text := d.encode(map[string]int64{"snapshot-id": ref.SnapshotID, "timestamp-ms": cmp.Or(d.addedAt[ref.SnapshotID], d.now)})
		d.Log = append(d.Log, Entry{text, ref.SnapshotID})
	}
	d.refs[name] = d.object(ref)
	return nil
}

// forgetRemoved drops the removed snapshots and all that refers to them.
func (d *document) forgetRemoved() {
	if len(d.removed) == 0 {
		return
	}
	d.Snapshots = slices.DeleteFunc(slices.Clone(d.Snapshots), func(s Entry) bool { return d.removed[s.snapshotID] })
	maps.DeleteFunc(d.refs, func(_ string, ref object) bool { return d.removed[get[int64](d, ref, "snapshot-id")] })
	isRemoved := func(text jsontext.Value) bool { return d.removed[decode[ofSnapshot](d, text, "snapshot-id").ID] }
	for _, key := range []string{"statistics", "partition-statistics"} {
		if d.top[key] != nil {
			d.set(d.top, key, slices.DeleteFunc(get[[]jsontext.Value](d, d.top, key), isRemoved))
		}
	}
	// A gap in the log would make the snapshot before it look current for too long.
	for i, entry := range slices.Backward(d.Log) {
		if d.removed[entry.snapshotID] {
			d.Log = d.Log[i+1:]
			break
		}
	}
}

func (d *document) logMetadata(location string, millis int64) {
	setting := get[object](d, d.top, "properties")["write.metadata.previous-versions-max"]
	keep, err := strconv.Atoi(strings.Trim(string(setting), `"`))
	if err != nil {
		keep = defaultPreviousVersions
	}
	log := append(get[[]jsontext.Value](d, d.top, "metadata-log"), d.encode(map[string]any{"metadata-file": location, "timestamp-ms": millis}))
	d.set(d.top, "metadata-log", log[max(0, len(log)-max(keep, 1)):])
}

// finish writes the members that follow from others.
func (d *document) finish() {
	d.set(d.top, "refs", d.refs)
	d.set(d.top, "last-updated-ms", d.now)
	version := d.number("format-version")
	switch {
	case d.refs[Main] != nil:
		d.top["current-snapshot-id"] = d.refs[Main]["snapshot-id"]
	case version < 3:
		d.set(d.top, "current-snapshot-id", -1)
	default:
		delete(d.top, "current-snapshot-id")
	}
	if version == 1 {
		d.set(d.top, "schema", d.find(schemas, d.number(schemas.chosen)))
		d.set(d.top, "partition-spec", get[[]object](d, d.find(specs, d.number(specs.chosen)), "fields"))
		return
	}
	d.raise("last-sequence-number", 0)
	if version >= 3 {
		d.raise("next-row-id", 0)
	}
}
