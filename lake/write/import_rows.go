package write

import (
	"bufio"
	"context"
	"fmt"
	"hash/maphash"
	"io"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/pipeline/prefetch"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// source opens a stored file, whose bytes also go to copyTo as they are read.
func (p *ImportPlan) source(ctx context.Context, name string, copyTo io.Writer) input.Source {
	return input.Source{Name: p.store.Location() + "/" + name, Open: func() (io.ReadCloser, error) {
		file, err := p.store.Open(ctx, name)
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(storage.NewReader(file), copyTo), file}, nil
	}}
}

// eachRow calls use with each row of a file, parsed, and with its values of the
// key. An error from use is placed at the row's line.
func (p *ImportPlan) eachRow(ctx context.Context, file *foundFile, copyTo io.Writer, use func([]byte, *jsonrow.Row, []lake.Value) error) error {
	var parsed jsonrow.Row
	picker := jsonrow.NewPicker(p.key.Fields())
	return input.ReadJSON(p.source(ctx, file.Name, copyTo), func(block *input.Block) error {
		defer block.Release()
		for row := range block.Rows() {
			err := parsed.Parse(row.JSON)
			if err == nil {
				err = use(row.JSON, &parsed, picker.PickFrom(&parsed))
			}
			if err != nil {
				return &input.Error{Name: block.Name(), Line: row.Line, Err: err}
			}
		}
		return context.Cause(ctx)
	})
}

// expectFiles lets an object store fetch the files before their turn.
func (p *ImportPlan) expectFiles(ctx context.Context) (_ context.Context, stop func()) {
	var files []*lake.File
	if storage.TraitsOf(p.store).Remote {
		for _, file := range p.files {
			files = append(files, &lake.File{Source: file.Name, Size: file.info.Size, Encoding: lake.JSONLines})
		}
	}
	return prefetch.Expect(ctx, files, p.options.Memory)
}

func (p *ImportPlan) inspectAll(ctx context.Context) error {
	ctx, stop := p.expectFiles(ctx)
	defer stop()
	var total int64
	for _, file := range p.files {
		total += file.info.Size
	}
	return parallel.Each(ctx, len(p.files), p.options.Jobs, func(ctx context.Context, i int) error {
		defer p.options.Progress.Report(p.files[i].info.Size, total)
		return p.inspect(ctx, p.files[i])
	})
}

// inspect checks a file's rows, and decides what to do with it.
func (p *ImportPlan) inspect(ctx context.Context, file *foundFile) error {
	// The file is well-formed if its bytes are those that a rewrite would give.
	var stored, rewritten maphash.Hash
	rewritten.SetSeed(stored.Seed())
	var stats jsonrow.Collector
	var partition lake.Partition
	err := p.eachRow(ctx, file, &stored, func(json []byte, row *jsonrow.Row, values []lake.Value) error {
		_, _ = rewritten.Write(json) // a Hash never fails
		_ = rewritten.WriteByte('\n')
		if stats.AddParsed(row); partition == nil {
			partition = make(lake.Partition, len(values))
			for i, value := range values {
				partition[i] = lake.PartitionValue{Name: p.key[i].Name, Value: value}
			}
		}
		for i, value := range values {
			partition[i].Mixed = partition[i].Mixed || value != partition[i].Value
			if err := file.compare(file.partition[i], value, row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	file.Rows, file.Action = stats.Rows(), ImportRewrite
	_, canLink := storage.As[storage.Linker](p.store)
	wellFormed := stored.Sum64() == rewritten.Sum64()
	_ = stored.WriteByte('\n')
	switch {
	case file.Rows == 0:
		file.Action, file.Reason = ImportDrop, "it has no rows"
	case file.Reason != "":
	case stored.Sum64() == rewritten.Sum64():
		file.Reason = "it lacks a final newline"
	case !wellFormed:
		file.Reason = "it is compressed, or not laid out as plain JSON Lines"
	case !canLink:
		file.Reason = "the store cannot link files"
	default:
		file.Action, file.summary = ImportLink, lake.Summary{Rows: file.Rows, Stats: stats.Stats(), Partition: partition}
	}
	return nil
}

// compare checks a row's value against its folder's, and notes a reason to
// rewrite the file. Where they disagree, keeping either would lose the other.
func (f *foundFile) compare(folder lake.PartitionValue, value lake.Value, row *jsonrow.Row) error {
	switch {
	case value.Kind != lake.Nested && (value.Text == folder.Value.Text || value.Text == hive.DefaultPartition && folder.Value.Kind == lake.Null):
	case value.Kind == lake.Null && !row.Has(folder.Name):
		f.Reason = fmt.Sprintf("%q is only in the folder's name", folder.Name)
	case value.Kind == lake.Number && sameNumber(folder.Value.Text, value):
		f.Reason = fmt.Sprintf("the folder spells %q in another way than the rows", folder.Name)
	default:
		spelt, _ := value.MarshalJSON() // never fails
		return remedy.WriteFiles.For(fmt.Errorf("%q is %.40s, but the folder says %q, so it cannot be imported until they agree",
			folder.Name, spelt, folder.Value.Text))
	}
	return nil
}

// sameNumber allows for leading zeros, as in month=01.
func sameNumber(text string, number lake.Value) bool {
	for len(text) > 1 && text[0] == '0' && text[1] != '.' {
		text = text[1:]
	}
	return jsonrow.IsNumber([]byte(text)) && lake.Compare(lake.Value{Kind: lake.Number, Text: text}, number) == 0
}

// completedRows produces a file's rows, each with the partition values that it lacked.
func (p *ImportPlan) completedRows(ctx context.Context, file *foundFile) func(input.Emit) error {
	members := make([][]byte, len(file.partition))
	for i, level := range file.partition {
		name, _ := lake.Value{Kind: lake.Text, Text: level.Name}.MarshalJSON() // never fails
		value, _ := level.Value.MarshalJSON()
		members[i] = fmt.Appendf(nil, "%s:%s", name, value)
	}
	write := func(w io.Writer) error {
		out := bufio.NewWriter(w)
		err := p.eachRow(ctx, file, io.Discard, func(json []byte, row *jsonrow.Row, values []lake.Value) error {
			line, empty := append(out.AvailableBuffer(), json[:len(json)-1]...), row.IsEmpty()
			for i, level := range file.partition {
				if values[i].Kind == lake.Null && level.Value.Kind != lake.Null {
					if !empty {
						line = append(line, ',')
					}
					line, empty = append(line, members[i]...), false
				}
			}
			_, err := out.Write(append(line, '}', '\n'))
			return err
		})
		if err != nil {
			return err
		}
		return out.Flush()
	}
	return func(emit input.Emit) error { return input.Lines(file.Name, write, emit) }
}
