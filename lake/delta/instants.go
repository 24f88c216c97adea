package delta

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/format/mountpath"
	"github.com/lakefs/lakefs/internal/parquet/pqread"
	"github.com/lakefs/lakefs/internal/parquet/pqrows"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/pipeline/prefetch"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

var _ mountpath.FileDoubter = (*table)(nil)

// sampledWriters is how many of lakefs's latest transactions have a file looked at.
const sampledWriters = 6

// DoubtFiles finds the INT64 timestamps of rows that lakefs has added beside Spark's INT96.
func (t *table) DoubtFiles(ctx context.Context, snapshot *lake.Snapshot) error {
	s := stateOf(snapshot)
	// Where columns are renamed, the mount derives every file.
	columns := s.layout.dataColumns()
	if !slices.ContainsFunc(columns, holdsInstants) || slices.ContainsFunc(columns, func(f lake.Field) bool { return typed.StoredName(f) != f.Name }) {
		return nil
	}
	sample := s.sampleOfWriters()
	kinds, _ := parallel.Map(ctx, sample, sampledWriters, func(ctx context.Context, r *record) (pqrows.Instants, error) {
		file, err := pqread.Open(prefetch.FooterOnly(ctx, r.source()), t.store, r.source())
		if err != nil {
			return pqrows.NoInstants, nil // whoever reads the file is told
		}
		defer file.Close()
		return pqrows.InstantsOf(file), nil
	})
	if slices.Contains(kinds, pqrows.Int96Instants) && slices.Contains(kinds, pqrows.Int64Instants) {
		return errors.New("some of the table's files store timestamps as INT96 and others as INT64, which polars refuses to read together")
	}
	return nil
}

func holdsInstants(field lake.Field) bool {
	return isInstant(field) || slices.ContainsFunc(field.Type.Fields, holdsInstants)
}

// sampleOfWriters returns a file of each of lakefs's latest transactions, of its
// earliest, and of other engines. It returns none unless there are two to compare.
func (s *state) sampleOfWriters() []*record {
	// The name is all that is looked at of each file, since there may be millions.
	files := map[string]*record{}
	for r := range s.entries.records {
		_, id, _ := strings.Cut(r.source(), ".lakefs-")
		files[id] = r
	}
	if len(files) < 2 {
		return nil
	}
	writers := slices.SortedFunc(maps.Values(files), func(a, b *record) int { return cmp.Compare(a.modified(), b.modified()) })
	var sample []*record
	for i, r := range writers {
		if i == 0 || r == files[""] || i >= len(writers)-sampledWriters {
			sample = append(sample, r)
		}
	}
	return sample
}
