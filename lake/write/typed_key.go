package write

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/colwriter"
	"github.com/lakefs/lakefs/internal/pipeline/spill"
	"github.com/lakefs/lakefs/internal/rows/arrange"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// typedKey holds the keys of an upsert's new rows, and joins stored rows to them by sorting.
type typedKey struct {
	names []string
	paths []lake.ColumnPath
	// budget is what each of its sorters, and its summary, may use.
	budget  int64
	readers int
	// keys has each new row's key and number, of count.
	keys    *spill.Sorter
	count   uint64
	summary keySummary
}

func newTypedKey(entries []string, schema *lake.Type, budget int64, readers int) (*typedKey, error) {
	k := &typedKey{budget: budget, readers: readers}
	for _, entry := range entries {
		names := []string{entry}
		if _, err := schema.Resolve(entry); err != nil {
			names = splitFields(entry)
		}
		for _, name := range names {
			path, err := schema.Resolve(name)
			if err != nil {
				return nil, err
			} else if path.InMap || path.Type.Kind >= lake.TypeStruct {
				return nil, fmt.Errorf("%w: %q is nested or inside a map, but an upsert's key needs plain columns", lake.ErrInvalid, name)
			}
			k.names, k.paths = append(k.names, name), append(k.paths, path)
		}
	}
	k.keys, k.summary.fields = spill.NewSorter(budget), make([]fieldSummary, len(k.names))
	return k, nil
}

func (k *typedKey) close() { _ = k.keys.Close() }

// columns finds the key's columns by name, in a batch of any schema that has them.
func (k *typedKey) columns(batch *column.Vector) []*column.Vector {
	columns := make([]*column.Vector, len(k.paths))
	for i, path := range k.paths {
		var term arrange.Term
		t := batch.Type
		for _, name := range path.Names {
			index := slices.IndexFunc(t.Fields, func(field lake.Field) bool { return field.Name == name })
			term.Path, t = append(term.Path, index), t.Fields[index].Type
		}
		columns[i] = term.Values(batch)
	}
	return columns
}

func (k *typedKey) check(rows *column.Vector, reject typed.Reject) {
	for i, values := range k.columns(rows) {
		for slot, isNull := range values.Nulls {
			if isNull {
				reject(slot, lacksKey(k.names[i]))
			}
		}
	}
}

// zero stands for -0 too, which SQL holds equal to it.
var zero = &column.Vector{Type: &lake.Type{Kind: lake.TypeFloat, Bits: 64}, Len: 1, Floats: []float64{0}}

func appendTypedKey(key []byte, columns []*column.Vector, slot int) []byte {
	for _, values := range columns {
		if len(values.Floats) > 0 && values.Floats[slot] == 0 && !values.IsNull(slot) {
			key = zero.AppendKey(key, 0)
		} else {
			key = values.AppendKey(key, slot)
		}
	}
	return key
}

// hasBounds reports whether files' bounds on a column sort as its values are spelt.
func hasBounds(path lake.ColumnPath) bool {
	return len(path.Names) == 1 && !strings.Contains(path.Names[0], ".") &&
		slices.Contains([]lake.TypeKind{lake.TypeInt, lake.TypeDecimal, lake.TypeString, lake.TypeDate}, path.Type.Kind)
}

func (k *typedKey) add(batch *column.Vector) error {
	columns := k.columns(batch)
	var key, number []byte
	for slot := range batch.Len {
		key, number = appendTypedKey(key[:0], columns, slot), binary.BigEndian.AppendUint64(number[:0], k.count)
		if err := k.keys.Add(key, number); err != nil {
			return err
		}
		k.count++
	}
	for i, values := range columns {
		for slot := 0; slot < batch.Len && hasBounds(k.paths[i]); slot++ {
			k.summary.fields[i].add(coljson.ValueAt(values, slot))
		}
	}
	return nil
}

// overlaps reports whether a file's partition and bounds leave room for one of the keys.
func (k *typedKey) overlaps(file *lake.File, schema *lake.Type) bool {
	for i, path := range k.paths {
		name, field := path.Names[0], &k.summary.fields[i]
		if schema.Lookup(strings.Join(path.Names, ".")) == nil {
			return false // the column is new
		} else if !hasBounds(path) {
			continue
		}
		if value, constant := source.Constants(file)[name]; constant && (value.Kind == lake.Null || !field.within(lake.Range{Min: value, Max: value})) {
			return false
		}
		if file.Stats == nil {
			continue
		}
		if bounds := file.Stats.Bounds(name); bounds.NoOthers && !field.within(bounds.Numbers) && !field.within(bounds.Texts) {
			return false
		}
	}
	return true
}

// join calls match for each stored row that has the key of a new row, with the number
// of the last such. Given a transaction, it also passes the stored row's packed id.
func (k *typedKey) join(ctx context.Context, cuts []*cut, snapshot *lake.Snapshot, ids writing.Transaction,
	match func(c *cut, position, number uint64, id []byte) error,
) error {
	cuts = slices.DeleteFunc(slices.Clone(cuts), func(c *cut) bool { return !k.overlaps(c.file, snapshot.Schema) })
	if len(cuts) == 0 {
		return nil
	}
	read, err := k.reader(ctx, snapshot, ids)
	if err != nil {
		return err
	}
	joined := spill.NewSorter(k.budget)
	defer joined.Close()
	var adding sync.Mutex
	err = eachCut(ctx, cuts, k.readers, func(ctx context.Context, i int, c *cut) error {
		return k.eachCandidate(read(ctx, c.file), uint64(i), ids != nil, func(key, row []byte) error {
			adding.Lock()
			defer adding.Unlock()
			return joined.Add(key, row)
		})
	})
	var marked, newKey []byte
	if err == nil {
		err = k.keys.Each(func(key, number []byte) error {
			marked = append(append(marked[:0], key...), markNew)
			return cmp.Or(context.Cause(ctx), joined.Add(marked, number))
		})
	}
	if err != nil {
		return err
	}
	var number uint64
	return joined.Each(func(marked, row []byte) error {
		if key := marked[:len(marked)-1]; marked[len(key)] == markNew {
			newKey, number = append(newKey[:0], key...), binary.BigEndian.Uint64(row)
		} else if bytes.Equal(key, newKey) {
			file, position, id := cutPlace(row)
			return match(cuts[file], position, number, id)
		}
		return context.Cause(ctx)
	})
}

// reader returns how to read the columns that hold the key, and then perhaps the rows' ids.
func (k *typedKey) reader(ctx context.Context, snapshot *lake.Snapshot, ids writing.Transaction) (func(context.Context, *lake.File) source.Source, error) {
	var names []string
	for _, path := range k.paths {
		names = append(names, fieldname.Quote(path.Names[0]))
	}
	columns, err := source.Choose(ctx, snapshot, names)
	if err != nil || ids == nil {
		return source.Query{Columns: columns}.Read, err
	}
	fields := slices.DeleteFunc(slices.Clone(snapshot.Schema.Fields), func(field lake.Field) bool { return !slices.Contains(columns.Names, field.Name) })
	schema := &lake.Type{Kind: lake.TypeStruct, Fields: append(fields, ids.Target().Lineage[0])}
	return func(ctx context.Context, file *lake.File) source.Source {
		return colwriter.ReadWithLineage(ctx, ids, snapshot, file, schema)
	}, nil
}

// eachCandidate passes on the rows whose key the summary cannot rule out.
func (k *typedKey) eachCandidate(rows source.Source, file uint64, withID bool, use func(key, row []byte) error) error {
	var key, row []byte
	for batch, err := range rows {
		if err != nil {
			return err
		}
		columns := k.columns(batch.Columns)
		for slot := range batch.Len {
			if key = appendTypedKey(key[:0], columns, slot); !k.summary.mayHold(key) {
				continue
			}
			if key, row = append(key, markOld), appendPlace(row[:0], file, uint64(batch.Positions.At(slot))); withID {
				row = batch.Columns.Children[len(batch.Columns.Children)-1].Pack(row, slot)
			}
			if err := use(key, row); err != nil {
				return err
			}
		}
	}
	return nil
}

// idCursor goes through row ids in the order of the new rows that take them.
type idCursor struct {
	next func() (number uint64, id []byte, more bool)
	stop func()
	t    *lake.Type

	number uint64
	id     []byte
	more   bool
	err    error
}

var errCursorStopped = errors.New("no more ids are wanted")

func newIDCursor(ids *spill.Sorter, t *lake.Type) *idCursor {
	c := &idCursor{t: t}
	c.next, c.stop = iter.Pull2(func(yield func(uint64, []byte) bool) {
		c.err = ids.Each(func(number, id []byte) error {
			if !yield(binary.BigEndian.Uint64(number), id) {
				return errCursorStopped
			}
			return nil
		})
	})
	c.number, c.id, c.more = c.next()
	return c
}

// columnFor returns the ids of some rows, given in rising order, with null for an insert.
func (c *idCursor) columnFor(numbers []uint64) ([]*column.Vector, error) {
	ids := column.New(c.t)
	for _, number := range numbers {
		for c.more && c.number < number {
			c.number, c.id, c.more = c.next()
		}
		if c.more && c.number == number {
			ids.AppendPacked(c.id)
		} else {
			ids.AppendNull()
		}
	}
	return []*column.Vector{ids}, c.err
}
