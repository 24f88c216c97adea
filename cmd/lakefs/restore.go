package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake/write"
)

func init() {
	advise(remedy.GiveVersion, `give --to, with one that "lakefs log" lists`)
	register(&command{
		name: "restore", group: groupChange, arguments: "TABLE --to VERSION", minArgs: 1, maxArgs: 1,
		summary: "Bring back the rows of an earlier version",
		description: `
Makes a new version with the files and the partition key of the earlier one. It copies nothing and
keeps the history, so a restore can be undone by another. "lakefs log" shows which
versions are still readable. In an Iceberg table the earlier snapshot itself becomes
current again, and later ones leave the log, but can be restored by their ids until they expire.`,
		examples: []string{"lakefs restore orders --to 41", "lakefs restore orders --to 2026-01-03T12:00:00Z"},
		define:   defineRestore,
	})
}

func defineRestore(flags *pflag.FlagSet) action {
	to := flags.String("to", "", "the `VERSION` to go back to: its number, a time, an age such as 2h or 1d, or an Iceberg tag or branch")
	out, tableFlags := defineChangeOutput(flags), defineChangedTable(flags)
	return out.guard(func(ctx context.Context, args []string) error {
		table, err := tableFlags.open(ctx, args[0])
		if err != nil {
			return err
		}
		result, err := write.Restore(ctx, table, *to)
		switch {
		case err != nil:
			return err
		case out.asJSON:
			return printJSON(result)
		case result.FilesAdded+result.FilesRemoved == 0:
			return out.printf("version %s has the files of version %s", result.Version, result.Restored)
		}
		return out.printf("version %s: restored version %s, bringing back %s and removing %s",
			result.Version, result.Restored, units.Count(result.FilesAdded, "file"), units.Grouped(result.FilesRemoved))
	})
}
