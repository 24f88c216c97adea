package tables

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// icebergFolder marks a table only if it holds a metadata file, since a table or a
// database may have this name too.
const icebergFolder = "metadata"

// logFolders each mark a table, whatever they hold.
var logFolders = []string{"_manifest", "_delta_log", ".hoodie"}

// OpenWarehouse returns the root of a tree of tables: a folder, a store's URL, or
// iceberg://CATALOG with or without a namespace. The root may itself be a table.
// See [lake.FindTables].
func OpenWarehouse(ctx context.Context, location string, options storage.Options) (lake.Folder, error) {
	if icerest.IsURL(location) {
		return openNamespace(ctx, location, options)
	}
	store, err := OpenStore(ctx, location, options)
	if err != nil {
		return nil, err
	}
	if _, local := store.(*storage.Local); local {
		return openLocalFolder(store.Location(), options)
	}
	return &prefix{store: store, options: options}, nil
}

// hidden names are those of trash cans and file systems' snapshots.
func hidden(name string) bool { return strings.HasPrefix(name, ".") }

func isIcebergMetadata(name string) bool {
	return strings.HasSuffix(name, ".metadata.json") || strings.HasSuffix(name, ".metadata.json.gz") || name == "version-hint.text"
}

func inOrder(folders []lake.Folder) []lake.Folder {
	slices.SortFunc(folders, func(a, b lake.Folder) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(folders, func(a, b lake.Folder) bool { return a.Name() == b.Name() })
}

// A prefix is a folder in an object store.
type prefix struct {
	// store is the root's, and path is a name in it.
	store   storage.Store
	path    string
	options storage.Options
}

func (p *prefix) Name() string { return path.Base(p.path) }

func (p *prefix) Location() string {
	return strings.TrimSuffix(p.store.Location()+"/"+p.path, "/")
}

func (p *prefix) Open(ctx context.Context) (lake.Table, error) {
	store, err := OpenStore(ctx, p.Location(), p.options)
	if err != nil {
		return nil, err
	}
	return Detect(ctx, store)
}

func (p *prefix) Read(ctx context.Context) (lake.Contents, error) {
	var folders []lake.Folder
	for info, err := range p.store.List(ctx, p.path, storage.Children) {
		if err != nil {
			return lake.Contents{}, err
		}
		if !info.IsFolder {
			continue
		}
		if marks, err := p.marksTable(ctx, info.Name); marks || err != nil {
			return lake.Contents{IsTable: marks}, err
		}
		if !hidden(path.Base(info.Name)) {
			folders = append(folders, &prefix{p.store, info.Name, p.options})
		}
	}
	return lake.Contents{Folders: inOrder(folders), Requests: storage.TraitsOf(p.store).Requests}, nil
}

func (p *prefix) marksTable(ctx context.Context, folder string) (bool, error) {
	if name := path.Base(folder); name != icebergFolder {
		return slices.Contains(logFolders, name), nil
	}
	for info, err := range p.store.List(ctx, folder, storage.Children) {
		if err != nil || isIcebergMetadata(path.Base(info.Name)) {
			return err == nil, err
		}
	}
	return false, nil
}
