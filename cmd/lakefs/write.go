package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/write"
)

const standardInput = "-"

func init() {
	register(&command{
		name: "write", group: groupChange, arguments: "TABLE [FILE...]", minArgs: 1, maxArgs: anyNumber,
		summary: "Append, overwrite or upsert rows, creating the table if needed",
		description: `
Reads the files, or standard input if there are none or for "-", and commits once.
With --commit-every it commits as rows come, and a signal commits the whole rows that it has read.
Takes Parquet, and JSON Lines, other JSON, CSV and TSV, plain or compressed with gzip, zstd or bzip2.
A FILE may be an s3://, az:// or gs:// URL. A new table is a native lake unless --table-format says
otherwise; in a Delta or Iceberg table every value must fit its column's type exactly.
A bad row is named by file and line, and nothing is committed unless --rejects is given.

KEYS is a comma-separated list of fields, such as region or user.country, and of values derived
from a time: name=date(field), name=month(field), name=hour(field) or name=year(field). Delta and
Iceberg tables also take name=bucket(N,field) and name=truncate(N,field).`,
		examples: []string{
			"lakefs write orders orders.jsonl --partition-by 'day=date(ts),region'",
			"lakefs write orders *.parquet --table-format delta --types 'price:decimal(9,2)'",
			"lakefs write orders export.csv.gz --rejects bad.csv",
			"lakefs write orders umsatz.csv --decimal-comma --date-format %d.%m.%Y --upsert shop,id",
			"lakefs write orders fixed.jsonl --overwrite --where day=2026-01-03",
			"jq -c '.items[]' page.json | lakefs write orders --upsert id",
			"tail -F app.log | lakefs write logs --commit-every 5s --auto-compact --auto-vacuum 1d --rejects bad.log",
			"lakefs write orders batch-42.jsonl --txn loader:42",
		},
		define: defineWrite,
	})
}

func defineWrite(flags *pflag.FlagSet) action {
	var options write.Options
	flags.Var((*keyValue)(&options.Key), "partition-by", "partition a new table by these fields; later writes keep them")
	tableFormatFlag(flags, "table-format", "make a new table in this `FORMAT`: lakefs, delta or iceberg (default: lakefs, or iceberg in a catalog)", &options.TableFormat)
	shape := defineNewTable(flags)
	flags.BoolVar(&options.AddColumns, "add-columns", false, "add the fields that a Delta or Iceberg table lacks to its schema")
	flags.BoolVar(&options.Overwrite, "overwrite", false, "replace all rows, or those that --where selects")
	where := whereFlag(flags, "with --overwrite, replace only the rows that match")
	flags.StringArrayVar(&options.UpsertAlso, "upsert", nil, "each new row replaces the rows with the same values in `FIELDS`, as in shop,id; repeatable")
	flags.StringVar(&options.Format, "format", "", "read the inputs as `FORMAT`: jsonl, json, csv, tsv or parquet (default: detected)")
	offer(flags, "format", "jsonl", "json", "csv", "tsv", "parquet")
	flags.StringVar(&options.Encoding, "encoding", "", "read the inputs in this `CHARSET`, as in windows-1252 (default: UTF-8 or UTF-16)")
	flags.Var((*delimiterValue)(&options.CSV.Delimiter), "delimiter", `the character between CSV fields, as in ";" or "tab" (default: detected)`)
	flags.IntVar(&options.CSV.HeaderLine, "header-line", 0, "the CSV header is on line `N`; skip the lines above it")
	flags.StringSliceVar(&options.CSV.Columns, "columns", nil, "column `NAMES` for a CSV file that has no header, separated by commas")
	flags.StringArrayVar(&options.CSV.Nulls, "null", nil, "read CSV cells with this `TEXT` as null, as in '\\N'; repeatable")
	flags.BoolVar(&options.CSV.DecimalComma, "decimal-comma", false, "read 1,50 and 1.234,5 in CSV as numbers")
	flags.StringArrayVar(&options.CSV.DateFormats, "date-format", nil, "convert CSV columns of dates in this strftime `FORMAT`, as in %d.%m.%Y, to ISO 8601; repeatable")
	rejects := flags.String("rejects", "", "put bad rows in `FILE`, and commit the rest")
	stream := defineStream(flags, &options.Token)
	targetSize := targetSizeFlag(flags)
	budget, out := defineBudget(flags), defineChangeOutput(flags)
	table := defineChangedTable(flags)
	table.within(budget)

	return out.guard(func(ctx context.Context, args []string) error {
		args, err := stream.check(args, os.Args, options)
		if err = cmp.Or(err, budget.apply()); err != nil {
			return err
		}
		switch {
		case slices.Contains(options.UpsertAlso, ""):
			return usagef("--upsert needs the name of a field")
		case options.Overwrite && options.UpsertAlso != nil:
			return usagef("--overwrite and --upsert cannot be combined")
		case !options.Overwrite && !where.Empty():
			return usagef("--where chooses the rows that --overwrite replaces, and needs that flag")
		}
		options.Where, options.TargetSize, options.Memory, options.Jobs = *where, *targetSize, *budget.memory, *budget.jobs
		inputs, infos, err := findInputs(ctx, args[1:], table.storeOptions())
		if err != nil {
			return err
		}
		if options.Types, options.Properties, err = shape.parse(); err != nil {
			return err
		}
		destination, err := table.destination(ctx, args[0])
		if err != nil {
			return err
		}
		if *rejects != "" {
			file, err := newRejectsFile(*rejects, destination.Location(), infos)
			if err != nil {
				return err
			}
			defer file.close()
			file.keep, options.Rejects = *stream.every > 0 && options.Token.App != "", file
		}
		stop := func() {}
		if (len(args) == 1 || slices.Contains(args[1:], standardInput)) && term.IsTerminal(int(os.Stdin.Fd())) {
			warnf("reading rows from the terminal; end them with Ctrl-D, or press Ctrl-C and name a file")
		} else if *stream.every == 0 {
			options.Progress, stop = out.startProgress("reading")
		}
		if *stream.every > 0 {
			return stream.run(ctx, destination, inputs, options, out, *rejects)
		}
		result, err := destination.Write(ctx, inputs, options)
		if stop(); err != nil {
			return err
		}
		return printWritten(out, result, *rejects)
	})
}

// findInputs fails before any input is read if one is missing.
func findInputs(ctx context.Context, names []string, options storage.Options) (inputs []write.Input, infos []fs.FileInfo, err error) {
	if len(names) == 0 {
		names = []string{standardInput}
	}
	for _, name := range names {
		if isURL(name) {
			input, err := storedInput(ctx, name, options)
			if err != nil {
				return nil, nil, err
			}
			inputs = append(inputs, input)
			continue
		}
		input, stat := write.FromReader("standard input", os.Stdin), os.Stdin.Stat
		if name != standardInput {
			input, stat = write.FromFile(name), func() (fs.FileInfo, error) { return os.Stat(name) }
		}
		info, err := stat()
		if err != nil {
			return nil, nil, err
		}
		if info.IsDir() {
			return nil, nil, usagef("%s is a folder; name the files in it, or turn it into a lake with \"lakefs import\"", input.Name)
		}
		inputs, infos = append(inputs, input), append(infos, info)
	}
	return inputs, infos, nil
}

func printWritten(out *changeOutput, result write.Result, rejects string) error {
	explainAll(result.WarningErrors)
	if result.RowsRejected > 0 {
		warnf("put %s in %s", units.Count(result.RowsRejected, "bad row"), rejects)
	}
	if out.asJSON {
		return printJSON(result)
	}
	if result.Skipped {
		return out.printf("version %s: skipped, since the table already has these rows by their --txn", result.Version)
	} else if result.Version == "" {
		return out.printf("wrote no rows")
	}
	rows, files := units.Count(result.Rows, "row"), units.Count(result.FilesAdded, "file")
	if result.RowsReplaced == 0 && result.FilesRemoved == 0 {
		return out.printf("version %s: wrote %s in %s", result.Version, rows, files)
	}
	// The new files also hold the rows that were kept from the removed ones.
	return out.printf("version %s: wrote %s in place of %s; added %s, removed %s",
		result.Version, rows, units.Grouped(result.RowsReplaced), files, units.Grouped(result.FilesRemoved))
}

// keyValue is a flag for a partition key, which stays nil unless it is given.
type keyValue lake.Key

func (v *keyValue) Type() string   { return "KEYS" }
func (v *keyValue) String() string { return lake.Key(*v).String() }

func (v *keyValue) Set(text string) error {
	if *v != nil {
		text = v.String() + "," + text
	}
	key, err := lake.ParseKey(text)
	*v = keyValue(key)
	return err
}

type delimiterValue byte

func (v *delimiterValue) Type() string   { return "CHAR" }
func (v *delimiterValue) String() string { return strings.Trim(string(rune(*v)), "\x00") }

func (v *delimiterValue) Set(text string) error {
	if text == "tab" || text == `\t` {
		text = "\t"
	}
	if len(text) != 1 {
		return errors.New(`give one ASCII character, or "tab"`)
	}
	*v = delimiterValue(text[0])
	return nil
}
