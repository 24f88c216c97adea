package main

import (
	"context"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/format/mountpath"
	"github.com/lakefs/lakefs/internal/inspect/splits"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

func init() {
	register(&command{
		name: "plan", group: groupRead, arguments: "TABLE", minArgs: 1, maxArgs: 1,
		summary: "Divide the table into tasks for parallel reading, as Spark does",
		description: `A task is a list of splits, and a split is a range of bytes in one file. Give each line of --json
to "lakefs cat --splits", on any machine; all tasks together print each row once. The flags match
Spark's spark.sql.files settings, where a task is called a partition.

--where only leaves out files that cannot match. Give it to cat as well, to filter the rows.`,
		examples: []string{"lakefs plan ./events --min-partitions 8", "lakefs plan ./events --json > tasks.jsonl"},
		define:   definePlan,
	})
}

func definePlan(flags *pflag.FlagSet) action {
	options := splits.Options{MaxPartitionBytes: 128 * units.MiB, OpenCost: 4 * units.MiB}
	flags.Var(sizeValue{size: &options.MaxPartitionBytes}, "max-partition-bytes", "the largest size of one split")
	flags.Var(sizeValue{size: &options.OpenCost, allowZero: true}, "open-cost", "count each file as this much larger, for the time that opening it takes")
	flags.IntVar(&options.MinPartitions, "min-partitions", runtime.NumCPU(), "aim for at least `N` tasks")
	flags.IntVar(&options.MaxPartitions, "max-partitions", 0, "aim for at most `N` tasks")
	where, at, asJSON, table := whereFlag(flags, matchingFiles), atFlag(flags), jsonFlag(flags), defineTable(flags)
	return func(ctx context.Context, args []string) error {
		if options.MinPartitions < 1 || flags.Changed("max-partitions") && options.MaxPartitions < 1 {
			return usagef("--min-partitions and --max-partitions must be 1 or more")
		}
		return table.read(ctx, args[0], *at, func(_ lake.Table, snapshot *lake.Snapshot) error {
			tasks, err := splits.Plan(snapshot.Version, selectFiles(snapshot, *where).Files, options)
			if err != nil {
				return err
			}
			for _, task := range tasks {
				for i, split := range task.Splits {
					task.Splits[i].Path = mountpath.Of(snapshot.Schema, split.Path)
				}
			}
			return printReadTasks(tasks, *asJSON)
		})
	}
}

func printReadTasks(tasks []splits.Task, asJSON bool) error {
	out := newListing()
	if !asJSON {
		out.row("TASK", "START", "LENGTH", "PATH")
	}
	for _, task := range tasks {
		if asJSON {
			out.json(task)
			continue
		}
		for _, split := range task.Splits {
			out.row(task.Task, split.Start, split.Length, split.Path)
		}
	}
	return out.flush()
}
