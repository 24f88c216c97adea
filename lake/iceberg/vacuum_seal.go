package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/format/icemeta"
	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/pipeline/backoff"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	maxExpiryAttempts = 100
	// fencesKept outlasts the vacuums that are still deleting. After those, a commit
	// finds that its files are gone.
	fencesKept = 64
)

// seal commits the expiry, and then spares all that the table still names. So a
// catalog that keeps a snapshot keeps its files.
func (v *vacuum) seal(ctx context.Context) error {
	if v.planned.size() == 0 && len(v.doomed) == 0 {
		return nil
	}
	after, expired, err := v.expire(ctx)
	if err != nil {
		return fmt.Errorf("%w; no file was deleted", err)
	}
	v.Expired, v.ExpiredRefs = len(expired.snapshots), expired.refs
	if err := v.keep(ctx, after, after.Snapshots, nil); err != nil {
		return err
	}
	if len(expired.snapshots) < len(v.planned.snapshots) {
		for _, file := range v.doomed {
			if v.kept.has(file.Name) {
				v.hold(file)
			}
		}
	}
	v.report(expired, newReach(nil))
	if v.table.Polled() || len(v.doomed) == 0 {
		return nil
	}
	// A power loss must not take back the commit that made the files garbage.
	return v.table.store.Sync(ctx, []string{after.source.Name})
}

// expire keeps readers from leasing old snapshots until those are out of the metadata.
func (v *vacuum) expire(ctx context.Context) (*metadata, expiry, error) {
	race := backoff.Enter(ctx)
	defer race.Leave()
	gate, err := lease.Gate(ctx, v.table.store, vacuumGate)
	if err != nil {
		return nil, expiry{}, err
	}
	defer gate.Close()
	for attempt := range maxExpiryAttempts {
		after, e, err := v.expireOnce(ctx)
		if err == nil {
			return after, e.goneFrom(after), nil
		} else if !errors.Is(err, lake.ErrStale) {
			return nil, expiry{}, err
		}
		race.Lost(attempt)
	}
	return nil, expiry{}, fmt.Errorf("%w: other writers committed first %d times", lake.ErrConflict, maxExpiryAttempts)
}

// expireOnce commits as much of the plan as is still due, and not leased.
func (v *vacuum) expireOnce(ctx context.Context) (after *metadata, e expiry, err error) {
	base, p, err := v.load(ctx)
	if err != nil {
		return nil, e, err
	}
	if base.UUID != v.folder.meta.UUID || base.Location != v.folder.meta.Location {
		return nil, e, fmt.Errorf("%w: the table was made again during the vacuum", lake.ErrConflict)
	}
	leased, err := v.leased(base)
	if err != nil {
		return nil, e, err
	}
	if leased(nil) {
		for _, file := range v.doomed {
			v.hold(file)
		}
		v.doomed = nil
	}
	if err := v.spareWriters(base); err != nil {
		return nil, e, err
	}
	e = p.expired(base)
	planned := idsOf(v.planned.snapshots)
	e.snapshots = slices.DeleteFunc(e.snapshots, func(s *snapshot) bool { return !planned[s.ID] || leased(s) })
	after, err = v.commit(ctx, base, e)
	return after, e, err
}

func (v *vacuum) commit(ctx context.Context, base *metadata, e expiry) (*metadata, error) {
	change, writers := e.commit(base), map[string]bool{}
	for _, file := range v.doomed {
		if file.writer != nil {
			writers[file.writer.String()] = true
		}
	}
	if len(writers) > 0 {
		before := slices.DeleteFunc(strings.Fields(base.property(fencedProperty)), func(id string) bool { return writers[id] })
		fenced := append(before[max(0, len(before)-fencesKept):], slices.Sorted(maps.Keys(writers))...)
		change.Updates = append(change.Updates, icemeta.SetProperties(map[string]string{fencedProperty: strings.Join(fenced, " ")}))
	}
	switch {
	case len(change.Updates) == 0:
		return base, nil
	case len(writers) > 0 && v.table.Polled():
		return v.table.commitWithNewHead(ctx, base, change)
	}
	return v.table.commit(ctx, base, commit{
		Commit: change, version: base.currentVersion() + ", less its old snapshots,",
		landed: func(m *metadata) bool {
			fenced := strings.Fields(m.property(fencedProperty))
			return e.goneFrom(m).size() == e.size() && !slices.ContainsFunc(slices.Collect(maps.Keys(writers)), func(id string) bool { return !slices.Contains(fenced, id) })
		},
	})
}

// canFence reports whether a commit can be made that stops those under way.
func (t *table) canFence(m *metadata) bool {
	return !t.Polled() || m.currentSnapshot() != nil && m.currentSnapshot().ManifestList != ""
}

// commitWithNewHead adds a snapshot that changes nothing to a commit. A catalog
// checks no properties, so only a new head stops a writer that has already looked
// for its fence.
func (t *table) commitWithNewHead(ctx context.Context, base *metadata, change icemeta.Commit) (*metadata, error) {
	head := base.currentSnapshot()
	s := icemeta.Snapshot{
		ID: 1 + rand.Int64N(1<<63-1), ParentID: &head.ID, Millis: max(time.Now().UnixMilli(), base.UpdatedMillis),
		SchemaID: base.CurrentSchemaID, Summary: map[string]string{"operation": "replace"},
	}
	for _, total := range totalWords {
		if value := head.Summary.get("total-" + total); value != "" {
			s.Summary["total-"+total] = value
		}
	}
	if base.FormatVersion >= 2 {
		s.Sequence = base.LastSequence + 1
	}
	if base.FormatVersion >= 3 {
		s.FirstRowID, s.AddedRows = new(base.NextRowID), new(int64(0))
	}
	name, err := base.copyManifestList(ctx, head, s.ID)
	if err != nil {
		return nil, err
	}
	s.ManifestList = base.locate(name)
	after, err := t.commitSnapshot(ctx, base, s, change)
	if err != nil && !errors.Is(err, lake.ErrUncertain) {
		_ = t.store.Delete(context.WithoutCancel(ctx), name) // or a later vacuum will
	}
	return after, err
}

func (m *metadata) copyManifestList(ctx context.Context, from *snapshot, id int64) (string, error) {
	source, err := m.resolve(from.ManifestList)
	if err != nil {
		return "", err
	}
	content, err := storage.ReadAll(ctx, m.store, source)
	if err != nil {
		return "", err
	}
	prefix, err := m.metadataPrefix()
	if err != nil {
		return "", err
	}
	name := prefix + newTransactionID(m).newListName(id)
	return name, m.store.PutIfAbsent(ctx, name, bytes.NewReader(content))
}
