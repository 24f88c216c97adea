package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/format/mountpath"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/scan"
)

func init() {
	register(&command{
		name: "ls", group: groupRead, arguments: "TABLE", minArgs: 1, maxArgs: 1,
		summary: "List the data files that make up the table",
		description: `Lists the live files: those that belong to the version, not the old ones that wait for vacuum. Each
path is where the file appears in a mount. With --json, "source" is its real path inside the table.
With --where, files whose partition or statistics rule out a match are left out.`,
		examples: []string{"lakefs ls ./events -l --where day=2026-01-03", "lakefs ls ./events --at 12 --json"},
		define:   defineLs,
	})
}

const listingGCPercent = 400

type fileLine struct {
	Path      string                `json:"path"`
	Source    string                `json:"source"`
	Size      int64                 `json:"size"`
	Rows      int64                 `json:"rows"`
	Partition map[string]lake.Value `json:"partition"`
}

func defineLs(flags *pflag.FlagSet) action {
	where, at := whereFlag(flags, matchingFiles), atFlag(flags)
	long := flags.BoolP("long", "l", false, "also show each file's size in bytes, row count and modification time")
	null := flags.BoolP("null", "0", false, "end each path with NUL, for xargs -0")
	asJSON, table := jsonFlag(flags), defineTable(flags)
	return func(ctx context.Context, args []string) error {
		if *null && (*long || *asJSON) {
			return usagef("-0 prints only paths, so it takes neither -l nor --json")
		}
		// Nearly all that a listing allocates stays live, so collecting early gains nothing.
		debug.SetGCPercent(listingGCPercent)
		return table.read(ctx, args[0], *at, func(_ lake.Table, snapshot *lake.Snapshot) error {
			out := newListing()
			for _, file := range selectFiles(snapshot, *where).Files {
				path := mountpath.Of(snapshot.Schema, file.Path)
				switch {
				case *null:
					out.text(path + "\x00")
				case !*long && !*asJSON:
					out.text(printable(path) + "\n")
				default:
					if err := describeFile(ctx, out, file, path, *asJSON); err != nil {
						return err
					}
				}
			}
			return out.flush()
		})
	}
}

func describeFile(ctx context.Context, out *listing, file *lake.File, path string, asJSON bool) error {
	rows, err := scan.CountRows(ctx, file)
	if err != nil {
		return err
	}
	if !asJSON {
		out.text(fmt.Sprintf("%12d %10d  %s  %s\n", file.Size, rows, file.Modified.UTC().Format(time.RFC3339), printable(path)))
		return nil
	}
	partition := make(map[string]lake.Value, len(file.Partition))
	for _, level := range file.Partition {
		partition[level.Name] = level.Value
	}
	out.json(fileLine{path, file.Source, file.Size, rows, partition})
	return nil
}
