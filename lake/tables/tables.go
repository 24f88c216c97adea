// Package tables opens a table by its location, whatever its format and store.
package tables

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/delta"
	"github.com/lakefs/lakefs/lake/hudi"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/manifest"
	"github.com/lakefs/lakefs/lake/storage"
)

// formats are tried in order. Iceberg is last, since Delta and Hudi tables may
// carry Iceberg metadata that lags behind their own.
var formats = []func(context.Context, storage.Store) (lake.Table, error){
	manifest.Open, delta.Open, hudi.Open, iceberg.Open,
}

// Open opens the table in a folder or at a store's URL. The location may also be
// one of an Iceberg table's metadata files.
func Open(ctx context.Context, location string, options storage.Options) (lake.Table, error) {
	if icerest.IsURL(location) {
		return openInCatalog(ctx, location, options)
	}
	root, metadataFile := iceberg.SplitMetadataLocation(location)
	store, err := OpenStore(ctx, root, options)
	if err != nil {
		return nil, err
	}
	if metadataFile != "" {
		return iceberg.OpenMetadata(ctx, store, metadataFile)
	}
	return Detect(ctx, store)
}

// OpenStore returns the store for a folder or a URL whose scheme is registered.
func OpenStore(ctx context.Context, location string, options storage.Options) (storage.Store, error) {
	scheme, host, path := storage.SplitLocation(location)
	switch open := storage.OpenerFor(scheme); {
	case open != nil:
		return open(ctx, location, options)
	case icerest.IsURL(location):
		return nil, fmt.Errorf("%w: a table in an Iceberg catalog, where a folder or a prefix in an object store is needed", lake.ErrUnsupported)
	case location == "":
		return nil, fmt.Errorf("%w: the table's location is empty", lake.ErrInvalid)
	case scheme == "file" && host == "":
		location = path
	case scheme != "":
		return nil, fmt.Errorf("%w: %s:// locations; a table is a folder, or an s3://, az://, gs:// or iceberg:// URL", lake.ErrUnsupported, scheme)
	}
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%w: %s is a file; name the table's folder", lake.ErrNotTable, location)
	}
	return storage.NewLocal(location, options)
}

// Detect opens the table that a store holds, or gives lake.ErrNotTable.
func Detect(ctx context.Context, store storage.Store) (lake.Table, error) {
	for _, open := range formats {
		if table, err := open(ctx, store); !errors.Is(err, lake.ErrNotTable) {
			return table, err
		}
	}
	for _, err := range store.List(ctx, "", storage.Children) {
		if err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %s has no commit in _manifest, _delta_log, .hoodie or metadata", lake.ErrNotTable, store.Location())
	}
	return nil, fmt.Errorf("%w: %s is empty or does not exist", lake.ErrNotTable, store.Location())
}
