package write

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	_ "github.com/lakefs/lakefs/compact" // sets rewriting.Remainder
	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/internal/format/rewriting"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/colwriter"
	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// typedChange is one commit to a table with a schema. Its table is nil if that is new.
type typedChange struct {
	staged
	txn        writing.Transaction
	target     *writing.Target
	memory     int64
	jobs       int
	targetSize int64
	// store is nil for a new table in a catalog.
	store storage.Store
	// written describes the files of new rows.
	written partwriter.Result

	// restage, if set, writes the new rows once those that they replace are known.
	restage func(ctx context.Context, latest *lake.Snapshot, r removal) (updated int64, err error)
	// feedNew, if set, adds the new rows to a change feed.
	feedNew func(ctx context.Context, feed *colwriter.Writer) error
	// lastFrom and edits are those of the last attempt to commit.
	lastFrom []string
	edits    *writing.Edits
}

func newTypedChange(table lake.Writable, txn writing.Transaction, options Options) *typedChange {
	c := &typedChange{
		txn: txn, target: txn.Target(), targetSize: options.TargetSize,
		memory: cmp.Or(max(options.Memory, 0), defaults.Memory), jobs: cmp.Or(max(options.Jobs, 0), runtime.GOMAXPROCS(0)),
	}
	c.staged = staged{table: table, txn: txn, base: c.target.Snapshot, token: options.Token, tokenRows: options.tokenRows, doubt: options.doubt, mustCommit: table == nil, amend: c.amend}
	if c.operation = options.operation(); table != nil {
		c.store = table.Store()
	} else if !options.converts {
		c.operation = lake.OpAppend
	}
	return c
}

// writeFiles finishes the files that fill writes.
func (c *typedChange) writeFiles(ctx context.Context, options colwriter.Options, fill func(*colwriter.Writer) error) (partwriter.Result, error) {
	options.TargetSize, options.Memory, options.Jobs, options.Store = c.targetSize, c.memory, c.jobs, c.store
	out := colwriter.NewWriter(c.txn, options)
	defer out.Close()
	if err := fill(out); err != nil {
		return partwriter.Result{}, err
	}
	return out.Finish(ctx)
}

// remover rewrites a file that keeps some rows, unless the table deletes by position.
func (c *typedChange) remover(find func(context.Context, []*cut) error) *remover {
	r := &remover{jobs: c.jobs, find: find, byPosition: c.target.Vectors}
	if r.byPosition {
		return r
	}
	r.keep = func(ctx context.Context, cut *cut, atOnce int) (err error) {
		cut.remainders, err = rewriting.Remainder(ctx, rewriting.Cut{
			Table: c.table, Transaction: c.txn, Snapshot: r.snapshot, File: cut.file, Positions: &cut.rows,
			Memory: c.memory / 2 / int64(atOnce), Workers: max(c.jobs/atOnce, 1),
		})
		if kept := countRows(cut.remainders); err == nil && kept != cut.live-cut.count() {
			return damage.In(cut.file.Source, "%d of its %d rows should stay, and %d did", cut.live-cut.count(), cut.live, kept)
		}
		return err
	}
	return r
}

// amend completes a change that takes out some rows, and returns the files of its new ones.
func (c *typedChange) amend(ctx context.Context, latest *lake.Snapshot, r removal, change *lake.Change) ([]*lake.File, error) {
	var from []string
	for _, file := range r.from {
		from = append(from, file.Path)
	}
	if c.edits == nil || !slices.Equal(from, c.lastFrom) {
		if err := c.stage(ctx, latest, r); err != nil {
			return nil, err
		}
	}
	c.lastFrom, c.edits.Deletes = from, nil
	for i, cut := range r.cuts {
		if c.target.Vectors && cut.keepsSome() {
			c.edits.Deletes = append(c.edits.Deletes, writing.RowDeletes{File: r.from[i], Positions: &cut.rows})
		}
	}
	change.Detail = c.edits
	return c.files, nil
}

// stage writes what depends on the rows that go.
func (c *typedChange) stage(ctx context.Context, latest *lake.Snapshot, r removal) (err error) {
	c.edits = &writing.Edits{Deleted: r.rows}
	gone := writing.Delete
	if c.restage != nil {
		if c.edits.Updated, err = c.restage(ctx, latest, r); err != nil {
			return err
		}
		c.edits.Deleted, gone = r.rows-c.edits.Updated, writing.Preimage
	}
	c.edits.Inserted = countRows(c.files) - c.edits.Updated
	if !c.target.Feed || r.partial == 0 && c.edits.Updated == 0 {
		return nil
	}
	options := colwriter.Options{Kind: writing.FeedFile, Extra: []lake.Field{writing.ChangeType}}
	feed, err := c.writeFiles(ctx, options, func(feed *colwriter.Writer) error {
		for _, cut := range r.cuts {
			if err := c.feedRows(ctx, feed, cut, gone); err != nil {
				return err
			}
		}
		if c.feedNew == nil {
			return nil
		}
		return c.feedNew(ctx, feed)
	})
	c.edits.Feed = feed.Files
	return err
}

func (c *typedChange) feedStaged(ctx context.Context, feed *colwriter.Writer) error {
	for _, file := range c.files {
		if err := c.feedRows(ctx, feed, &cut{file: file}, writing.Insert); err != nil {
			return err
		}
	}
	return nil
}

// feedRows adds the rows that a file loses, or all of them if it keeps none.
func (c *typedChange) feedRows(ctx context.Context, feed *colwriter.Writer, from *cut, changeType string) error {
	var slots []int32
	for batch, err := range (source.Query{ToCopy: true}).Read(ctx, from.file) {
		if err != nil {
			return err
		}
		slots = slots[:0]
		for i := range batch.Len {
			if !from.keepsSome() || from.rows.Contains(uint64(batch.Positions.At(i))) {
				slots = append(slots, int32(i))
			}
		}
		if len(slots) == 0 {
			continue
		}
		rows := typed.Cast(c.target.Schema, colwriter.Take(batch.Columns, slots), func(_ int, why error) { err = why })
		if err != nil {
			return fmt.Errorf("%s: %w", from.file.Source, err)
		}
		if err := feed.Write(ctx, rows, changeTypes(rows.Len, func(int) string { return changeType })); err != nil {
			return err
		}
	}
	return nil
}

func changeTypes(count int, of func(row int) string) *column.Vector {
	types := column.New(writing.ChangeType.Type)
	for row := range count {
		types.AppendBytes([]byte(of(row)))
	}
	return types
}
