package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"time"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// History yields the current snapshot and its ancestors. Snapshots that were
// rolled back, or are on other branches, can still be read by their ids.
func (t *table) History(ctx context.Context) iter.Seq2[lake.Commit, error] {
	return lineage.Uncounted(t.CountedHistory(ctx))
}

// CountedHistory serves lake.CountedHistory.
func (t *table) CountedHistory(ctx context.Context) iter.Seq2[lake.CountedCommit, error] {
	return func(yield func(lake.CountedCommit, error) bool) {
		meta, err := t.metadata(ctx)
		var listed map[string]bool
		if err == nil {
			listed, err = t.listMetadataFolder(ctx)
		}
		if err != nil {
			yield(lake.CountedCommit{}, err)
			return
		}
		for _, s := range meta.ancestry() {
			readable, err := t.isReadable(ctx, meta, s, listed)
			commit := lake.Commit{Version: s.version(), Time: s.time(), Operation: s.Summary.Operation, Readable: readable}
			if !yield(lake.CountedCommit{Commit: commit, Counts: s.Summary.counts()}, err) || err != nil {
				return
			}
		}
	}
}

// listMetadataFolder saves a request for each snapshot.
func (t *table) listMetadataFolder(ctx context.Context) (map[string]bool, error) {
	listed := map[string]bool{}
	for info, err := range t.store.List(ctx, metadataFolder, storage.Children) {
		if err != nil {
			return nil, err
		}
		listed[info.Name] = true
	}
	return listed, nil
}

func (t *table) isReadable(ctx context.Context, meta *metadata, s *snapshot, listed map[string]bool) (bool, error) {
	locations := s.Manifests
	if s.ManifestList != "" {
		locations = []string{s.ManifestList}
	}
	for _, location := range locations {
		name, err := meta.resolve(location)
		if err == nil && path.Dir(name) != metadataFolder {
			_, err = t.store.Stat(ctx, name)
		} else if err == nil && !listed[name] {
			err = fs.ErrNotExist
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrOutside) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// VersionAt implements lake.TimeTraveler. The snapshot log, unlike the ancestry,
// has the snapshots that were current until a rollback.
func (t *table) VersionAt(ctx context.Context, moment time.Time) (lake.Version, error) {
	meta, err := t.metadata(ctx)
	if err != nil {
		return "", err
	}
	log := slices.Clone(meta.SnapshotLog)
	slices.Reverse(log)
	if len(log) == 0 {
		log = meta.ancestry()
	}
	for _, s := range log {
		if s != nil && !s.time().After(moment) {
			return s.version(), nil
		}
	}
	return "", fmt.Errorf("%w: the table's history starts after %s", lake.ErrNoVersion, moment.Format(time.RFC3339Nano))
}

// ancestry returns the current snapshot and those of its ancestors that have not
// expired, newest first.
func (m *metadata) ancestry() []*snapshot { return m.lineOf(m.currentSnapshot()) }

// lineOf is ancestry for any head, which may be nil.
func (m *metadata) lineOf(head *snapshot) []*snapshot {
	var line []*snapshot
	seen := map[int64]bool{}
	for s := head; s != nil && !seen[s.ID]; s = m.snapshotByID[*s.ParentID] {
		seen[s.ID] = true
		if line = append(line, s); s.ParentID == nil {
			break
		}
	}
	return line
}
