package iceberg

import (
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
)

// With these a summary counts the rows that lakefs changed, and not those that it copied.
const (
	rowsAddedKey   = "lakefs.rows-added"
	rowsRemovedKey = "lakefs.rows-removed"
)

// counts reads a snapshot's summary, in which writers leave out the counts that are 0.
func (s *summary) counts() lake.Counts {
	var values map[string]lake.Value
	_ = json.Unmarshal(s.Rest, &values, lenient) // it has been decoded before, or is empty
	counted, sound := s.DataFiles.Text != "", true
	number := func(key string) int64 {
		value, present := values[key]
		n, err := strconv.ParseUint(value.Text, 10, 60)
		counted, sound = counted || present, sound && (!present || err == nil)
		return int64(n)
	}
	counts := lake.Counts{
		RowsAdded: number("added-records"), RowsRemoved: number("deleted-records"),
		FilesAdded: number("added-data-files"), FilesRemoved: number("deleted-data-files"),
	}
	marked := number("added-position-deletes") - number("removed-position-deletes")
	hadDeletes := number("total-delete-files")-number("added-delete-files")+number("removed-delete-files") > 0
	byEquality := number("added-equality-deletes")+number("removed-equality-deletes") > 0
	uncounted := number("added-delete-files") > 0 && number("added-position-deletes") == 0
	switch {
	case !counted || !sound:
		return lineage.UnknownCounts()
	case values[rowsRemovedKey].Text != "":
		counts.RowsAdded, counts.RowsRemoved = number(rowsAddedKey), number(rowsRemovedKey)
	case s.Operation == "replace":
		counts.RowsRemoved = counts.RowsAdded
	case byEquality, uncounted, marked < 0, hadDeletes && counts.FilesRemoved > 0:
		// An equality delete may match any number of rows, and a removed file may hold deleted ones.
		counts.RowsRemoved = -1
	default:
		counts.RowsRemoved += marked
	}
	return counts
}
