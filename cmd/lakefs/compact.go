package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

func init() {
	register(&command{
		name: "compact", group: groupMaintain, arguments: "TABLE", minArgs: 1, maxArgs: 1,
		summary: "Merge small files into large ones, or sort rows for faster filters",
		description: `
Merges the small files of each partition into larger ones, while others read and append. The
old files stay until vacuum. Works on native, Delta and Iceberg tables, and with --dry-run on
any. On Iceberg it also applies and drops delete files, follows the table's partition spec and
sort order, and merges small manifests.

--tasks, --run-tasks and --commit are the same work in three steps, for a scheduler to spread
over machines. It is safe to run a task twice, or to leave one out.`,
		examples: []string{
			"lakefs compact ./orders",
			"lakefs compact ./orders --where day=2026-01-03 --zorder-by customer,amount",
			"lakefs compact ./orders --max-bytes 100GiB --keep-going",
			"lakefs compact ./orders --tasks | lakefs compact ./orders --run-tasks - | lakefs compact ./orders --commit -",
		},
		define: defineCompact,
	})
	advise(remedy.ForceRetention, "if none is running, add --force")
	advise(remedy.PassSteps, "--run-tasks reads what --tasks prints, and --commit what --run-tasks prints")
	advise(remedy.CopyUnderNewKey, `"lakefs stats --try-key" compares keys, and "lakefs convert --partition-by" copies the rows into a table with another`)
}

const compactGCPercent = 300

type compactCommand struct {
	flags                *pflag.FlagSet
	targetSize, maxBytes *int64
	keepGoing            *bool
	where                *lake.Filter
	zorderBy             *[]string
	dryRun, tasks        *bool
	out                  *changeOutput
	runTasks, commit     *string
	budget               budgetFlags
	table                *tableFlags
}

func defineCompact(flags *pflag.FlagSet) action {
	c := &compactCommand{
		flags:      flags,
		targetSize: sizeFlag(flags, "target-size", 0, "size of file to aim for (default: the table's own; 128MiB for a native lake, 1GiB for Delta, 512MiB for Iceberg)"),
		where:      whereFlag(flags, matchingRows),
		zorderBy:   columnsFlag(flags, "zorder-by", "also cluster rows by `FIELDS` (Z-order; a plain sort for one field), so that filters skip more files"),
		maxBytes:   sizeFlag(flags, "max-bytes", 0, "rewrite at most this much in each commit (default: one commit for all)"),
		keepGoing:  flags.Bool("keep-going", false, "skip and name the partitions with a damaged file, commit the others, and exit 1"),
		dryRun:     dryRunFlag(flags),
		tasks:      flags.Bool("tasks", false, "print the plan as JSON Lines, one task per line"),
		runTasks:   flags.String("run-tasks", "", "run the tasks in `FILE` (- for standard input) and print their results"),
		commit:     flags.String("commit", "", "commit the results in `FILE` (- for standard input)"),
		budget:     defineBudget(flags),
		out:        defineChangeOutput(flags),
		table:      defineChangedTable(flags),
	}
	flags.Lookup("where").Usage = `only partitions that match, as in "day >= 2026-01-03"; repeatable`
	c.table.within(c.budget)
	return c.table.orEach(flags, c.out.guard(c.run), "tasks", "run-tasks", "commit")
}

func (c *compactCommand) run(ctx context.Context, args []string) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	if c.flags.Changed("run-tasks") || c.flags.Changed("commit") {
		return c.runStep(ctx, args[0], options)
	}
	return c.table.read(ctx, args[0], "", func(table lake.Table, snapshot *lake.Snapshot) error {
		explainAll(options.Where.Doubts(snapshot))
		if !*c.dryRun && !*c.tasks {
			return c.execute(ctx, table, snapshot, options)
		}
		plan, err := compact.NewPlan(table, snapshot, options)
		if err != nil {
			return err
		}
		if *c.tasks {
			return plan.WriteTasks(ctx, os.Stdout)
		}
		if plan, err = plan.Sampled(ctx); err != nil {
			return err
		}
		return c.printPlan(plan)
	})
}

func (c *compactCommand) execute(ctx context.Context, table lake.Table, snapshot *lake.Snapshot, options compact.Options) error {
	var stop func()
	options.Progress, stop = c.out.startProgress("compacting")
	var result compact.Result
	plan, err := compact.NewPlan(table, snapshot, options)
	if err == nil {
		result, err = plan.Execute(ctx)
	}
	stop()
	skipped, _ := errors.AsType[*compact.SkippedError](err)
	if err == nil || result.Changed() || skipped != nil && c.out.asJSON {
		err = cmp.Or(err, c.printResult(result, skipped))
	}
	return nameSkipped(err)
}

// nameSkipped gives each skipped partition a line, and makes the exit status 1
// whatever their causes.
func nameSkipped(err error) error {
	skipped, ok := errors.AsType[*compact.SkippedError](err)
	if !ok {
		return err
	}
	for _, partition := range skipped.Partitions {
		warnf("skipped %s: %s", cmp.Or(partition.Folder, "."), explain(partition.Cause))
	}
	return fmt.Errorf("%s could not be compacted", units.Count(len(skipped.Partitions), "partition"))
}

// compactModes lists the flags that choose what compact does, each with the flags
// that make no sense beside it.
var compactModes = [][]string{
	{"run-tasks", "target-size", "where", "zorder-by", "max-bytes", "commit", "tasks", "dry-run"},
	{"commit", "target-size", "where", "zorder-by", "max-bytes", "keep-going", "tasks", "dry-run"},
	{"tasks", "max-bytes", "keep-going", "dry-run"},
}

func (c *compactCommand) options() (compact.Options, error) {
	for _, flags := range compactModes {
		mode := flags[0]
		if !c.flags.Changed(mode) {
			continue
		}
		if i := slices.IndexFunc(flags[1:], c.flags.Changed); i >= 0 {
			return compact.Options{}, usagef("--%s does not go with --%s; see \"lakefs help compact\"", flags[1+i], mode)
		}
		if c.flags.Lookup(mode).Value.String() == "" {
			return compact.Options{}, usagef("--%s needs the name of a file, or - for standard input", mode)
		}
	}
	if c.flags.Changed("zorder-by") && len(*c.zorderBy) == 0 {
		return compact.Options{}, usagef("--zorder-by needs at least one field")
	}
	options := compact.Options{
		TargetSize: *c.targetSize, Where: *c.where, MaxBytes: *c.maxBytes, KeepGoing: *c.keepGoing,
		Memory: *c.budget.memory, Jobs: *c.budget.jobs, ZOrderBy: *c.zorderBy,
	}
	// Little stays live while files stream through, and the memory limit still holds.
	debug.SetGCPercent(compactGCPercent)
	return options, c.budget.apply()
}

func (c *compactCommand) runStep(ctx context.Context, location string, options compact.Options) error {
	opened, err := c.table.open(ctx, location)
	if err != nil {
		return err
	}
	table, err := lake.AsWritable(opened)
	if err != nil {
		return err
	}
	name := cmp.Or(*c.runTasks, *c.commit)
	input, err := openStepInput(ctx, name)
	if err != nil {
		return err
	}
	defer input.Close()
	if c.flags.Changed("run-tasks") {
		var stop func()
		options.Progress, stop = c.out.startProgress("compacting")
		defer stop()
		return nameSkipped(nameStepInput(name, compact.RunTasks(ctx, table, input, os.Stdout, options)))
	}
	result, err := compact.Commit(ctx, table, input, options)
	if err != nil {
		return nameStepInput(name, err)
	}
	return c.printResult(result, nil)
}

// openStepInput opens a file, or for "-" a standard input that a signal ends.
func openStepInput(ctx context.Context, name string) (io.ReadCloser, error) {
	if name != "-" {
		return os.Open(name)
	}
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(writer, os.Stdin)
		writer.CloseWithError(err)
	}()
	return reader, nil
}

func nameStepInput(name string, err error) error {
	if !errors.Is(err, lake.ErrInvalid) {
		return err
	}
	if name == "-" {
		name = "standard input"
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (c *compactCommand) printPlan(plan *compact.Plan) error {
	estimate := plan.Estimate()
	if c.out.asJSON {
		return printJSON(newPlanJSON(plan))
	}
	if !estimate.Changed() {
		return c.printResult(estimate, nil)
	}
	for _, bin := range plan.Bins() {
		if err := c.out.printf("%s: %s", cmp.Or(bin.Partition, "."), describeRewrite(len(bin.Files), bin.Size, bin.Outputs)); err != nil {
			return err
		}
	}
	return c.out.printf("would rewrite %s, for a target of %s", describeResult(estimate), units.FormatSize(plan.TargetSize()))
}

type planJSON struct {
	compact.Result
	dryRunMark
	TargetSize int64     `json:"target_size"`
	Bins       []binJSON `json:"bins"`
}

type binJSON struct {
	Partition string   `json:"partition"`
	Bytes     int64    `json:"bytes"`
	Files     []string `json:"files"`
	// Commit counts from 1, and is there only with --max-bytes.
	Commit int `json:"commit,omitzero"`
}

func newPlanJSON(plan *compact.Plan) planJSON {
	out := planJSON{Result: plan.Estimate(), dryRunMark: dryRunMark{true}, TargetSize: plan.TargetSize()}
	for _, bin := range plan.Bins() {
		entry := binJSON{Partition: bin.Partition, Bytes: bin.Size}
		if out.Commits > 0 {
			entry.Commit = bin.Commit + 1
		}
		for _, file := range bin.Files {
			entry.Files = append(entry.Files, file.Path)
		}
		out.Bins = append(out.Bins, entry)
	}
	return out
}

type compactedJSON struct {
	compact.Result
	Skipped []skippedJSON `json:"skipped,omitempty"`
}

type skippedJSON struct {
	Partition string `json:"partition"`
	Error     string `json:"error"`
}

func (c *compactCommand) printResult(result compact.Result, skipped *compact.SkippedError) error {
	switch {
	case c.out.asJSON:
		out := compactedJSON{Result: result}
		if skipped != nil {
			for _, partition := range skipped.Partitions {
				out.Skipped = append(out.Skipped, skippedJSON{partition.Folder, partition.Cause.Error()})
			}
		}
		return printJSON(out)
	case !result.Changed():
		return c.out.printf("nothing to compact at version %s", result.Version)
	}
	return c.out.printf("version %s: rewrote %s", result.Version, describeResult(result))
}

func describeResult(result compact.Result) string {
	text := "no data file"
	if result.FilesRemoved > 0 {
		text = describeRewrite(result.FilesRemoved, result.BytesRewritten, result.FilesAdded)
	}
	if result.Commits > 1 {
		text += " in " + units.Count(result.Commits, "commit")
	}
	if result.BytesRepacked > 0 {
		text += fmt.Sprintf(", merging %s again to fill the new files", units.FormatSize(result.BytesRepacked))
	}
	if result.ManifestsRewritten > 0 {
		text += ", replacing " + units.Count(result.ManifestsRewritten, "manifest")
	}
	if result.DeleteFilesRemoved > 0 {
		text += " and dropping " + units.Count(result.DeleteFilesRemoved, "delete file")
	}
	return text
}

func describeRewrite(inputs int, size int64, outputs int) string {
	return fmt.Sprintf("%s (%s) into %s", units.Count(inputs, "file"), units.FormatSize(size), units.Grouped(outputs))
}
