package write

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/internal/rows/transform"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/scan"
)

// ConvertOptions says which rows Convert copies, and into what. Its fields are as in Options.
type ConvertOptions struct {
	TableFormat lake.Format
	// Where selects the rows. Key is nil for that of the source.
	Where      lake.Filter
	Key        lake.Key
	Types      string
	Properties map[string]string
	Rejects    io.Writer

	TargetSize, Memory int64
	Jobs               int
	// Progress is told of the bytes of the source's files that have been read.
	Progress lake.Progress
}

// Convert makes a new table with the rows of a snapshot of any format, on which the
// caller holds a lease. It commits once or leaves nothing.
func (d *Destination) Convert(ctx context.Context, from *lake.Snapshot, options ConvertOptions) (Result, error) {
	if err := d.find(ctx); err != nil {
		return Result{}, err
	} else if d.Table != nil {
		return Result{}, fmt.Errorf("%w: %s is a table already, and a conversion makes a new one", lake.ErrInvalid, d.Location())
	}
	format, err := d.format(options.TableFormat)
	if err == nil {
		err = options.Where.Check(from.Schema, from.Key)
	}
	if err != nil {
		return Result{}, err
	}
	where := options.Where.Typed(from.Schema)
	for file := range from.Files.All() {
		if err := checkLevels(where, file); err != nil {
			return Result{}, err
		}
	}
	rows := &tableSupply{schema: from.Schema, progress: options.Progress}
	rows.scan = source.Query{Filter: where, ToCopy: true}.Of(scan.Select(from, options.Where).Files)
	for _, file := range rows.scan.Files {
		rows.total += file.Size
	}
	if rows.scan.Memory = options.Memory; options.Key == nil {
		options.Key = rows.keyOf(from, format)
	}
	return d.write(ctx, rows, Options{
		TableFormat: format, Key: options.Key, Types: options.Types, Properties: options.Properties, Rejects: options.Rejects,
		TargetSize: options.TargetSize, Memory: options.Memory, Jobs: options.Jobs, converts: true,
	})
}

// tableSupply reads the rows of a table.
type tableSupply struct {
	schema   *lake.Type
	scan     source.Scan
	progress lake.Progress
	total    int64
	warned   []error
}

// keyOf returns as much of a snapshot's key as a format can have.
func (s *tableSupply) keyOf(from *lake.Snapshot, format lake.Format) lake.Key {
	key := lake.Key{}
	for _, part := range from.Key {
		switch _, isSized := transform.Parse(string(part.Transform)); {
		case from.Schema != nil && part.Transform != lake.Identity && from.Schema.Lookup(part.Name) != nil && format == lake.Native:
			key = append(key, lake.KeyPart{Name: part.Name, Field: part.Name})
		case from.Schema != nil && from.Schema.Lookup(fieldname.Unquote(part.Field)) == nil:
			s.warned = append(s.warned, fmt.Errorf("the key's part %s is left out, since the rows have no such column", lake.Key{part}))
		case partwriter.CheckKey(lake.Key{part}) != nil && (format == lake.Native || !isSized):
			s.warned = append(s.warned, fmt.Errorf("the key's part %s is left out, since the new table has no such transform", lake.Key{part}))
		case format == lake.Delta && part.Transform == lake.Identity && s.mayHaveEmptyText(part):
			s.warned = append(s.warned, fmt.Errorf("the key's part %s is left out, since Delta would turn its empty text into null", lake.Key{part}))
		default:
			key = append(key, part)
		}
	}
	return key
}

func (s *tableSupply) mayHaveEmptyText(part lake.KeyPart) bool {
	return slices.ContainsFunc(s.scan.Files, func(file *lake.File) bool {
		return slices.ContainsFunc(file.Partition, func(level lake.PartitionValue) bool {
			return level.Name == part.Name && level.Value.Text == "" && (level.Value.Kind == lake.Text || level.Mixed)
		})
	})
}

func (s *tableSupply) warnings() []error { return s.warned }

func (s *tableSupply) survey(ctx context.Context, _ *lake.Type) (*typed.Inferred, error) {
	if s.schema != nil {
		return &typed.Inferred{Schema: typed.Plain(s.schema, true)}, nil
	}
	s.total *= 2
	return inferFrom(ctx, func(emit input.Emit) error { return s.produce(ctx, nil, emit) })
}

func (s *tableSupply) produce(ctx context.Context, schema *lake.Type, emit input.Emit) error {
	return input.FromSource(s.scan.Read(ctx), schema != nil, func(file *lake.File) { s.progress.Report(file.Size, s.total) }, emit)
}

// refuseToConvert ends a conversion at a value that the new table's type cannot hold.
func refuseToConvert(fault *input.Error, _ []byte) error {
	return remedy.NameTypesOrSetAside.For(fmt.Errorf("%w: %s, row %d: %w; no table was made", lake.ErrUnsupported, fault.Name, fault.Line, fault.Err))
}
