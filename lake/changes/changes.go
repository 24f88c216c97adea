// Package changes tells how a table's rows have changed, in any table format.
// [Between] compares two versions, and a [Follower] gives each commit as it comes.
//
// A change is net, and duplicates count: a row that one version has twice and the
// other three times is inserted once. An update is a delete and an insert. Rows
// that were only rewritten, as by a compaction, are no change.
package changes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/internal/rows/lines"
	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/lake"
)

// Options says which changes to give. The zero value gives all.
type Options struct {
	// Where selects the rows whose changes are given.
	Where lake.Filter
	// Columns, named as for [lake.Type.Resolve], are all that rows show. Rows are
	// still compared whole.
	Columns []string
	// Memory is how many bytes to hold before spilling to the temporary folder,
	// or 0 for 512 MiB.
	Memory int64
}

// Kind says what happened to a row.
type Kind string

// The kinds of change.
const (
	Delete Kind = "delete"
	Insert Kind = "insert"
)

// Row is one row that was inserted or deleted.
type Row struct {
	Kind Kind
	// JSON is the row as a JSON object. It is valid until the next row is asked for.
	JSON []byte
}

// Diff is the change from one version to another. It reads rows only when asked for them.
type Diff struct {
	// From and To are the versions compared.
	From, To lake.Version

	// gone and come hold the rows to delete and to insert, and may have some in common.
	gone, come side
	memory     int64
	// explain may reword a failure to read.
	explain func(error) error
}

// side is some files, and how their rows are read.
type side struct {
	files []*lake.File
	query source.Query
}

func (s side) scan(memory int64) source.Scan {
	scan := s.query.Of(s.files)
	scan.Memory = memory
	return scan
}

// Rows yields the deleted rows and then the inserted ones, each in the order of
// their files, and ends after an error.
func (d *Diff) Rows(ctx context.Context) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for block, err := range relay(ctx, func(ctx context.Context, emit func(block) error) error {
			return d.each(ctx, []Kind{Delete, Insert}, emit)
		}) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			for line := range bytes.Lines(block.lines) {
				if !yield(Row{block.kind, line[:len(line)-1]}, nil) {
					return
				}
			}
		}
	}
}

// WriteInserted writes the inserted rows as JSON Lines. Each write is of whole lines.
func (d *Diff) WriteInserted(ctx context.Context, w io.Writer) error {
	return d.each(ctx, []Kind{Insert}, func(b block) error {
		_, err := w.Write(b.lines)
		return err
	})
}

// Count returns the numbers of rows. It reads no file for which the metadata tells.
func (d *Diff) Count(ctx context.Context) (inserted, deleted int64, err error) {
	if d.needsNetting() {
		left, err := d.net(ctx)
		if err != nil {
			return 0, 0, d.explain(err)
		}
		return int64(left[Insert].ordinals.GetCardinality()), int64(left[Delete].ordinals.GetCardinality()), nil
	}
	if inserted, err = d.come.scan(d.memory).Count(ctx); err == nil {
		deleted, err = d.gone.scan(d.memory).Count(ctx)
	}
	return inserted, deleted, d.explain(err)
}

// block is whole lines of one kind.
type block struct {
	kind  Kind
	lines []byte
}

func (d *Diff) needsNetting() bool { return len(d.gone.files) > 0 && len(d.come.files) > 0 }

func (d *Diff) side(kind Kind) side {
	if kind == Delete {
		return d.gone
	}
	return d.come
}

func (d *Diff) each(ctx context.Context, kinds []Kind, emit func(block) error) (err error) {
	var left map[Kind]*survivors
	if len(kinds) == 1 && len(d.side(kinds[0]).files) == 0 {
		return nil
	} else if d.needsNetting() {
		if left, err = d.net(ctx); err != nil {
			return d.explain(err)
		}
	}
	for _, kind := range kinds {
		var refused error
		scan := d.side(kind).scan(d.memory)
		use := func(lines []byte) error {
			refused = emit(block{kind, lines})
			return refused
		}
		if left != nil {
			err = left[kind].each(ctx, scan, use)
		} else {
			err = eachBlock(ctx, scan, use)
		}
		if err != nil {
			return cmp.Or(refused, d.explain(err))
		}
	}
	return nil
}

func eachBlock(ctx context.Context, scan source.Scan, use func(lines []byte) error) error {
	return lines.Blocks(func(w io.Writer) error { return scan.WriteJSON(ctx, w) }, use)
}

func (o Options) memory() int64 {
	if o.Memory <= 0 {
		return defaults.Memory
	}
	return o.Memory
}

var errUnwanted = errors.New("no more rows are wanted")

// relay yields what produce emits, on whichever goroutine. An item is valid until
// the next is asked for.
func relay[T any](ctx context.Context, produce func(context.Context, func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		items, wanted := make(chan T), make(chan bool)
		var failure error
		go func() {
			defer close(items)
			failure = produce(ctx, func(item T) error {
				if items <- item; !<-wanted {
					return errUnwanted
				}
				return nil
			})
		}()
		going := true
		for item := range items {
			if going = going && yield(item, nil); !going {
				cancel()
			}
			wanted <- going
		}
		if going && failure != nil {
			yield(*new(T), failure)
		}
	}
}
