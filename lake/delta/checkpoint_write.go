package delta

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/lakefs/lakefs/internal/landed"
	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	intervalProperty          = "delta.checkpointInterval"
	defaultCheckpointInterval = 10
	hintName                  = logFolder + "/_last_checkpoint"
	// checkpointMemory bounds a checkpoint's row group.
	checkpointMemory = 16 << 20

	// A checkpoint has the tombstones of days of commits, so at a fixed interval a stream's
	// would take time and space by the square of their number. Unless the table sets the
	// interval, a process writes this many actions of checkpoints for each commit, at most,
	// but lets no more than maxCheckpointAge pass.
	actionsPerCommit = 100
	maxCheckpointAge = time.Hour
)

// ownCheckpoint is one that this process has written.
type ownCheckpoint struct {
	checkpoint
	tableID string
	actions int64
	written time.Time
}

// serves reports whether the checkpoint is too large and too new to be followed by another.
func (c *ownCheckpoint) serves(version int64) bool {
	return c != nil && version > c.version && (version-c.version)*actionsPerCommit < c.actions && time.Since(c.written) < maxCheckpointAge
}

// checkpointIfDue follows a commit, which its failure does not undo. The log then only
// takes longer to read until the next checkpoint.
func (t *table) checkpointIfDue(ctx context.Context, version int64, table properties) {
	interval := table.number(intervalProperty, defaultCheckpointInterval)
	if version == 0 || interval <= 0 || version%interval != 0 {
		return
	}
	if table.get(intervalProperty) == "" && t.checkpointed.Load().serves(version) {
		return
	}
	landed.Tell(ctx, string(formatVersion(version)))
	if err := t.writeCheckpoint(ctx, version); err != nil && ctx.Err() == nil {
		landed.Warn(ctx, fmt.Errorf("version %d was committed, but its checkpoint was not written: %w", version, err))
	}
}

// writeCheckpoint writes one classic file, which every table may have, and then the hint at it.
func (t *table) writeCheckpoint(ctx context.Context, version int64) error {
	snapshot, err := t.Latest(ctx, t.recent.Load())
	if err == nil && snapshot.Sequence != version {
		snapshot, err = t.load(ctx, version)
	}
	if err != nil {
		return err
	}
	s := stateOf(snapshot)
	tombstones, err := t.readTombstones(ctx, s)
	if err != nil {
		return err
	}
	content, out := io.Pipe()
	size := make(chan int64, 1)
	go func() {
		actions, err := encodeCheckpoint(out, s, tombstones)
		out.CloseWithError(err)
		size <- actions
	}()
	name := fmt.Sprintf("%s/%020d.checkpoint.parquet", logFolder, version)
	err = t.store.PutIfAbsent(ctx, name, content)
	content.CloseWithError(err)
	if actions := <-size; err == nil {
		t.checkpointed.Store(&ownCheckpoint{checkpoint{version, []string{name}}, s.metadata.ID, actions, time.Now()})
		return t.writeHint(ctx, fmt.Appendf(nil, `{"version":%d,"size":%d}`+"\n", version, actions))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (t *table) writeHint(ctx context.Context, hint []byte) error {
	if isLocal(t.store) {
		// Spark would take the new hint for a damaged one.
		if err := t.store.Delete(ctx, hadoopChecksum(hintName)); err != nil {
			return err
		}
	}
	if store, ok := storage.As[storage.Overwriter](t.store); ok {
		return store.Overwrite(ctx, hintName, hint)
	}
	return t.store.Replace(ctx, hintName, hint)
}

// readTombstones returns the remove actions that a checkpoint must carry, for every engine's vacuum.
func (t *table) readTombstones(ctx context.Context, s *state) ([]*removeAction, error) {
	// This saves listing a log that grows with every commit.
	if own := t.checkpointed.Load(); own != nil && own.tableID == s.metadata.ID && own.version <= s.version {
		if tombstones, err := t.readTombstonesFrom(ctx, []checkpoint{own.checkpoint}, s); !unreadable(err) {
			return tombstones, err
		}
	}
	log, err := t.list(ctx)
	if err != nil {
		return nil, err
	}
	return t.readTombstonesFrom(ctx, log.starts(s.version), s)
}

// readTombstonesFrom takes the first of the starts that can be read.
func (t *table) readTombstonesFrom(ctx context.Context, starts []checkpoint, s *state) ([]*removeAction, error) {
	retention, err := s.metadata.Properties.retention()
	if err != nil {
		return nil, err
	}
	cutoff, last := time.Now().Add(-retention).UnixMilli(), map[fileKey]*removeAction{}
	take := func(all *actions) {
		for _, remove := range all.removes {
			if remove.DeletionTimestamp == 0 {
				remove.DeletionTimestamp = all.info.time().UnixMilli()
			}
			key := t.keyOf(&remove.logicalFile)
			if live := s.entries.find(key.source); remove.DeletionTimestamp >= cutoff && (live == nil || live.Vector.id() != key.vector) {
				last[key] = remove
			}
		}
	}
	err = errLogChanged
	for _, start := range starts {
		if err = t.readCheckpoint(ctx, start, tombstoneColumns, take); unreadable(err) {
			continue
		} else if err != nil || start.version == s.version {
			break
		}
		for c, err := range t.commits(ctx, start.version+1, s.version) {
			if err != nil {
				return nil, err
			}
			take(c.actions)
		}
		break
	}
	return slices.Collect(maps.Values(last)), err
}

// checkpointActions yields all that a state consists of.
func checkpointActions(s *state, tombstones []*removeAction) iter.Seq[action] {
	few := []action{{Protocol: s.protocol}, {Metadata: s.metadata}}
	for _, app := range slices.Sorted(maps.Keys(s.tokens)) {
		if token := s.liveToken(app); token != nil {
			few = append(few, action{Token: token})
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(s.domains)) {
		few = append(few, action{Domain: s.domains[domain]})
	}
	return func(yield func(action) bool) {
		for _, one := range few {
			if !yield(one) {
				return
			}
		}
		for e := range s.entries.all {
			if !yield(action{Add: e.addAction}) {
				return
			}
		}
		for _, remove := range tombstones {
			if !yield(action{Remove: remove}) {
				return
			}
		}
	}
}

// encodeCheckpoint returns the number of actions.
func encodeCheckpoint(out io.Writer, s *state, tombstones []*removeAction) (count int64, err error) {
	const batchSize, bufferSize = 1024, 256 << 10
	rows, buffered := newCheckpointRows(s.layout), bufio.NewWriterSize(out, bufferSize)
	snappy, _ := pqwrite.ParseCodec("snappy")
	writer, err := pqwrite.NewWriter(buffered, rows.batch.Type, pqwrite.Options{Codec: snappy, Memory: checkpointMemory, Workers: 1})
	if err != nil {
		return 0, err
	}
	for one := range checkpointActions(s, tombstones) {
		if rows.batch.Len == batchSize {
			if err := writer.Write(rows.batch); err != nil {
				return 0, err
			}
			rows.batch.Reset()
		}
		if err := rows.add(one); err != nil {
			return 0, err
		}
		count++
	}
	if err := writer.Write(rows.batch); err != nil {
		return 0, err
	}
	if _, err := writer.Close(); err != nil {
		return 0, err
	}
	return count, buffered.Flush()
}
