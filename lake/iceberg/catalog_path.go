package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/format/icemeta"
	"github.com/lakefs/lakefs/internal/format/metafile"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	// noCatalogProperty is "true" in a table that lakefs created without a catalog.
	noCatalogProperty = "lakefs.no-catalog"
	// pruneProperty has each commit delete the metadata file that leaves the log.
	pruneProperty = "write.metadata.delete-after-commit.enabled"
	// maxLeftBehind is how many files a commit deletes for earlier ones that failed to.
	maxLeftBehind = 16
)

// pathCatalog stands in for the catalog of a table that is opened by its path. A
// commit is the creation of metadata/v<N+1>.metadata.json.
type pathCatalog struct {
	// unowned is the user's word that no catalog owns the table.
	unowned atomic.Bool

	mu      sync.Mutex // guards the rest
	finder  finder
	current *metadata
}

// AssumeNoCatalog lets lakefs commit to an Iceberg table that was opened by its
// path. A catalog that owns the table would never see those commits, and no file
// shows whether one does. Any other table is left as it is.
func AssumeNoCatalog(opened lake.Table) {
	if t, ok := opened.(*table); ok {
		if c, ok := t.catalog.(*pathCatalog); ok {
			c.unowned.Store(true)
		}
	}
}

func (c *pathCatalog) load(ctx context.Context) (*metadata, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for missing := ""; ; {
		found, err := c.finder.find(ctx)
		if err != nil {
			return nil, err
		}
		if c.current != nil && c.current.source.same(found) {
			return c.current, nil
		}
		meta, err := readMetadata(ctx, c.finder.store, found)
		if err == nil {
			meta, err = c.pastLeftover(ctx, meta)
		}
		if err == nil {
			c.current = meta
		}
		// Later commits may have deleted the file since it was found.
		if !errors.Is(err, fs.ErrNotExist) || found.Name == missing {
			return meta, err
		}
		missing = found.Name
	}
}

// pastLeftover returns the newest metadata in place of a file that stands alone among
// deleted versions. A slow writer's hint can lead to one, and a commit on top of it would
// drop all later ones. The caller holds the lock.
func (c *pathCatalog) pastLeftover(ctx context.Context, meta *metadata) (*metadata, error) {
	file, numbered := parseMetadataName(meta.source.Info)
	if !numbered || file.byCatalog || c.finder.pinned != "" || len(meta.MetadataLog) == 0 || !meta.flag(pruneProperty, false) {
		return meta, nil
	}
	previous, unresolved := meta.resolve(meta.MetadataLog[len(meta.MetadataLog)-1].Location)
	if unresolved == nil {
		if _, err := meta.store.Stat(ctx, previous); !metafile.IsAbsent(err) {
			return meta, err
		}
	}
	found, err := c.finder.highestAbove(ctx, file.number)
	if err != nil || found.Name == "" {
		return meta, err
	}
	newest := c.current
	if newest == nil || !newest.source.same(found) {
		if newest, err = readMetadata(ctx, meta.store, found); err != nil {
			return nil, err
		}
	}
	if newest.UUID != meta.UUID {
		return meta, nil // an earlier table's
	}
	return newest, nil
}

// checkCurrent gives lake.ErrStale unless a commit can follow base.
func (c *pathCatalog) checkCurrent(ctx context.Context, base *metadata) error {
	// The next name may be free only because its file has another suffix, or was deleted.
	current, err := c.load(ctx)
	if err != nil {
		return err
	} else if !current.source.same(base.source) {
		return lake.ErrStale
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch newest, err := c.pastLeftover(ctx, current); {
	case errors.Is(err, fs.ErrNotExist), err == nil && newest != current:
		c.current = nil
		return lake.ErrStale
	default:
		return err
	}
}

func (c *pathCatalog) permit(_ context.Context, meta *metadata) error {
	location := meta.store.Location()
	c.mu.Lock()
	seenCatalog := c.finder.seenCatalog
	c.mu.Unlock()
	switch file, numbered := parseMetadataName(meta.source.Info); {
	case file.byCatalog || seenCatalog:
		return remedy.UseCatalog.For(fmt.Errorf("%w: changing %s by its path: a catalog has written its metadata, and would not see the change",
			lake.ErrUnsupported, location))
	case c.finder.pinned != "" || !numbered:
		return remedy.UseCatalogOrFolder.For(fmt.Errorf("%w: changing an Iceberg table that is given as one of its metadata files", lake.ErrUnsupported))
	case !c.unowned.Load() && !meta.flag(noCatalogProperty, false):
		return remedy.NoCatalog.For(fmt.Errorf("%w: changing %s by its path: if a catalog owns this Iceberg table, it would not see the change",
			lake.ErrUnsupported, location))
	}
	return nil
}

func (c *pathCatalog) commit(ctx context.Context, base *metadata, change commit) (*metadata, error) {
	if err := c.checkCurrent(ctx, base); err != nil {
		return nil, err
	}
	next, err := base.after(change.Commit)
	if errors.Is(err, icemeta.ErrUnmet) {
		return nil, fmt.Errorf("%w: %s", lake.ErrConflict, err.Error()) // base is current, so trying again cannot help
	} else if err != nil {
		return nil, damage.In(base.source.Name, "%.300s", err.Error())
	}
	file, _ := parseMetadataName(base.source.Info)
	if err := next.publish(ctx, file.number+1, change.version); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if base.mayBeOvertaken(ctx, file.number+1) {
		if after, err := c.settleOvertaken(ctx, next, change); err != nil || after.source.Name != next.source.Name {
			return after, err
		}
	}
	// Without this, a commit on top of next is only taken to be stale.
	if info, err := base.store.Stat(ctx, next.source.Name); err == nil && info.Size == next.source.Size {
		next.source.Info = info
		c.remember(base, next)
	}
	// A reader that finds an old hint looks for later versions.
	if storage.TraitsOf(base.store).Folders {
		_ = base.store.Delete(ctx, checksumOf(hintFile))
	}
	if base.store.Replace(ctx, hintFile, []byte(strconv.FormatInt(file.number+1, 10))) == nil {
		next.deleteUnlogged(ctx, base)
	}
	return next, nil
}

// remember saves reading the file that this process has just written.
func (c *pathCatalog) remember(base, next *metadata) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == base {
		c.current = next
	}
}

// mayBeOvertaken reports whether the name of the version after this one, which has just
// been created, may have been free only because the table had long moved on.
func (m *metadata) mayBeOvertaken(ctx context.Context, created int64) bool {
	// Vacuum deletes oldest first, but another slow writer may have taken this name again.
	info, err := m.store.Stat(ctx, m.source.Name)
	if metafile.IsAbsent(err) || err == nil && !m.source.same(metadataFile{Info: info}) {
		return true
	}
	if !m.flag(pruneProperty, false) {
		return false
	}
	// Other engines delete in no order, but each only after it has moved the hint.
	content, unread := storage.ReadAll(ctx, m.store, hintFile)
	hinted, unparsed := strconv.ParseInt(parseHint(content), 10, 64)
	return cmp.Or(err, unread, unparsed) != nil || hinted >= created
}

// publish creates the metadata's file, as a version of a table without a catalog.
func (m *metadata) publish(ctx context.Context, number int64, version lake.Version) error {
	name, stored := fmt.Sprintf("%s/v%d.metadata.json", metadataFolder, number), m.content
	// Racing writers collide only if they agree on the name.
	if strings.EqualFold(m.property("write.metadata.compression-codec"), "gzip") {
		name, stored = fmt.Sprintf("%s/v%d.gz.metadata.json", metadataFolder, number), compress(m.content)
	}
	m.source.Name, m.source.Size = name, int64(len(stored))
	err := m.store.PutIfAbsent(ctx, name, bytes.NewReader(stored))
	if err == nil {
		return nil
	}
	return settle.Put(ctx, m.store, name, version, err, func(ctx context.Context) (settle.Finding, error) {
		switch found, err := storage.ReadAll(ctx, m.store, name); {
		case errors.Is(err, fs.ErrNotExist):
			return settle.Nothing, nil
		case bytes.Equal(found, stored):
			return settle.Ours, nil
		default:
			return settle.Theirs, err
		}
	})
}

func compress(content []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(content) // a Buffer takes everything
	_ = writer.Close()
	return compressed.Bytes()
}

// settleOvertaken decides a commit whose file may have been created among deleted versions.
func (c *pathCatalog) settleOvertaken(ctx context.Context, next *metadata, change commit) (*metadata, error) {
	after, err := change.settled(ctx, c, errors.New("other writers may have deleted the metadata that it followed"))
	if errors.Is(err, lake.ErrStale) {
		_ = next.store.Delete(ctx, next.source.Name) // or vacuum will
	}
	return after, err
}

// deleteUnlogged deletes the metadata files that have left the log with this
// commit, if the table asks for that. Vacuum deletes any that stay behind.
func (m *metadata) deleteUnlogged(ctx context.Context, base *metadata) {
	if !m.flag(pruneProperty, false) {
		return
	}
	for _, old := range base.MetadataLog {
		name, err := m.resolve(old.Location)
		if _, suffix := splitSuffix(name); err != nil || suffix == "" || old == m.MetadataLog[0] || !m.deleteOldestFirst(ctx, name, maxLeftBehind) {
			return
		}
	}
}

// deleteOldestFirst deletes a version after those just below it, unless they are too many.
// Versions left below a gap would pass for the newest if a slow writer's hint led to them.
func (m *metadata) deleteOldestFirst(ctx context.Context, name string, allowed int) bool {
	if file, ok := parseMetadataName(storage.Info{Name: name}); ok && !file.byCatalog && file.number > 1 {
		_, suffix := splitSuffix(name)
		previous := fmt.Sprintf("%s/v%d%s", metadataFolder, file.number-1, suffix)
		_, err := m.store.Stat(ctx, previous)
		if !metafile.IsAbsent(err) && (err != nil || allowed == 0 || !m.deleteOldestFirst(ctx, previous, allowed-1)) {
			return false
		}
	}
	return m.store.Delete(ctx, name) == nil
}
