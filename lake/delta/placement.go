package delta

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

const (
	feedFolder = "_change_data"
	// maxSegment keeps folders' names within every store's limits. Only the log's
	// partition values count, so a name may be cut.
	maxSegment = 160
)

// placement is where a new file goes. It is the Detail of a lake.FileSpec.
type placement struct {
	folder string
	values partitionValues
	order  int64
}

// Spec implements writing.Transaction.
func (x *rowsTransaction) Spec(kind writing.FileKind, partition []*column.Vector) (lake.FileSpec, error) {
	var place placement
	if kind == writing.FeedFile {
		place.folder = feedFolder
	}
	texts := map[string]*string{}
	for i, column := range x.layout.partitions {
		name, text := typed.StoredName(column), spellPartitionValue(partition[i])
		if !partition[i].IsNull(0) && (text == "" || !utf8.ValidString(text)) {
			return lake.FileSpec{}, fmt.Errorf("%q is %.40q, and Delta keeps a partition value only if it is UTF-8 and not empty", column.Name, text)
		}
		if texts[name] = nil; text != "" {
			texts[name] = &text
		}
		segment := hive.Segment(name, text)
		place.folder = path.Join(place.folder, strings.ToValidUTF8(segment[:min(len(segment), maxSegment)], ""))
	}
	values, err := json.Marshal(texts, json.Deterministic(true))
	if err != nil {
		return lake.FileSpec{}, err
	}
	place.values = partitionValues(values)
	typed, err := x.layout.newBuilder().partition(place.values)
	if err != nil {
		return lake.FileSpec{}, err
	}
	return lake.FileSpec{Partition: typed.values, Detail: place}, nil
}

// spellPartitionValue follows PROTOCOL.md, "Partition Value Serialization". It gives "" for null.
func spellPartitionValue(v *column.Vector) string {
	switch {
	case v.IsNull(0):
		return ""
	case v.Type.Kind == lake.TypeString, v.Type.Kind == lake.TypeBinary:
		return string(v.BytesAt(0))
	case v.Type.Kind != lake.TypeTimestamp:
		return coljson.ValueAt(v, 0).Text
	}
	seconds, fraction, _ := strings.Cut(strings.TrimSuffix(coljson.ValueAt(v, 0).Text, "Z"), ".")
	text := seconds + "." + (fraction + "000000")[:microseconds]
	if v.Type.UTC {
		return text + "Z"
	}
	return strings.Replace(text, "T", " ", 1)
}

// place puts a file that carries on others' rows beside one of them, and gives it
// that one's partition values exactly as their writer spelt them.
func (x *transaction) place(spec lake.FileSpec) (placement, error) {
	if given, ok := spec.Detail.(placement); ok {
		return given, nil
	}
	file := cmp.Or(spec.Replaces, spec.Beside)
	if file == nil && x.snapshot != nil {
		for file = range x.snapshot.Files.Under(folderOf(spec.Partition)) {
			break
		}
	}
	if file == nil {
		return placement{}, fmt.Errorf("%w: the partition %q has no files left to compact; nothing was changed", lake.ErrConflict, spec.Partition.Folder())
	}
	sibling, err := entryOf(file)
	if err != nil {
		return placement{}, err
	}
	place := placement{path.Dir(sibling.source), sibling.PartitionValues, sibling.order}
	if isExternal(sibling.source) {
		place.folder = ""
	}
	return place, nil
}
