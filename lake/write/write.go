// Package write changes the rows of native, Delta and Iceberg tables. Each function makes one
// commit or none: [Write] appends, overwrites or upserts, and others delete
// rows, restore a version, convert a table and import a folder.
package write

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/lakefs/lakefs/internal/format/anchor"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/manifest"
	"github.com/lakefs/lakefs/lake/storage"
)

// Options says how to write. The zero value appends.
type Options struct {
	// Key is the partition key of a new lake. An existing lake refuses any but
	// its own, which nil stands for.
	Key lake.Key
	// Overwrite replaces the lake's rows: all, or those that Where selects.
	Overwrite bool
	Where     lake.Filter
	// Upsert names the fields of a key, separated by commas unless the rows have
	// a field of that whole name. A new row replaces the rows with its values
	// there, earlier new ones too, and a row that lacks one is bad. A value from
	// CSV matches as a bare value in a filter does.
	Upsert string
	// UpsertAlso names more fields of that key, in the same way.
	UpsertAlso []string

	// Token, if set, is committed with the rows. If the table has seen it, or a later
	// one of its application, nothing is written.
	Token lake.Token

	// TableFormat is that of a new table: by default Native, or Iceberg in a catalog.
	TableFormat lake.Format
	// Types lists the types of new columns, as in "id:long,price:decimal(9,2)". Those
	// of the others are inferred from all of the input. A native lake has none.
	Types string
	// AddColumns adds the fields that the table's schema lacks, which otherwise make bad rows.
	AddColumns bool
	// Properties are those of a new Delta or Iceberg table.
	Properties map[string]string

	// Format is "jsonl", "json", "csv", "tsv" or "parquet", or "" to detect it.
	Format string
	// Encoding names the inputs' character set, as in "windows-1252". UTF-8 and
	// UTF-16 need no name.
	Encoding string
	CSV      CSVOptions
	// Rejects, if not nil, takes the bad rows, one a line, and the others are
	// committed. Otherwise a bad row fails the write. If it has a Sync method, as
	// a file does, that is called before the commit.
	Rejects io.Writer

	// TargetSize is the size of file to aim for, or 0 for the table's setting or 128 MiB.
	TargetSize int64
	// Memory is how many bytes to hold before spilling to the temporary folder,
	// or 0 for 512 MiB.
	Memory int64
	// Jobs is how many things to work on at once, or 0 for one a processor.
	Jobs int
	// Progress is told of the bytes of input that have been read.
	Progress lake.Progress

	// converts is set for the rows of another table.
	converts bool
	// tokenRows is set if the Token numbers rows, and counts those of this write.
	tokenRows int64
	// doubt and anchor are set for a batch of a session.
	doubt  *doubt
	anchor *anchor.Table
}

// CSVOptions settles what would otherwise be detected in CSV and TSV.
type CSVOptions struct {
	Delimiter byte
	// HeaderLine is the line that names the columns, counted from 1.
	HeaderLine int
	// Columns names the columns of inputs that have no header.
	Columns []string
	// Nulls are the cells that stand for null, besides the empty one.
	Nulls []string
	// DecimalComma reads numbers such as 1.234,5.
	DecimalComma bool
	// DateFormats, in strftime's terms, describe dates. A column in which most
	// cells fit one is rewritten in ISO 8601, and its other cells make bad rows.
	DateFormats []string
}

// Result says what a write committed.
type Result struct {
	// Version is the new version, or the newest if there was nothing to do.
	Version      lake.Version `json:"version"`
	Rows         int64        `json:"rows"`
	FilesAdded   int          `json:"files_added"`
	FilesRemoved int          `json:"files_removed"`
	// RowsReplaced counts the rows that an overwrite or an upsert took out.
	RowsReplaced int64 `json:"rows_replaced"`
	RowsRejected int64 `json:"rows_rejected"`
	// Skipped is set if the table had seen Options.Token.
	Skipped bool `json:"skipped,omitzero"`
	// Warnings are things the user should be told, such as why rows were rejected.
	Warnings []string `json:"-"`
	// WarningErrors holds the same warnings as errors.
	WarningErrors []error `json:"-"`
}

func (r *Result) warn(warnings ...error) {
	r.WarningErrors, r.Warnings = append(r.WarningErrors, warnings...), append(r.Warnings, remedy.Texts(warnings)...)
}

// Write commits the rows of the inputs to the table in a store, and creates the
// table if the store is empty. Rows keep their order within a partition, and in a
// native lake their bytes. After an error nothing is committed and no file is left.
func Write(ctx context.Context, store storage.Store, inputs []Input, options Options) (Result, error) {
	return (&Destination{place: writing.Place{Store: store}}).Write(ctx, inputs, options)
}

// Write is the function Write for a table anywhere, as in a catalog.
func (d *Destination) Write(ctx context.Context, inputs []Input, options Options) (Result, error) {
	if err := options.check(); err != nil {
		return Result{}, err
	}
	rows, err := newInputSupply(inputs, options)
	if err != nil {
		return Result{}, err
	}
	defer rows.close()
	if err := d.find(ctx); err != nil {
		return Result{}, err
	}
	if d.Table != nil && options.Token != (lake.Token{}) {
		// The commit looks again, but this spares reading the inputs.
		latest, err := writing.Outline(ctx, d.Table, nil)
		if err != nil {
			return Result{}, err
		}
		if seen, err := hasSeen(ctx, d.Table, latest, options.Token, 0, nil); seen || err != nil {
			return Result{Version: latest.Version, Skipped: seen}, err
		}
	}
	return d.write(ctx, rows, options)
}

func (d *Destination) write(ctx context.Context, rows supply, options Options) (Result, error) {
	switch format, err := d.format(options.TableFormat); {
	case err != nil:
		return Result{}, err
	case format != lake.Native:
		return d.writeTyped(ctx, format, rows, options)
	case options.Types != "" || len(options.Properties) > 0:
		return Result{}, remedy.ChooseTableFormat.For(fmt.Errorf("%w: types and properties need a schema, and a native lake has none", lake.ErrInvalid))
	}
	return d.writeNative(ctx, rows, options)
}

func (d *Destination) writeNative(ctx context.Context, rows supply, options Options) (Result, error) {
	table, txn, err := d.beginNative(ctx, options.Key)
	if err != nil {
		return Result{}, err
	}
	defer txn.Close()

	mode := newMode(options)
	defer mode.close()
	rejects := newRejects(options.Rejects)
	written, err := partwriter.Write(ctx, txn, func(emit input.Emit) error { return rows.produce(ctx, nil, emit) }, partwriter.Options{
		Key: txn.Key(), TargetSize: options.TargetSize, Memory: options.Memory, Jobs: options.Jobs,
		Store: table.Store(), Reject: rejects.add, Screen: mode.screen(),
	})
	if err == nil {
		err = rejects.finish(options.Overwrite && written.Rows == 0)
	}
	if err != nil {
		return Result{}, err
	}
	result, err := mode.commit(ctx, staged{table: table, txn: txn, files: written.Files, token: options.Token, tokenRows: options.tokenRows, doubt: options.doubt, operation: options.operation()})
	result.RowsRejected = rejects.count
	result.warn(slices.Concat(rows.warnings(), rejects.warnings(), written.Warnings(txn.Key(), result.Version == "1"))...)
	return result, err
}

func (o Options) operation() lake.Operation {
	switch {
	case o.converts:
		return lake.OpConvert
	case o.Overwrite:
		return lake.OpOverwrite
	case len(o.upsertKey()) > 0:
		return lake.OpUpsert
	}
	return lake.OpAppend
}

func (o Options) upsertKey() []string {
	if o.Upsert == "" {
		return o.UpsertAlso
	}
	return append([]string{o.Upsert}, o.UpsertAlso...)
}

func (o Options) check() error {
	switch {
	case o.Overwrite && len(o.upsertKey()) > 0:
		return fmt.Errorf("%w: an overwrite and an upsert cannot be combined", lake.ErrInvalid)
	case !o.Overwrite && !o.Where.Empty():
		return fmt.Errorf("%w: a filter chooses the rows that an overwrite replaces, and this is no overwrite", lake.ErrInvalid)
	}
	return nil
}

// beginNative starts a transaction on the lake, which may be new.
func (d *Destination) beginNative(ctx context.Context, key lake.Key) (table lake.Writable, _ lake.Transaction, err error) {
	if err := partwriter.CheckKey(key); err != nil {
		return nil, nil, remedy.ChooseTableFormat.For(err)
	}
	if d.Table == nil {
		table, err = manifest.OpenOrCreate(ctx, d.place.Store, key)
	} else {
		table, err = lake.AsWritable(d.Table)
	}
	if err != nil {
		return nil, nil, err
	}
	txn, err := table.Begin(ctx)
	if err != nil {
		return nil, nil, err
	}
	if key != nil && !slices.EqualFunc(key, txn.Key(), sameButForQuotes) {
		_ = txn.Close()
		return nil, nil, remedy.KeepKey.For(fmt.Errorf("%w: the partition key of %s is %q, not %q", lake.ErrInvalid, d.Location(), txn.Key(), key))
	}
	return table, txn, nil
}

// sameButForQuotes lets a key in quotes name a lake's own, which may lack them.
func sameButForQuotes(a, b lake.KeyPart) bool {
	a.Field, b.Field = fieldname.Unquote(a.Field), fieldname.Unquote(b.Field)
	return a == b
}
