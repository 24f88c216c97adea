package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/inspect/shape"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

const histogramWidth = 40

func init() {
	register(&command{
		name: "stats", group: groupRead, arguments: "TABLE", minArgs: 1, maxArgs: 1,
		summary: "Show file sizes and partitions, or try out another partition key",
		description: `Shows how many files and partitions the table has, how large they are, and whether to compact. With
--where, it counts only the files that a query with that filter would have to read, and all rows in
them; "lakefs cat --count" counts the rows that match.

--try-key shows the same figures as if the table were partitioned by another key. It reads the rows
once and changes nothing.`,
		examples: []string{
			"lakefs stats ./events",
			"lakefs stats ./events --try-key 'day=date(ts)' --try-key region --where region=eu",
		},
		define: defineStats,
	})
}

type statsResult struct {
	Version lake.Version `json:"version"`
	Format  lake.Format  `json:"format"`
	Key     string       `json:"partition_by"`
	// Where is the filter whose files Shape sums up.
	Where string `json:"where,omitempty"`
	shape.Shape
	replacedFiles
	Advice string `json:"advice"`
}

func defineStats(flags *pflag.FlagSet) action {
	small := sizeFlag(flags, "small", units.MiB, "count files under this size as small")
	where, at, trial := whereFlag(flags, matchingFiles), atFlag(flags), defineTrial(flags)
	asJSON, opener := jsonFlag(flags), defineTable(flags)
	return opener.orEach(flags, func(ctx context.Context, args []string) error {
		collectSoonerIfLarge()
		return opener.read(ctx, args[0], *at, func(table lake.Table, snapshot *lake.Snapshot) error {
			if flags.Changed("try-key") {
				return trial.run(ctx, table, snapshot, shape.Trial{Query: *where, Small: *small}, *asJSON)
			}
			explainAll(where.Doubts(snapshot))
			measured, err := shape.Measure(ctx, snapshot, *where, *small)
			if err != nil {
				return err
			}
			result := statsResult{
				Version: snapshot.Version, Format: table.Format(), Key: snapshot.Key.String(), Where: where.String(),
				Shape: measured, replacedFiles: findReplaced(ctx, table), Advice: adviceOnTable(ctx, table, measured),
			}
			if *asJSON {
				return printJSON(result)
			}
			return printStats(result, *small)
		})
	})
}

func printStats(s statsResult, small int64) error {
	size, out := units.FormatSize, newListing()
	out.row("version", fmt.Sprintf("%s (%s)", s.Version, s.Format))
	if s.Where == "" {
		out.row("rows", units.Grouped(s.Rows))
	} else {
		out.row("counting", "the files that this filter must open: "+s.Where)
		out.row("rows", units.Grouped(s.Rows)+` in those files, matching or not ("lakefs cat --count" counts matches)`)
	}
	out.row("size", size(s.Bytes))
	if s.Key == "" {
		out.row("partitions", "not partitioned")
	} else {
		out.row("partitions", fmt.Sprintf("%s by %s", units.Grouped(s.Partitions), s.Key))
	}
	out.row("files", fmt.Sprintf("%s, of which %s under %s", units.Grouped(s.Files), units.Grouped(s.SmallFiles), size(small)))
	out.row("file size", fmt.Sprintf("median %s, mean %s, from %s to %s", size(s.MedianBytes), size(s.MeanBytes), size(s.MinBytes), size(s.MaxBytes)))
	if s.Partitions > 1 {
		out.row("largest", fmt.Sprintf("%s with %s", s.Largest.Folder, size(s.Largest.Bytes)))
	}
	s.print(out)
	printHistogram(out, s.Histogram)
	if len(s.Worst) > 0 && s.Key != "" {
		out.row()
		out.row("WORST PARTITIONS", "SMALL FILES", "FILES", "SIZE")
		for _, p := range s.Worst {
			out.row(p.Folder, units.Grouped(p.SmallFiles), units.Grouped(p.Files), size(p.Bytes))
		}
	}
	if s.Advice != "" {
		out.row()
		out.row("advice: " + s.Advice)
	}
	return out.flush()
}

func printHistogram(out *listing, buckets []shape.Bucket) {
	most := 0
	for _, bucket := range buckets {
		most = max(most, bucket.Files)
	}
	if most == 0 {
		return
	}
	out.row()
	out.row("FILE SIZE", "FILES")
	for _, bucket := range buckets {
		bar := strings.Repeat("█", (bucket.Files*histogramWidth+most-1)/most)
		out.row(units.FormatSize(bucket.From)+" to "+units.FormatSize(bucket.Below),
			strings.TrimSpace(fmt.Sprintf("%-*s  %s", len(units.Grouped(most)), units.Grouped(bucket.Files), bar)))
	}
}
