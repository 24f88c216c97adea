package iceberg

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/format/rewriting"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// A manifest has no room for a file's clustering, so its name says it.
var clusteredName = lazy.Regexp(`lakefs-` + transactionPattern + `-z([0-9a-f]{16})\.parquet$`)

func clusteringOf(name string) string {
	const suffixSize = len("-z0123456789abcdef.parquet")
	if len(name) < suffixSize || !strings.HasPrefix(name[len(name)-suffixSize:], "-z") {
		return ""
	}
	match := clusteredName().FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return match[len(match)-1]
}

// placement is the Detail of a lake.FileSpec.
type placement struct {
	// Sequence is the file's data sequence number, or inherited.
	Sequence int64 `json:"sequence"`
	// Moved is set if the rows come from files of an older spec.
	Moved bool `json:"moved,omitzero"`

	// values has one value for each field of the current spec.
	values []*column.Vector
}

// fileFacts is all that is known of a finished file, as another process is told it.
type fileFacts struct {
	placement
	Name   string `json:"name"`
	SpecID int    `json:"spec_id"`
	// Partition has the values as bounds are encoded.
	Partition   []*[]byte   `json:"partition"`
	Rows        int64       `json:"rows"`
	Size        int64       `json:"size"`
	SortOrderID int         `json:"sort_order_id"`
	Metrics     fileMetrics `json:"metrics"`
}

// addedFile is the Detail of a file that a transaction has written.
type addedFile struct {
	fileFacts
	*entry
}

func (f *addedFile) record(snapshotID int64) entryRecord {
	record := entryRecord{Status: statusAdded, SnapshotID: &snapshotID, File: dataFileRecord{
		Location: f.location, Format: parquetFormat, Rows: f.rows, Size: f.size, fileMetrics: f.Metrics, SortOrderID: &f.SortOrderID,
	}}
	if f.sequence != inherited {
		record.Sequence = &f.sequence
	}
	return record
}

// fileSpec describes a file for the rows of one partition of the current spec.
func (x *transaction) fileSpec(place placement) (lake.FileSpec, error) {
	partition, _, err := x.shown.specs[x.current.id].partition(x.current.tuple(place.values).values)
	return lake.FileSpec{Partition: partition, Detail: place}, err
}

// Create takes a spec from a job, whose layout the file's rows must follow
// unless they are clustered.
func (x *transaction) Create(ctx context.Context, spec lake.FileSpec) (lake.FileWriter, error) {
	place, ok := spec.Detail.(placement)
	if !ok {
		return nil, errNoIntent
	}
	facts := fileFacts{placement: place, Name: x.dataPrefix + hive.Stored(x.table.store, storedFolder(spec.Partition)) + x.freshName(), SpecID: x.current.id}
	if spec.Clustering != "" {
		facts.Name += "-z" + rewriting.ShortTag(spec.Clustering)
	} else {
		facts.SortOrderID = x.sortOrderID
	}
	facts.Name += ".parquet"
	for _, value := range place.values {
		if value.IsNull(0) {
			facts.Partition = append(facts.Partition, nil)
		} else {
			facts.Partition = append(facts.Partition, new(boundOf(value, 0)))
		}
	}
	stored, err := x.table.store.Create(ctx, facts.Name)
	if err != nil {
		return nil, err
	}
	return &fileWriter{stored, x, facts}, nil
}

type fileWriter struct {
	storage.Writer
	transaction *transaction
	facts       fileFacts
}

func (w *fileWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.facts.Size += int64(n)
	return n, err
}

func (w *fileWriter) Finish(summary lake.Summary) (*lake.File, error) {
	x := w.transaction
	stats, ok := summary.Stats.(*pqwrite.Stats)
	if !ok {
		return nil, errNoIntent
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if !x.joined {
		x.own(w.facts.Name)
	}
	w.facts.Rows, w.facts.Metrics = summary.Rows, x.modes.measure(stats)
	return x.show(w.facts)
}

// show returns a new file as a snapshot will have it.
func (x *transaction) show(facts fileFacts) (*lake.File, error) {
	data := &entry{
		location: x.meta.locate(facts.Name), source: facts.Name, partition: x.current.tuple(facts.values), rows: facts.Rows, size: facts.Size,
		sequence: facts.Sequence, fileSequence: inherited, firstRowID: unassigned,
		metrics: new(metricsPacker).pack(&dataFileRecord{Rows: facts.Rows, fileMetrics: facts.Metrics}),
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	file, err := x.shown.newFile(data, deleteSet{})
	if err != nil {
		return nil, err
	}
	file.Detail = &addedFile{facts, data}
	return file, nil
}

func (x *transaction) ownFile(file *lake.File) (*addedFile, error) {
	added, ok := file.Detail.(*addedFile)
	if !ok || !x.wrote(added.Name) {
		return nil, notOurs(file.Source)
	}
	return added, nil
}

func (x *transaction) wrote(name string) bool {
	writer, _ := writerOf(name)
	return writer == x.id && (fs.ValidPath(name) || isOutside(name) && owns(x.table.store, name))
}

func notOurs(name string) error {
	return fmt.Errorf("%w: %.300q was not written by this transaction", lake.ErrInvalid, name)
}

func (x *transaction) MarshalFile(file *lake.File) ([]byte, error) {
	added, err := x.ownFile(file)
	if err != nil {
		return nil, err
	}
	return json.Marshal(added.fileFacts)
}

func (x *transaction) UnmarshalFile(data []byte) (*lake.File, error) {
	var facts fileFacts
	switch err := json.Unmarshal(data, &facts); {
	case err != nil:
		return nil, fmt.Errorf("%w: not a file of an Iceberg table: %w", lake.ErrInvalid, err)
	case !x.wrote(facts.Name):
		return nil, notOurs(facts.Name)
	case facts.SpecID != x.current.id || len(facts.Partition) != len(x.current.fields):
		return nil, settle.Conflict("the table's partition spec has changed")
	}
	stored := make([]any, len(facts.Partition))
	for i, bound := range facts.Partition {
		if bound == nil {
			continue
		}
		if stored[i] = storedBound(x.current.fields[i].result, *bound); stored[i] == nil {
			return nil, notOurs(facts.Name)
		}
	}
	var err error
	if facts.values, err = x.current.vectors(stored); err != nil {
		return nil, err
	}
	return x.show(facts)
}
