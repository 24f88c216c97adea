package source

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/internal/suggest"
	"github.com/lakefs/lakefs/lake"
)

// fieldLister is a lake.Stats that knows which fields its file's rows have.
type fieldLister interface {
	Fields() (fields []string, complete bool)
}

// checkFields refuses a field that is in no row and no partition of a table
// without a schema. It reads only the files whose statistics cannot tell, and
// only until each field is found. An empty table has every field.
func checkFields(ctx context.Context, snapshot *lake.Snapshot, fields []string) error {
	known, missing := map[string]bool{}, slices.Clone(fields)
	var doubtful []*lake.File
	for file := range snapshot.Files.All() {
		listed, complete := []string(nil), false
		if lister, ok := file.Stats.(fieldLister); ok {
			listed, complete = lister.Fields()
		}
		for _, level := range file.Partition {
			listed = append(listed, level.Name)
		}
		for _, field := range listed {
			known[field] = true
		}
		if missing = slices.DeleteFunc(missing, func(field string) bool { return known[field] }); len(missing) == 0 {
			return nil
		}
		if !complete {
			doubtful = append(doubtful, file)
		}
	}
	var row jsonrow.Row
	for batch, err := range (Query{}).ReadAll(ctx, doubtful, NoLimit) {
		if err != nil {
			return err
		}
		for line := range bytes.Lines(batch.Lines) {
			if err := row.Parse(line); err != nil {
				return fmt.Errorf("%w: a row of %s: %w", lake.ErrDamaged, batch.File.Source, err)
			}
			if missing = slices.DeleteFunc(missing, row.Has); len(missing) == 0 {
				return nil
			}
		}
		// The last row of each batch is sample enough for a suggestion.
		for _, key := range row.Keys() {
			known[key] = true
		}
	}
	if snapshot.Files.Len() == 0 {
		return nil
	}
	return fmt.Errorf("%w: the table has no column %q%s", lake.ErrInvalid, missing[0], suggest.Hint(missing[0], slices.Sorted(maps.Keys(known))))
}
