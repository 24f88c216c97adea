package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/colwriter"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// typedWrite is a write to a table that has a schema, or is to get one.
type typedWrite struct {
	Options
	rows supply
	// types holds Options.Types.
	types *lake.Type
	// inferred is the schema that the rows asked for, if they were surveyed.
	inferred *lake.Type
	// addsColumns is set if the commit is needed even without rows.
	addsColumns bool
	warnings    []error
}

func newTypedWrite(rows supply, options Options) (w *typedWrite, err error) {
	w = &typedWrite{Options: options, rows: rows, types: &lake.Type{Kind: lake.TypeStruct}}
	if options.Types != "" {
		w.types.Fields, err = typed.ParseFields(options.Types)
	}
	return w, err
}

// create starts the transaction that makes a table for the rows.
func (w *typedWrite) create(ctx context.Context, d *Destination, name lake.Format) (writing.Transaction, error) {
	format := writing.Formats[name]
	if format == nil {
		return nil, fmt.Errorf("%w: making %s tables", lake.ErrUnsupported, name)
	}
	if err := d.checkEmpty(ctx); err != nil {
		return nil, err
	}
	schema, err := w.survey(ctx, &lake.Type{Kind: lake.TypeStruct})
	if err != nil {
		return nil, err
	}
	if len(schema.Fields) == 0 {
		return nil, remedy.NameTypes.For(fmt.Errorf("%w: a new %s table needs a column, and the input has none", lake.ErrInvalid, name))
	}
	definition := writing.Definition{Operation: lake.OpAppend, Schema: schema, Key: w.Key, Properties: w.Properties}
	if w.converts {
		definition.Operation = lake.OpConvert
	}
	if definition, err = colwriter.FitKey(format, definition); err != nil {
		return nil, err
	}
	w.inferred = schema
	return format.Create(ctx, d.place, definition)
}

// survey returns a schema for the rows, in which Types has had its say.
func (w *typedWrite) survey(ctx context.Context, existing *lake.Type) (*lake.Type, error) {
	settled := typed.Extend(existing, w.types)
	inferred, err := w.rows.survey(ctx, settled)
	if err != nil {
		return nil, err
	}
	isSettled := func(path string) bool {
		path, _, _ = strings.Cut(path, "[]")
		return settled.Lookup(path) != nil
	}
	for _, warning := range inferred.Warnings {
		if !isSettled(warning.Path) {
			w.warnings = append(w.warnings, errors.New(warning.String()))
		}
	}
	if _, isBatch := w.rows.(batchSupply); isBatch {
		w.warnOfUnseen(slices.DeleteFunc(inferred.Unseen, isSettled))
	}
	schema := inferred.Schema
	for _, field := range w.types.Fields {
		path, err := schema.Resolve(field.Name)
		switch {
		case err == nil && !path.InMap:
			schema = typed.WithType(schema, path.Indexes, field.Type)
		case existing.Lookup(field.Name) != nil:
		default:
			if schema = colwriter.WithFields(schema, field); len(inferred.Schema.Fields) > 0 {
				w.warnings = append(w.warnings, fmt.Errorf("a type is given for %q, which no row has; it becomes a column of nulls", field.Name))
			}
		}
	}
	return schema, nil
}

// warnOfUnseen names the new columns whose types a stream has had to settle without a value.
func (w *typedWrite) warnOfUnseen(paths []string) {
	const maxNamed = 10
	var names []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		names = append(names, fmt.Sprintf("%.200q", path))
	}
	if len(paths) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-maxNamed))
	}
	if len(names) > 0 {
		w.warnings = append(w.warnings, remedy.NameTypes.For(fmt.Errorf(
			"there are only nulls so far in %s, so the type is string, which cannot hold later numbers or other values", strings.Join(names, ", "))))
	}
}

// begin starts a transaction on a table, with the columns that the rows are to add.
func (w *typedWrite) begin(ctx context.Context, table writing.Table) (writing.Transaction, error) {
	intent := writing.Intent{Operation: w.operation()}
	txn, err := table.BeginFor(ctx, intent)
	if err != nil {
		return nil, err
	}
	if err = w.checkFits(table, txn); err == nil && !w.AddColumns {
		return txn, nil
	}
	began := txn.Target().Snapshot
	if _ = txn.Close(); err != nil {
		return nil, err
	}
	found, err := w.survey(ctx, began.Schema)
	if err != nil {
		return nil, err
	}
	latest, err := writing.Outline(ctx, table, nil)
	if err != nil {
		return nil, err
	}
	if w.inferred = typed.Extend(latest.Schema, found); w.inferred != latest.Schema {
		intent.Schema, w.addsColumns = w.inferred, true
	}
	return table.BeginFor(ctx, intent)
}

// checkFits refuses options that describe another table than this one. Those that
// made it pass, so that one command serves for the first write and for later ones.
func (w *typedWrite) checkFits(table lake.Table, txn writing.Transaction) error {
	target, location := txn.Target(), table.Store().Location()
	if key := colwriter.Requested(txn.Key(), target.Properties); w.Key != nil && !slices.EqualFunc(w.Key, key, namesPart) {
		return remedy.KeepKey.For(fmt.Errorf("%w: the partition key of %s is %q, not %q", lake.ErrInvalid, location, key, w.Key))
	}
	for _, field := range w.types.Fields {
		switch path, err := target.Schema.Resolve(field.Name); {
		case err != nil && !w.AddColumns:
			return err
		case err == nil && typed.Name(path.Type) != typed.Name(field.Type):
			return fmt.Errorf("%w: the column %q of %s has the type %s, not %s; a write changes no column's type",
				lake.ErrInvalid, field.Name, location, typed.Name(path.Type), typed.Name(field.Type))
		}
	}
	for name, value := range w.Properties {
		if own, has := target.Properties[name]; has && own != value {
			w.warnings = append(w.warnings, fmt.Errorf("the table's property %s stays %q, since a write sets only a new table's", name, own))
		}
	}
	return nil
}

// namesPart also lets a part stand for the generated column of its name.
func namesPart(given, own lake.KeyPart) bool {
	return sameButForQuotes(given, own) || given.Name == own.Name && own.Transform == lake.Identity
}
