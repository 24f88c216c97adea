package delta

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/format/fileindex"
	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/parquet/pqrows"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// builder turns entries into files, which share their partitions' memory.
type builder struct {
	*layout
	seen map[partitionValues]*partition
}

// partition is a file's typed partition values.
type partition struct {
	values    lake.Partition
	constants map[string]lake.Value
	// prefix is the folder and a slash, or "".
	prefix string
}

func (l *layout) newBuilder() *builder { return &builder{l, map[partitionValues]*partition{}} }

// maker is a builder for the index of a large table.
type maker struct{ *builder }

func (l *layout) newMaker() fileindex.Maker[*record] { return maker{l.newBuilder()} }

func (m maker) Place(r *record) (string, int64, error) {
	e := r.entry(m.store, false)
	path, _, err := m.place(e)
	return path, e.Size, err
}

func (m maker) File(r *record) *lake.File {
	file, _ := m.file(r.entry(m.store, true)) // only place can fail
	return file
}

// maxSeen bounds the partitions that a builder remembers.
const maxSeen = 4096

// minFilesPerJob is enough work to be worth a goroutine.
const minFilesPerJob = 512

// files shares the work among the processors.
func (l *layout) files(entries []*entry) ([]*lake.File, error) {
	files := make([]*lake.File, len(entries))
	size := max(minFilesPerJob, len(entries)/runtime.GOMAXPROCS(0)+1)
	jobs := (len(entries) + size - 1) / size
	return files, parallel.Each(context.Background(), jobs, jobs, func(_ context.Context, job int) (err error) {
		build := l.newBuilder()
		for i := job * size; i < min((job+1)*size, len(entries)) && err == nil; i++ {
			files[i], err = build.file(entries[i])
		}
		return err
	})
}

// place checks an entry, and returns its file's Path and partition.
func (b *builder) place(e *entry) (string, *partition, error) {
	if e.outside != nil {
		return "", nil, e.outside
	}
	if _, err := e.Vector.file(b.store); err != nil {
		return "", nil, fmt.Errorf("%w, for %s", err, e.source)
	}
	part, err := b.partition(e.PartitionValues)
	if err != nil {
		return "", nil, damage.InTable(b.store, logFolder, "the partition values of %s: %v", e.source, err)
	}
	if e.Size < 0 || e.Vector != nil && e.Vector.Cardinality < 0 {
		return "", nil, damage.InTable(b.store, logFolder, "%s has a negative size or count of deleted rows", e.source)
	}
	return part.prefix + pqrows.MountPath(nil, e.source, b.identity, e.Vector.id(), strconv.FormatInt(e.Size, 10)), part, nil
}

func (b *builder) file(e *entry) (*lake.File, error) {
	path, part, err := b.place(e)
	if err != nil {
		return nil, err
	}
	rows := &pqrows.Rows{Store: b.store, Source: e.source, Schema: b.schema, ByID: b.byID, Constants: part.constants, Delta: true}
	file := &lake.File{
		Path:   path,
		Source: e.source, Size: e.Size, Rows: countRecords(e.Stats), Modified: time.UnixMilli(e.ModificationTime),
		Order: e.order, Partition: part.values, Encoding: lake.Parquet, Verbatim: b.verbatim(e),
		Clustering: e.Tags.get(clusteringTag), Content: rows, Detail: e,
	}
	if e.Stats != "" {
		file.Stats = &fileStats{b.leaves, e.Stats}
	}
	if e.Vector != nil {
		rows.Edits = b.deletions(e)
		if file.DeletedRows = e.Vector.Cardinality; file.Rows >= 0 {
			file.Rows = max(file.Rows-file.DeletedRows, -1)
		}
	}
	return file, nil
}

func (l *layout) deletions(e *entry) func(context.Context) (pqrows.Edits, error) {
	return func(ctx context.Context) (pqrows.Edits, error) {
		deleted, err := e.Vector.read(ctx, l.store)
		if err != nil {
			return pqrows.Edits{}, fmt.Errorf("%w, for %s", err, e.source)
		}
		return pqrows.Edits{Deleted: deleted}, nil
	}
}

func (b *builder) partition(object partitionValues) (*partition, error) {
	if part, ok := b.seen[object]; ok {
		return part, nil
	}
	var texts map[string]lake.Value
	if object != "" {
		if err := json.Unmarshal([]byte(object), &texts, lenient); err != nil {
			return nil, err
		}
	}
	part := &partition{constants: map[string]lake.Value{}}
	for _, column := range b.partitions {
		value, err := parsePartitionValue(column.Type, lookUpFolded(texts, typed.StoredName(column)).Text)
		if err != nil {
			return nil, err
		}
		part.values = append(part.values, lake.PartitionValue{Name: column.Name, Value: value})
		part.constants[column.Name] = value
	}
	if len(part.values) > 0 {
		part.prefix = folderOf(part.values) + "/"
	}
	if len(b.seen) == maxSeen {
		clear(b.seen)
	}
	b.seen[object] = part
	return part, nil
}

// folderOf is Partition.Folder, except that it keeps a string which happens to
// spell Hive's null out of null's folder, where a compaction would merge the two.
func folderOf(values lake.Partition) string {
	segments := make([]string, len(values))
	for i, level := range values {
		if segments[i] = hive.Segment(level.Name, level.Value.Text); level.Value.Text == hive.DefaultPartition {
			segments[i] = strings.TrimSuffix(segments[i], "_") + "%5F"
		}
	}
	return strings.Join(segments, "/")
}

func parsePartitionValue(t *lake.Type, text string) (lake.Value, error) {
	switch {
	case text == "", text == hive.DefaultPartition && t.Kind != lake.TypeString:
		return lake.Value{}, nil
	case t.Kind == lake.TypeBinary:
		return coljson.BytesValue(t, []byte(text))
	}
	return coljson.Normalize(t, lake.Value{Kind: lake.Text, Text: text})
}
