package shape

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/lakefs/lakefs/internal/pipeline/spill"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/internal/rows/lines"
	"github.com/lakefs/lakefs/lake"
)

// Trial asks what a table would look like under other keys.
type Trial struct {
	Keys []lake.Key
	// Query is the filter whose files are counted. A name that the table's key or
	// one of Keys derives, such as day=date(ts), means the same under every key.
	Query                     lake.Filter
	TargetSize, Small, Memory int64
	Progress                  lake.Progress
}

// Outcome is what one key would give.
type Outcome struct {
	Key string `json:"key"`
	Shape
	FilesOpened int   `json:"files_opened"`
	BytesOpened int64 `json:"bytes_opened"`
}

// Run reads the rows once and writes nothing into the table. A key may have as
// many partitions as there are rows, so a note of each row goes through a sorter.
func (t Trial) Run(ctx context.Context, snapshot *lake.Snapshot) ([]Outcome, error) {
	t.Query = t.Query.Typed(snapshot.Schema)
	notes, err := newRowNotes(t, snapshot)
	if err != nil {
		return nil, err
	}
	defer notes.sorter.Close()
	var stored int64
	for file := range snapshot.Files.All() {
		stored += file.Size
	}
	for file := range snapshot.Files.All() {
		err := lines.Each(func(w io.Writer) error { return file.Content.WriteJSON(ctx, w) },
			func(row []byte) error { return notes.add(file, row) })
		if err != nil {
			return nil, err
		}
		t.Progress.Report(file.Size, stored)
	}
	// Parquet is taken to compress under any key as well as it does now.
	simulations := make([]*simulation, len(t.Keys))
	for i, key := range t.Keys {
		simulations[i] = newSimulation(t, key, float64(stored)/float64(max(notes.jsonBytes, 1)))
	}
	err = notes.each(func(key int, folder []byte, size int64, values []lake.Value) error {
		simulations[key].add(folder, size, values)
		return ctx.Err()
	})
	outcomes := make([]Outcome, len(simulations))
	for i, s := range simulations {
		outcomes[i] = s.finish()
	}
	return outcomes, err
}

// rowNotes holds, for each key and row, the row's folder, its size and its
// values for the query.
type rowNotes struct {
	keys []triedKey
	// query says where each of the query's fields comes from, and derives how.
	query       lake.Key
	derives     []derive
	picker      *jsonrow.Picker
	sorter      *spill.Sorter
	jsonBytes   int64
	place, note []byte
}

func newRowNotes(t Trial, snapshot *lake.Snapshot) (*rowNotes, error) {
	n := &rowNotes{}
	for _, key := range t.Keys {
		tried, err := newTriedKey(key, snapshot.Schema)
		if err != nil {
			return nil, err
		}
		n.keys = append(n.keys, tried)
	}
	named := slices.Concat(slices.Concat(t.Keys...), snapshot.Key)
	for _, spelling := range t.Query.Spellings() {
		field := fieldname.Unquote(spelling)
		part := lake.KeyPart{Name: field, Field: spelling}
		if i := slices.IndexFunc(named, func(p lake.KeyPart) bool { return p.Name == field }); i >= 0 {
			part = named[i]
		}
		derive, err := newDerive(part, snapshot.Schema)
		if err != nil {
			derive = part.Value
		}
		n.query, n.derives = append(n.query, part), append(n.derives, derive)
	}
	n.picker = jsonrow.NewPicker(slices.Concat(t.Query.Spellings(), n.query.Fields(), slices.Concat(t.Keys...).Fields()))
	n.sorter = spill.NewSorter(t.Memory)
	return n, nil
}

func (n *rowNotes) add(file *lake.File, row []byte) error {
	values, err := n.picker.Pick(row)
	if err != nil {
		return fmt.Errorf("%w: a row of %s: %w", lake.ErrDamaged, file.Source, err)
	}
	n.jsonBytes += int64(len(row))
	n.note = binary.AppendUvarint(n.note[:0], uint64(len(row)))
	for i, part := range n.query {
		// As in a filter, a row's own field outranks a derived value of that name.
		value := values[i]
		if value.Kind == lake.Null {
			value = queryValue(file, part, n.derives[i], values[len(n.query)+i])
		}
		n.note = append(binary.AppendUvarint(append(n.note, byte(value.Kind)), uint64(len(value.Text))), value.Text...)
	}
	values = values[2*len(n.query):]
	for i, key := range n.keys {
		folder, err := key.folder(values[:len(key.Key)])
		if err != nil {
			return fmt.Errorf("the key %s does not fit a row of %s: %w", key.Key, file.Path, err)
		}
		n.place = append(binary.BigEndian.AppendUint32(n.place[:0], uint32(i)), folder...)
		if err := n.sorter.Add(n.place, n.note); err != nil {
			return err
		}
		values = values[len(key.Key):]
	}
	return nil
}

func queryValue(file *lake.File, part lake.KeyPart, derive derive, field lake.Value) lake.Value {
	if part.Transform == lake.Identity {
		return field
	}
	value, err := derive(field)
	// Only the file knows the value of another engine's transform.
	if i := slices.IndexFunc(file.Partition, func(p lake.PartitionValue) bool { return p.Name == part.Name }); err != nil && i >= 0 {
		return file.Partition[i].Value
	}
	return value
}

// each yields the notes by key, then by folder, then in the order of the rows.
func (n *rowNotes) each(use func(key int, folder []byte, size int64, values []lake.Value) error) error {
	values := make([]lake.Value, len(n.query))
	return n.sorter.Each(func(place, note []byte) error {
		size, width := binary.Uvarint(note)
		note = note[width:]
		for i := range values {
			length, width := binary.Uvarint(note[1:])
			text := note[1+width:]
			values[i], note = lake.Value{Kind: lake.Kind(note[0]), Text: string(text[:length])}, text[length:]
		}
		return use(int(binary.BigEndian.Uint32(place)), place[4:], int64(size), values)
	})
}
