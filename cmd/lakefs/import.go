package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake/tables"
	"github.com/lakefs/lakefs/lake/write"
)

func init() {
	advise(remedy.WriteFiles, `"lakefs write" adds the rows of any JSON or CSV files to a lake`)
	advise(remedy.CopyRows, `copy rows to a new lake with "lakefs cat --where" and "lakefs write"`)
	advise(remedy.ImportFolder, `write to a new folder, or turn this one into a lake with "lakefs import"`)
	register(&command{
		name: "import", group: groupChange, arguments: "DIR", minArgs: 1, maxArgs: 1,
		summary: "Turn a folder of JSON Lines files into a native lake, in place",
		description: `
Stop whatever writes to the folder first. The partition key comes from its key=value subfolders.
Files are renamed, not copied, and the old names are removed only after the commit. A file is
rewritten if it is compressed, lacks a final newline, or its rows lack the partition fields.`,
		examples: []string{"lakefs import ./events --dry-run", "lakefs import ./events"},
		define:   defineImport,
	})
}

func defineImport(flags *pflag.FlagSet) action {
	dryRun, budget, out, table := dryRunFlag(flags), defineBudget(flags), defineChangeOutput(flags), defineTable(flags)
	table.within(budget)
	return out.guard(func(ctx context.Context, args []string) error {
		if err := budget.apply(); err != nil {
			return err
		}
		store, err := tables.OpenStore(ctx, args[0], table.storeOptions())
		if err != nil {
			return err
		}
		progress, stop := out.startProgress("checking")
		plan, err := write.PlanImport(ctx, store, write.ImportOptions{Memory: *budget.memory, Jobs: *budget.jobs, Progress: progress})
		if stop(); err != nil {
			return err
		}
		for _, warning := range plan.Warnings() {
			warnf("%s", warning)
		}
		if *dryRun {
			return printImportPlan(out, plan)
		}
		result, err := plan.Execute(ctx)
		if err != nil {
			return err
		}
		explainAll(result.WarningErrors)
		switch {
		case out.asJSON:
			return printJSON(result)
		case len(plan.Files()) == 0:
			return out.printf("nothing to import: this is a lake, at version %s", result.Version)
		}
		return out.printf("version %s: imported %s in %s", result.Version, units.Count(result.Rows, "row"), units.Count(result.FilesAdded, "file"))
	})
}

func printImportPlan(out *changeOutput, plan *write.ImportPlan) error {
	estimate := plan.Estimate()
	if out.asJSON {
		return printJSON(struct {
			write.Result
			dryRunMark
			Key   string             `json:"key"`
			Files []write.ImportFile `json:"files"`
		}{estimate, dryRunMark{true}, plan.Key().String(), plan.Files()})
	}
	for _, file := range plan.Files() {
		reason := ""
		if file.Reason != "" {
			reason = ": " + file.Reason
		}
		if err := out.printf("%-7s %s%s", file.Action, file.Name, reason); err != nil {
			return err
		}
	}
	return out.printf("would import %s in %s, with the key %q", units.Count(estimate.Rows, "row"), units.Count(estimate.FilesAdded, "file"), plan.Key())
}
