package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

const (
	completionPatience = 2 * time.Second
	offeredVersions    = 20
)

// A table's author chooses its names, so only those are offered that mean nothing to a shell.
var shellSafe = lazy.Regexp(`^\w[\w.-]*$`)

// tableValues has, by a flag's placeholder, the values that a table offers for it.
var tableValues = map[string]func(ctx context.Context, table lake.Table, typed string) []cobra.Completion{
	"VERSION": offerVersions,
	"COLUMNS": offerColumns,
}

// completeFromTable opens only a table in a local folder: Tab must not wait for a
// network, or ask for credentials. It offers nothing on any failure.
func completeFromTable(ctx context.Context, placeholder string, args []string, typed string) []cobra.Completion {
	offer := tableValues[placeholder]
	if offer == nil || len(args) == 0 || strings.Contains(args[0], "://") {
		return nil
	}
	if info, err := os.Stat(args[0]); err != nil || !info.IsDir() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	table, err := tables.Open(ctx, args[0], storage.Options{})
	if err != nil {
		return nil
	}
	return offer(ctx, table, typed)
}

func offerVersions(ctx context.Context, table lake.Table, _ string) (offers []cobra.Completion) {
	for commit, err := range table.History(ctx) {
		if err != nil || !commit.Readable || len(offers) == offeredVersions {
			break
		}
		offers = append(offers, cobra.CompletionWithDesc(string(commit.Version), commit.Time.UTC().Format("2006-01-02 15h04")))
	}
	if brancher, ok := table.(lake.Brancher); ok {
		names, _ := brancher.RefNames(ctx)
		offers = append(offers, slices.DeleteFunc(names, func(name string) bool { return !shellSafe().MatchString(name) })...)
	}
	return offers
}

// offerColumns completes the last name of a list. A native lake's would take a scan.
func offerColumns(ctx context.Context, table lake.Table, typed string) (offers []cobra.Completion) {
	snapshot, err := table.Latest(ctx, nil)
	if err != nil || snapshot.Schema == nil {
		return nil
	}
	for _, field := range snapshot.Schema.Fields {
		if shellSafe().MatchString(field.Name) {
			offers = append(offers, typed[:strings.LastIndexByte(typed, ',')+1]+field.Name)
		}
	}
	return offers
}
