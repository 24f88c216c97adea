package hudi

import (
	"path"
	"strings"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/internal/format/lookback"
	"github.com/lakefs/lakefs/lake"
)

// counts tells what a write did from the statistics of the files that it wrote.
func (w *write) counts(mergeOnRead bool) (counts lake.Counts) {
	if w.size == 0 {
		return lineage.UnknownCounts()
	}
	for _, stats := range w.Stats {
		for _, stat := range stats {
			if stat.Path != "" {
				stat.addTo(&counts)
			}
		}
	}
	for _, groups := range w.Replaced {
		if len(groups) > 0 {
			counts.FilesRemoved, counts.RowsRemoved = counts.FilesRemoved+int64(len(groups)), -1
		}
	}
	// Compaction and clustering change no row.
	if w.Operation == "CLUSTER" || mergeOnRead && w.action == actionCommit {
		counts.RowsRemoved = counts.RowsAdded
	}
	return counts
}

func (s writeStat) addTo(counts *lake.Counts) {
	counts.FilesAdded++
	// What a log file's records add and remove is settled only when they are merged.
	isLog := strings.Contains(path.Base(s.Path), ".log.")
	replaces := !isLog && ordinal(s.Previous) != 0
	if replaces {
		counts.FilesRemoved++
	}
	if isLog || s.Writes == nil {
		counts.RowsAdded, counts.RowsRemoved = -1, -1
		return
	}
	counts.RowsAdded = lookback.Sum(counts.RowsAdded, *s.Writes)
	if replaces {
		counts.RowsRemoved = lookback.Sum(counts.RowsRemoved, *s.Writes-s.Inserts+s.Deletes)
	}
}
