package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/internal/inspect/shape"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

// trialFlags are the flags of "stats --try-key".
type trialFlags struct {
	keys           *[]string
	target, memory *int64
}

func defineTrial(flags *pflag.FlagSet) trialFlags {
	return trialFlags{
		keys:   flags.StringArray("try-key", nil, "show the files that partitioning by `KEYS` would give; repeat it to compare keys"),
		target: sizeFlag(flags, "target-size", 0, "with --try-key, the size of file to assume (default the table's own)"),
		memory: sizeFlag(flags, "memory", defaults.Memory, "with --try-key, use about this much memory, then temporary files in $TMPDIR"),
	}
}

type outcomeLine struct {
	Version lake.Version `json:"version"`
	shape.Outcome
	Advice string `json:"advice"`
}

func (f trialFlags) run(ctx context.Context, table lake.Table, snapshot *lake.Snapshot, trial shape.Trial, asJSON bool) error {
	for _, text := range *f.keys {
		key, err := lake.ParseKey(text)
		if err == nil {
			err = shape.CheckKey(snapshot, key)
		}
		if err != nil {
			return err
		}
		warnOfMissing(snapshot, key.Fields())
		trial.Keys = append(trial.Keys, key)
	}
	explainAll(trial.Query.Doubts(withLevels(*snapshot, trial.Keys)))
	var packing lake.Packing
	if writable, ok := table.(lake.Writable); ok {
		packing, _ = writable.Packing(snapshot) // a table that cannot be written still has a layout
	}
	trial.TargetSize, trial.Memory = cmp.Or(*f.target, packing.TargetSize, defaults.TargetSize), *f.memory
	limitMemory(trial.Memory)
	progress, stop := startProgress("reading")
	trial.Progress = progress
	outcomes, err := trial.Run(ctx, snapshot)
	stop()
	if err != nil {
		return err
	}
	out := newListing()
	if asJSON {
		for _, outcome := range outcomes {
			out.json(outcomeLine{snapshot.Version, outcome, adviceOn(outcome.Shape)})
		}
	} else {
		printOutcomes(out, outcomes, !trial.Query.Empty())
	}
	return out.flush()
}

// withLevels lets a query name a field that only a tried key derives.
func withLevels(snapshot lake.Snapshot, tried []lake.Key) *lake.Snapshot {
	levels := slices.Concat(slices.Concat(tried...), snapshot.Key)
	snapshot.Key = nil
	for _, part := range levels {
		snapshot.Key = append(snapshot.Key, lake.KeyPart{Name: part.Name})
	}
	if snapshot.Schema != nil {
		snapshot.Files = lake.NewFileSet(nil) // or they would be taken for files of an earlier key
	}
	return &snapshot
}

func printOutcomes(out *listing, outcomes []shape.Outcome, withQuery bool) {
	columns := 6
	if withQuery {
		columns += 2
	}
	out.row([]any{"KEY", "PARTITIONS", "FILES", "MEDIAN SIZE", "SMALL FILES", "LARGEST PARTITION", "QUERY OPENS", "QUERY READS"}[:columns]...)
	for _, o := range outcomes {
		out.row([]any{
			cmp.Or(o.Key, "(none)"), units.Grouped(o.Partitions), units.Grouped(o.Files), units.FormatSize(o.MedianBytes),
			units.Grouped(o.SmallFiles), units.FormatSize(o.Largest.Bytes),
			units.Count(o.FilesOpened, "file"), units.FormatSize(o.BytesOpened),
		}[:columns]...)
	}
}
