package main

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/scan"
)

func init() {
	register(&command{
		name: "cat", group: groupRead, arguments: "TABLE", minArgs: 1, maxArgs: 1,
		summary: "Print rows as JSON Lines, CSV or Parquet",
		description: `--where takes conditions as in SQL: = != < <= > >=, IN (...), BETWEEN ... AND ..., LIKE and
IS [NOT] NULL, combined with AND, OR, NOT and parentheses. A value that is one word needs no quotes.
A value in quotes is text; without them it can also be a number. Put a column name that has spaces
in double quotes, and name a nested field with dots, as in user.age.`,
		examples: []string{
			`lakefs cat ./events --where "day=2026-01-03 AND amount > 100" --explain`,
			`lakefs cat ./events --columns id,user.age --limit 10`,
			`lakefs cat ./events --where "region = eu OR coupon LIKE 'EU%'" --count`,
			"lakefs cat ./events --where day=2026-01-03 --format parquet > day.parquet",
			"lakefs cat ./events --since 42 --follow",
			"lakefs plan ./events --json | head -1 | lakefs cat ./events --splits -",
		},
		define: defineCat,
	})
}

type catFlags struct {
	flags                  *pflag.FlagSet
	table                  *tableFlags
	format                 formatFlags
	where                  *lake.Filter
	columns                *[]string
	limit, memory          *int64
	at, tasks, since       *string
	count, explain, follow *bool
}

func defineCat(flags *pflag.FlagSet) action {
	c := &catFlags{
		flags: flags, where: whereFlag(flags, matchingRows), at: atFlag(flags),
		columns: columnsFlag(flags, "columns", "print only these `COLUMNS`, in this order, as in id,user.age"),
		limit:   flags.Int64("limit", 0, "stop after `N` rows"),
		count:   flags.Bool("count", false, "print the number of rows instead of the rows"),
		explain: flags.Bool("explain", false, "say on standard error which files are opened and skipped, and why"),
		tasks:   flags.String("splits", "", "read the tasks of \"plan --json\" in `FILE` (- for standard input)"),
		since:   flags.String("since", "", "print only the rows inserted after this `VERSION`, time or age, commit by commit"),
		follow:  flags.BoolP("follow", "f", false, "go on to print the rows that each new commit inserts"),
		memory:  memoryFlag(flags),
	}
	c.format, c.table = defineFormat(flags), defineTable(flags)
	return c.run
}

// catBallast is memory that is never touched, but puts off the first garbage
// collections, which would be a tenth of a short query.
const catBallast = 16 * units.MiB

func (c *catFlags) run(ctx context.Context, args []string) error {
	defer runtime.KeepAlive(make([]byte, catBallast))
	switch err := c.format.check(!*c.count); {
	case err != nil:
		return err
	case *c.limit < 0:
		return usagef("--limit must be 0 or more")
	case c.flags.Changed("columns") && len(*c.columns) == 0:
		return usagef("--columns needs at least one column")
	case c.flags.Changed("since") || *c.follow:
		return c.printInserted(ctx, args[0])
	case c.flags.Changed("splits"):
		return c.printTasks(ctx, args[0])
	}
	return c.table.read(ctx, args[0], *c.at, func(_ lake.Table, snapshot *lake.Snapshot) error {
		selection := selectFiles(snapshot, *c.where)
		if *c.explain {
			explainSelection(snapshot, selection)
		}
		return c.print(ctx, snapshot, source.Query{}.Of(selection.Files))
	})
}

// print prints what the flags ask for of some files of a snapshot.
func (c *catFlags) print(ctx context.Context, snapshot *lake.Snapshot, rows source.Scan) (err error) {
	rows.Filter = c.where.Typed(snapshot.Schema)
	if rows.Columns, err = source.Choose(ctx, snapshot, *c.columns); err != nil {
		return err
	}
	return c.printRows(ctx, snapshot, rows)
}

func (c *catFlags) printRows(ctx context.Context, snapshot *lake.Snapshot, rows source.Scan) error {
	if rows.Memory = *c.memory; c.flags.Changed("limit") {
		rows.Limit = *c.limit
	}
	if !*c.count {
		return c.format.print(ctx, snapshot, rows)
	}
	count, err := rows.Count(ctx)
	if err == nil {
		_, err = fmt.Println(count)
	}
	return err
}

func explainSelection(snapshot *lake.Snapshot, selection *scan.Selection) {
	tally := func(t scan.Tally) string {
		return fmt.Sprintf("%s, %s", units.Count(t.Files, "file"), units.FormatSize(t.Bytes))
	}
	fmt.Fprintf(os.Stderr, "version %s has %s\nopened  %s\nskipped %s by partition value\nskipped %s by bounds\n",
		printable(string(snapshot.Version)), units.Count(snapshot.Files.Len(), "file"),
		tally(selection.Opened), tally(selection.SkippedByPartition), tally(selection.SkippedByBounds))
}
