package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/internal/format/mountpath"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/storage"
)

const catalogRequests = 8

// A catalogEntry is a catalog, or a namespace or a table in one.
type catalogEntry struct {
	catalog *iceberg.Catalog
	options storage.Options
	// levels are the catalog's own names, which spelling escapes.
	levels             []string
	spelling, location string
	isTable, isRoot    bool
}

func openNamespace(ctx context.Context, location string, options storage.Options) (lake.Folder, error) {
	name, levels, err := icerest.SplitURL(location)
	if err != nil {
		return nil, err
	}
	catalog, err := iceberg.OpenCatalog(ctx, name)
	if err != nil {
		return nil, err
	}
	root := &catalogEntry{catalog: catalog, options: options, location: "iceberg://" + name}
	for _, level := range levels {
		root = root.child(level, escapeName(level))
	}
	root.isRoot = true
	return root, nil
}

// escapeName spells a catalog's name as one part of a path, and as an iceberg://
// URL has it.
func escapeName(name string) string {
	if name == "" {
		return "%"
	}
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c == '/' || c == '%' || c < ' ' || c == 0x7f || name == "." || name == ".." {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func (e *catalogEntry) child(name, spelling string) *catalogEntry {
	return &catalogEntry{
		catalog: e.catalog, options: e.options, levels: append(slices.Clone(e.levels), name),
		spelling: spelling, location: e.location + "/" + spelling,
	}
}

func (e *catalogEntry) Name() string     { return mountpath.Name(nil, e.spelling) }
func (e *catalogEntry) Location() string { return e.location }

func (e *catalogEntry) Open(ctx context.Context) (lake.Table, error) {
	if len(e.levels) == 0 {
		return nil, fmt.Errorf("%w: %s is a catalog", lake.ErrNotTable, e.location)
	}
	last := len(e.levels) - 1
	return e.catalog.Open(ctx, e.levels[:last], e.levels[last], e.options)
}

func (e *catalogEntry) Read(ctx context.Context) (lake.Contents, error) {
	if e.isTable {
		return lake.Contents{IsTable: true}, nil
	}
	folders, err := e.list(ctx)
	if len(folders) == 0 && e.isRoot && len(e.levels) > 1 {
		// A URL does not say whether it names a namespace or a table.
		if _, err := e.Open(ctx); err == nil {
			return lake.Contents{IsTable: true}, nil
		}
	}
	return lake.Contents{Folders: inOrder(folders), Requests: catalogRequests}, err
}

func (e *catalogEntry) list(ctx context.Context) (folders []lake.Folder, err error) {
	isTable := map[string]bool{}
	if len(e.levels) > 0 {
		for name, err := range e.catalog.Tables(ctx, e.levels) {
			if err != nil {
				return nil, err
			}
			table := e.child(name, escapeName(name))
			table.isTable, isTable[name] = true, true
			folders = append(folders, table)
		}
	}
	for levels, err := range e.catalog.Namespaces(ctx, e.levels) {
		if len(e.levels) > 0 && (errors.Is(err, lake.ErrNotTable) || errors.Is(err, lake.ErrUnsupported)) {
			// The namespace has just answered, so this catalog does not nest them.
			break
		} else if err != nil {
			return nil, err
		}
		name := levels[len(e.levels)]
		spelling := escapeName(name)
		if isTable[name] && spelling[0] != '%' {
			// The table keeps the name, and this is another way to spell it.
			spelling = fmt.Sprintf("%%%02X%s", spelling[0], spelling[1:])
		} else if isTable[name] {
			spelling += "%"
		}
		folders = append(folders, e.child(name, spelling))
	}
	return folders, nil
}
