package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/changes"
)

func init() {
	register(&command{
		name: "diff", group: groupRead, arguments: "TABLE FROM [TO]", minArgs: 2, maxArgs: 3,
		summary: "Print the rows that were deleted and inserted between two versions",
		description: `FROM and TO are versions, times, ages or tags, as for "cat --at". TO is the newest version if left out.
Each line is {"change":"delete","row":{...}} or {"change":"insert","row":{...}}, with the deletes first.
An updated row is one of each, and a compaction is no change.`,
		examples: []string{
			"lakefs diff ./events 41 42",
			"lakefs diff ./events 1d --where region=eu --count",
			"lakefs diff ./events 42 --follow",
		},
		define: defineDiff,
	})
}

type diffFlags struct {
	table                 *tableFlags
	where                 *lake.Filter
	columns               *[]string
	memory                *int64
	count, follow, asJSON *bool
}

func memoryFlag(flags *pflag.FlagSet) *int64 {
	return sizeFlag(flags, "memory", defaults.Memory, "memory to use for comparing versions; beyond it, rows go to temporary files in $TMPDIR")
}

func defineDiff(flags *pflag.FlagSet) action {
	d := &diffFlags{
		where:   whereFlag(flags, matchingRows),
		columns: columnsFlag(flags, "columns", "print only these `COLUMNS` of each row; rows are still compared whole"),
		count:   flags.Bool("count", false, "print the number of changes instead of the changes"),
		follow:  flags.BoolP("follow", "f", false, "print the changes of each commit after FROM, with its version, and wait for more"),
		asJSON:  flags.Bool("json", false, "with --count, print the numbers of inserted and deleted rows as JSON"),
		memory:  memoryFlag(flags),
	}
	d.table = defineTable(flags)
	d.table.memory = d.memory
	return d.run
}

func (d *diffFlags) run(ctx context.Context, args []string) error {
	switch {
	case args[1] == "":
		return usagef("FROM is empty; give a version, a time or an age")
	case *d.follow && (len(args) > 2 || *d.count):
		return usagef("--follow has no end, so it cannot be used with TO or --count")
	}
	limitMemory(*d.memory)
	options := changes.Options{Where: *d.where, Columns: *d.columns, Memory: *d.memory}
	table, err := d.table.open(ctx, args[0])
	if err != nil {
		return err
	}
	if *d.follow {
		return follow(ctx, table, &following{since: args[1], options: options, resume: "FROM %s", print: func(ctx context.Context, diff *changes.Diff) error {
			return printChanges(ctx, diff, fmt.Sprintf(`,"version":%q`, diff.To))
		}})
	}
	debug.SetGCPercent(listingGCPercent) // most diffs are two listings and a few rows
	from, fromLease, err := changes.Acquire(ctx, table, args[1])
	if err != nil {
		return err
	}
	defer fromLease.Close()
	to, toLease, err := changes.Acquire(ctx, table, append(args, "")[2])
	if err != nil {
		return err
	}
	defer toLease.Close()
	warnOfSnapshot(to, *d.where)
	diff, err := changes.Between(ctx, table, from, to, options)
	if err != nil {
		return err
	}
	if *d.count {
		return d.printCount(ctx, diff)
	}
	return printChanges(ctx, diff, "")
}

func warnOfSnapshot(snapshot *lake.Snapshot, where lake.Filter) {
	for _, note := range snapshot.Notes {
		warnf("%s", note)
	}
	explainAll(where.Doubts(snapshot))
}

func (d *diffFlags) printCount(ctx context.Context, diff *changes.Diff) error {
	inserted, deleted, err := diff.Count(ctx)
	switch {
	case err != nil:
		return err
	case *d.asJSON:
		return printJSON(map[string]int64{"inserted": inserted, "deleted": deleted})
	}
	return printf("%d", inserted+deleted)
}

// printChanges puts more members, if there are any, between the change and the row.
func printChanges(ctx context.Context, diff *changes.Diff, more string) error {
	out := bufio.NewWriterSize(os.Stdout, 64*units.KiB)
	for row, err := range diff.Rows(ctx) {
		if err != nil {
			return cmp.Or(out.Flush(), err)
		}
		// An error stays for the last call.
		for _, text := range [...]string{`{"change":"`, string(row.Kind), `"`, more, `,"row":`} {
			_, _ = out.WriteString(text)
		}
		_, _ = out.Write(row.JSON)
		if _, err := io.WriteString(out, "}\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}
