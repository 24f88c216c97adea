package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/write"
)

func init() {
	register(&command{
		name: "convert", group: groupChange, arguments: "TABLE DEST --to FORMAT", minArgs: 2, maxArgs: 2,
		summary: "Copy a table's rows into a new table of any format",
		description: `
Reads one version of a native, Delta, Iceberg or Hudi table, and makes DEST a new native, Delta or
Iceberg table with the same rows, types and partition key. The history is not copied. It commits once
or leaves nothing. A native lake is read twice, since its types are inferred from all of its rows.`,
		examples: []string{
			"lakefs convert orders orders-delta --to delta --types ts:timestamp",
			"lakefs convert s3://lake/hudi/trips iceberg://prod/sales/trips --to iceberg",
			"lakefs convert orders january --to lakefs --at 41 --where month=2026-01 --partition-by region",
		},
		define: defineConvert,
	})
}

func defineConvert(flags *pflag.FlagSet) action {
	var options write.ConvertOptions
	tableFormatFlag(flags, "to", "the new table's `FORMAT`: lakefs, delta or iceberg", &options.TableFormat)
	flags.Var((*keyValue)(&options.Key), "partition-by", "partition the new table by these fields, or '' for none (default: as TABLE is)")
	at, where, shape := atFlag(flags), whereFlag(flags, matchingRows), defineNewTable(flags)
	rejects := flags.String("rejects", "", "put the rows that the new table cannot hold in `FILE`, and commit the rest")
	targetSize, budget, out, tableFlags := targetSizeFlag(flags), defineBudget(flags), defineChangeOutput(flags), defineTable(flags)
	tableFlags.within(budget)

	return out.guard(func(ctx context.Context, args []string) (err error) {
		if options.TableFormat == "" {
			return usagef("convert needs the new table's format, as in --to delta")
		}
		if options.Types, options.Properties, err = shape.parse(); err != nil {
			return err
		}
		if err := budget.apply(); err != nil {
			return err
		}
		options.Where, options.TargetSize, options.Memory, options.Jobs = *where, *targetSize, *budget.memory, *budget.jobs
		return tableFlags.read(ctx, args[0], *at, func(table lake.Table, snapshot *lake.Snapshot) error {
			destination, err := write.Open(ctx, args[1], tableFlags.storeOptions())
			if err != nil {
				return err
			}
			if source := table.Store().Location(); destination.Table == nil && liesIn(destination.Location(), source) {
				return usagef("%s is inside %s, whose vacuum could delete it; name another place", args[1], source)
			}
			if *rejects != "" {
				if _, err := newRejectsFile(*rejects, table.Store().Location(), nil); err != nil {
					return err
				}
				file, err := newRejectsFile(*rejects, destination.Location(), nil)
				if err != nil {
					return err
				}
				defer file.close()
				options.Rejects = file
			}
			if snapshot.Schema == nil {
				explainAll(where.Doubts(snapshot))
			}
			progress, stop := out.startProgress("converting")
			options.Progress = progress
			result, err := destination.Convert(ctx, snapshot, options)
			if stop(); err != nil {
				return err
			}
			return printWritten(out, result, *rejects)
		})
	})
}
