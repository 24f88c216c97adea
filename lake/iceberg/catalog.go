package iceberg

import (
	"context"
	"fmt"
	"iter"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// ErrUnreachable reports a catalog that gives no answer, or says that it cannot.
// One that denies a request gives fs.ErrPermission, and one that lacks a table or a
// namespace gives lake.ErrNotTable.
var ErrUnreachable = icerest.ErrUnreachable

// Catalog is an Iceberg REST catalog. It is safe for concurrent use.
type Catalog struct {
	client *icerest.Client
}

// OpenCatalog connects to the catalog that pyiceberg knows by a name, from
// .pyiceberg.yaml and PYICEBERG_ variables. The name "" is the default catalog's.
func OpenCatalog(ctx context.Context, name string) (*Catalog, error) {
	name, settings, err := icerest.Lookup(name)
	if err != nil {
		return nil, err
	}
	return ConnectCatalog(ctx, name, settings)
}

// ConnectCatalog is OpenCatalog with the settings given, by pyiceberg's keys: uri,
// warehouse, token and so on. The name is for errors.
func ConnectCatalog(ctx context.Context, name string, settings map[string]string) (*Catalog, error) {
	client, err := icerest.Connect(ctx, name, settings)
	if err != nil {
		return nil, err
	}
	return &Catalog{client}, nil
}

// Namespaces yields the namespaces directly in parent, which is nil for the top,
// each with all its levels.
func (c *Catalog) Namespaces(ctx context.Context, parent []string) iter.Seq2[[]string, error] {
	return c.client.Namespaces(ctx, parent)
}

// Tables yields the names of the tables directly in a namespace.
func (c *Catalog) Tables(ctx context.Context, namespace []string) iter.Seq2[string, error] {
	return c.client.Tables(ctx, namespace)
}

// Open opens a table, and follows its commits. The store for its location must have
// been registered; package tables registers all.
func (c *Catalog) Open(ctx context.Context, namespace []string, name string, options storage.Options) (lake.Table, error) {
	if len(namespace) == 0 {
		return nil, fmt.Errorf("%w: a table in a catalog is named as %sCATALOG/NAMESPACE/TABLE", lake.ErrInvalid, icerest.URLScheme)
	}
	rest, err := openRESTCatalog(ctx, c.client.Table(namespace, name), options)
	if err != nil {
		return nil, err
	}
	return &table{store: rest.current.store, deletes: newCache(deleteCacheSize), catalog: rest}, nil
}

// Polled tells lineage.Polled that a server has the newest version.
func (t *table) Polled() bool {
	_, isREST := t.catalog.(*restCatalog)
	return isREST
}
