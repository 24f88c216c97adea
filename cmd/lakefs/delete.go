package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/write"
)

func init() {
	advise(remedy.GiveFilter, "give --where; to remove every row, run \"lakefs write TABLE --overwrite </dev/null\"")
	register(&command{
		name: "delete", group: groupChange, arguments: "TABLE --where FILTER", minArgs: 1, maxArgs: 1,
		summary: "Delete the rows that match a filter",
		description: `
Makes one commit, which rewrites only the files that hold matching rows, or marks the rows
in deletion vectors where a Delta or Iceberg table enables those. The deleted rows stay in earlier
versions, and on disk, until "lakefs vacuum" expires those versions. To erase them at once, follow
with "lakefs compact TABLE", if there are vectors, and "lakefs vacuum TABLE --retain 0", which needs
--force in an object store and on Delta and Iceberg.`,
		examples: []string{
			"lakefs delete orders --where day=2026-01-03",
			"lakefs delete orders --where 'customer IN (17, 42)' --dry-run",
		},
		define: defineDelete,
	})
}

func defineDelete(flags *pflag.FlagSet) action {
	where, dryRun := whereFlag(flags, matchingRows), dryRunFlag(flags)
	budget, out, tableFlags := defineBudget(flags), defineChangeOutput(flags), defineChangedTable(flags)
	tableFlags.within(budget)
	return out.guard(func(ctx context.Context, args []string) error {
		if err := budget.apply(); err != nil {
			return err
		}
		return tableFlags.read(ctx, args[0], "", func(table lake.Table, snapshot *lake.Snapshot) error {
			// A filter that Delete refuses needs no warning first.
			if where.Check(snapshot.Schema, snapshot.Key) == nil {
				explainAll(where.Doubts(snapshot))
			}
			progress, stop := out.startProgress("searching")
			result, err := write.Delete(ctx, table, *where, write.DeleteOptions{DryRun: *dryRun, Jobs: *budget.jobs, Memory: *budget.memory, Progress: progress})
			if stop(); err != nil {
				return err
			}
			switch {
			case result.Emptied == "":
			case *dryRun:
				warnf("the filter matches every row")
			default:
				emptied := errors.New("the filter matched every row, so the table is now empty")
				warnf("%s", explain(remedy.Restore.For(emptied, remedy.Word(table.Store().Location()), result.Emptied)))
			}
			return printDeleted(out, result, *dryRun)
		})
	})
}

func printDeleted(out *changeOutput, result write.DeleteResult, dryRun bool) error {
	rows, files := units.Count(result.RowsDeleted, "row"), units.Count(result.FilesRemoved, "file")
	switch {
	case out.asJSON:
		return printJSON(struct {
			write.DeleteResult
			dryRunMark
		}{result, dryRunMark{dryRun}})
	case result.RowsDeleted == 0:
		return out.printf("no row matches at version %s", result.Version)
	case dryRun:
		return out.printf("would delete %s from %s, and rewrite %d of those", rows, files, result.FilesAdded)
	}
	return out.printf("version %s: deleted %s from %s, and rewrote %d of those", result.Version, rows, files, result.FilesAdded)
}
