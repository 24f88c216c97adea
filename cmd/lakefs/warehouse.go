package main

import (
	"context"
	"errors"
	"time"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/tables"
)

// hintPatience bounds the search for tables below what turned out to be none.
const hintPatience = 2 * time.Second

func init() {
	advise(remedy.TakeEachTable, `it holds tables, such as %q: pass --recursive for all of them`)
	advise(remedy.ChooseTable, `it holds tables, such as %q: "lakefs tables" lists them, and mount, run, compact, vacuum, stats and verify take --recursive`)
}

// openWarehouse opens ROOT, whose tables are opened as TABLE would be.
func (t *tableFlags) openWarehouse(ctx context.Context, location string) (lake.Folder, error) {
	root, err := tables.OpenWarehouse(ctx, location, t.storeOptions())
	if err == nil && t.noCatalog {
		root = uncataloged{root}
	}
	return root, err
}

// uncataloged is a folder whose Iceberg tables no catalog owns.
type uncataloged struct{ lake.Folder }

func (u uncataloged) Open(ctx context.Context) (lake.Table, error) {
	table, err := u.Folder.Open(ctx)
	iceberg.AssumeNoCatalog(table)
	return table, err
}

func (u uncataloged) Read(ctx context.Context) (lake.Contents, error) {
	contents, err := u.Folder.Read(ctx)
	for i, folder := range contents.Folders {
		contents.Folders[i] = uncataloged{folder}
	}
	return contents, err
}

// pointToTables adds advice to the failure to open a location that holds tables.
func (t *tableFlags) pointToTables(ctx context.Context, location string, failure error) error {
	if !errors.Is(failure, lake.ErrNotTable) && (!errors.Is(failure, lake.ErrInvalid) || !icerest.IsURL(location)) {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, hintPatience)
	defer cancel()
	root, err := t.openWarehouse(ctx, location)
	if err != nil {
		return failure
	}
	advice := remedy.ChooseTable
	if t.recursive != nil {
		advice = remedy.TakeEachTable
	}
	for found := range lake.FindTables(ctx, root) {
		if found.Err == nil && found.Path != "." {
			return advice.For(failure, found.Path)
		}
	}
	return failure
}
