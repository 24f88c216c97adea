// Package azure is a storage.Store in Azure Blob Storage, which also serves the
// files of Azure Data Lake Storage Gen2 and of Microsoft Fabric's OneLake.
package azure

import (
	"context"
	"io/fs"
	"net/http"

	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

const maxBatch = 256

var schemes = []string{"az", "azure", "abfs", "abfss", "wasb", "wasbs", "https"}

func init() { storage.Register(Open, schemes...) }

// Open returns the store at az://container/prefix, at
// abfss://container@account.dfs.core.windows.net/prefix or at a like URL, once it
// has seen that the container can be listed. The account and credentials come
// from options.Access, or from Azure's usual variables and identities.
func Open(ctx context.Context, location string, options storage.Options) (storage.Store, error) {
	return open(ctx, location, options, nil)
}

// open uses the network if transport is nil.
func open(ctx context.Context, location string, options storage.Options, transport http.RoundTripper) (storage.Store, error) {
	table, err := parseTable(location)
	if err != nil {
		return nil, err
	}
	var access storage.Access
	if options.Access != nil {
		access = *options.Access
	}
	s := &service{table: table}
	credentials, err := s.configure(access, transport)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: s.URL(table.Object), Err: err}
	}
	return object.Open(ctx, object.Config{
		Service: s, Root: table.Object, Options: options, Credentials: credentials, BucketWord: "container", BatchSize: maxBatch, TrimsDots: true,
	})
}
