package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc64"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// restCatalog loads and commits one table through a REST catalog.
type restCatalog struct {
	table *icerest.Table
	// opened is the table as it first was, which says where its store is.
	opened *metadata
	// refusal is why lakefs must not commit, or nil.
	refusal error
	// answered is the metadata after the last commit, which the next load most likely gives again.
	answered atomic.Pointer[metadata]

	mu      sync.Mutex // guards the rest, and is held while they are loaded
	loaded  *icerest.Loaded
	current *metadata
}

func openRESTCatalog(ctx context.Context, t *icerest.Table, options storage.Options) (*restCatalog, error) {
	loaded, err := t.Load(ctx, nil)
	if err != nil {
		return nil, err
	}
	return newRESTCatalog(ctx, t, loaded, options)
}

func newRESTCatalog(ctx context.Context, t *icerest.Table, loaded *icerest.Loaded, options storage.Options) (*restCatalog, error) {
	meta, err := parseLoaded(nil, loaded)
	if err != nil {
		return nil, err
	}
	open := func(location string) (storage.Store, error) {
		access, err := t.Access(ctx, loaded, location)
		if err != nil {
			return nil, err
		}
		return openStore(ctx, location, storage.Options{AllowExternal: options.AllowExternal, CatalogCommits: true, Access: cmp.Or(options.Access, access)})
	}
	if meta.store, err = openWithAnnexes(meta, open); err != nil {
		return nil, err
	}
	identity := &metadata{UUID: meta.UUID, Location: meta.Location, prefix: meta.prefix, store: meta.store}
	return &restCatalog{table: t, opened: identity, refusal: t.CheckWritable(loaded), loaded: loaded, current: meta}, nil
}

func openStore(ctx context.Context, location string, options storage.Options) (storage.Store, error) {
	scheme, host, folder := storage.SplitLocation(location)
	switch open := storage.OpenerFor(scheme); {
	case open != nil:
		return open(ctx, location, options)
	case (scheme == "" || scheme == "file") && (host == "" || host == "localhost") && path.IsAbs(folder):
		return storage.NewLocal(folder, options)
	}
	return nil, fmt.Errorf("%w: the catalog keeps the table at %q, which is neither a folder of this machine nor in a store that lakefs knows", lake.ErrUnsupported, location)
}

var checksums = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(crc64.ISO) })

func parseLoaded(store storage.Store, loaded *icerest.Loaded) (*metadata, error) {
	// Not every catalog gives each version a name of its own.
	source := storage.Info{Name: cmp.Or(loaded.MetadataLocation, "the catalog's metadata"), Size: int64(crc64.Checksum(loaded.Metadata, checksums()))}
	return parseMetadata(store, metadataFile{Info: source}, loaded.Metadata)
}

func (c *restCatalog) load(ctx context.Context) (*metadata, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	loaded, err := c.table.Load(ctx, c.loaded)
	if err != nil {
		return nil, err
	}
	if loaded == c.loaded || loaded.MetadataLocation == c.loaded.MetadataLocation && bytes.Equal(loaded.Metadata, c.loaded.Metadata) {
		return c.current, nil
	}
	meta := c.answered.Swap(nil)
	if meta == nil || meta.source.Name != loaded.MetadataLocation || !bytes.Equal(meta.content, loaded.Metadata) {
		meta, err = parseLoaded(c.opened.store, loaded)
	}
	switch {
	case err != nil:
		return nil, err
	case meta.UUID != c.opened.UUID:
		return nil, fmt.Errorf("%w: %s has been dropped and made again since it was opened", lake.ErrConflict, c.table)
	case meta.Location != c.opened.Location:
		return nil, fmt.Errorf("%w: %s has moved to %s since it was opened", lake.ErrConflict, c.table, meta.Location)
	}
	c.loaded, c.current = loaded, meta
	return meta, nil
}

func (c *restCatalog) permit(context.Context, *metadata) error { return c.refusal }

func (c *restCatalog) commit(ctx context.Context, base *metadata, change commit) (*metadata, error) {
	// Waiting for the answer is the surest way to learn the outcome.
	loaded, failure := c.table.Commit(context.WithoutCancel(ctx), change.Commit)
	if failure == nil {
		after, err := parseLoaded(c.opened.store, loaded)
		if err != nil {
			return change.settled(ctx, c, fmt.Errorf("the catalog's answer: %s", err.Error()))
		}
		c.answered.Store(after)
		return after, nil
	}
	if failure.Unsure {
		return change.settled(ctx, c, failure)
	}
	if failure.Status != http.StatusConflict && failure.Status != http.StatusBadRequest {
		return nil, failure
	}
	// A proxy that sends a request again makes a commit conflict with itself.
	switch now, err := c.load(context.WithoutCancel(ctx)); {
	case err == nil && change.landed(now):
		return now, nil
	case err != nil && failure.Status == http.StatusConflict:
		return change.settled(ctx, c, failure)
	// Some catalogs call a sequence number that another branch has taken a bad request.
	case failure.Status == http.StatusConflict, err == nil && now.LastSequence != base.LastSequence:
		return nil, stale(failure)
	}
	return nil, failure
}
