package tables

import (
	"context"
	"fmt"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/storage"
)

func openInCatalog(ctx context.Context, location string, options storage.Options) (lake.Table, error) {
	name, path, err := icerest.SplitURL(location)
	if err != nil {
		return nil, err
	}
	if len(path) < 2 {
		return nil, fmt.Errorf("%w: %q is not of the form iceberg://CATALOG/NAMESPACE/TABLE", lake.ErrInvalid, location)
	}
	catalog, err := iceberg.OpenCatalog(ctx, name)
	if err != nil {
		return nil, err
	}
	return catalog.Open(ctx, path[:len(path)-1], path[len(path)-1], options)
}
