package write

import (
	"context"
	"errors"
	"slices"

	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/colwriter"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/lake"
)

// A taker delivers the good rows of a write.
type taker func(deliver func(colwriter.Rows) error) error

// writeTyped is Write for a table with a schema. If another writer makes the table
// first, the rows go into that.
func (d *Destination) writeTyped(ctx context.Context, format lake.Format, rows supply, options Options) (Result, error) {
	w, err := newTypedWrite(rows, options)
	if err != nil {
		return Result{}, err
	}
	if d.Table != nil {
		return w.toTable(ctx, d.Table)
	}
	var result Result
	g := newGuess(rows)
	if g != nil {
		result, err = (&typedWrite{Options: options, rows: g, types: w.types}).toNewTable(ctx, d, format)
	}
	if g == nil || !g.proved && ctx.Err() == nil {
		result, err = w.toNewTable(ctx, d, format)
	}
	lost := errors.Is(err, lake.ErrConflict) || errors.Is(err, lake.ErrNotTable)
	if lost && !options.converts && result.RowsRejected == 0 && d.find(ctx) == nil && d.Table != nil && d.Table.Format() == format {
		return d.writeTyped(ctx, format, rows, options)
	}
	return result, err
}

func (w *typedWrite) toNewTable(ctx context.Context, d *Destination, format lake.Format) (Result, error) {
	txn, err := w.create(ctx, d, format)
	if err != nil {
		return Result{}, err
	}
	c := newTypedChange(nil, txn, w.Options)
	c.store = d.place.Store
	return w.run(ctx, c)
}

func (w *typedWrite) toTable(ctx context.Context, table lake.Table) (Result, error) {
	writable, err := changeable(table)
	if err != nil {
		return Result{}, err
	}
	txn, err := w.begin(ctx, writable.(writing.Table))
	if err != nil {
		return Result{}, err
	}
	return w.run(ctx, newTypedChange(writable, txn, w.Options))
}

// run takes in the rows, commits, and closes the transaction.
func (w *typedWrite) run(ctx context.Context, c *typedChange) (result Result, err error) {
	defer c.txn.Close()
	if w.anchor != nil && c.base != nil {
		if err := w.anchor.Check(c.base); err != nil {
			return Result{}, err
		}
	}
	c.mustCommit = c.mustCommit || w.addsColumns
	if err := w.Where.Check(c.target.Schema, c.txn.Key()); err != nil {
		return Result{}, err
	}
	rejects := newRejects(w.Rejects)
	intake := &colwriter.Intake{
		Transaction: c.txn, Inferred: w.inferred, Copied: w.converts, Where: w.Where.Typed(c.target.Schema),
		Reject: rejects.add, Memory: c.memory, Jobs: c.jobs,
	}
	if g, guessed := w.rows.(*guess); guessed {
		intake.Reject, intake.Witness = nil, g.prove
	} else if w.converts && w.Rejects == nil {
		intake.Reject = refuseToConvert
	}
	take := func(deliver func(colwriter.Rows) error) error {
		return intake.Run(ctx, func(emit input.Emit) error { return w.rows.produce(ctx, c.target.Schema, emit) }, deliver)
	}
	if len(w.upsertKey()) > 0 {
		result, err = c.upsert(ctx, w.upsertKey(), intake, take, rejects)
	} else {
		result, err = w.appendOrOverwrite(ctx, c, take, rejects)
	}
	result.RowsRejected = rejects.count
	if err != nil {
		return Result{RowsRejected: rejects.count}, err
	}
	key := colwriter.Requested(c.txn.Key(), c.target.Properties)
	result.warn(slices.Concat(w.rows.warnings(), w.warnings, rejects.warnings(), c.written.Warnings(key, c.table == nil))...)
	return result, nil
}

func (w *typedWrite) appendOrOverwrite(ctx context.Context, c *typedChange, take taker, rejects *rejects) (Result, error) {
	var err error
	c.written, err = c.writeFiles(ctx, colwriter.Options{}, func(out *colwriter.Writer) error {
		return take(func(rows colwriter.Rows) error { return out.WritePieces(ctx, rows.Pieces) })
	})
	if err == nil {
		err = rejects.finish(w.Overwrite && c.written.Rows == 0)
	}
	if c.files = c.written.Files; err != nil {
		return Result{}, err
	}
	if !w.Overwrite || c.table == nil {
		return c.append(ctx)
	}
	c.feedNew = c.feedStaged
	return overwrite{w.Options}.commitWith(ctx, &c.staged, c.remover(findMatching(w.Where.Typed(c.base.Schema), c.jobs, nil)))
}
