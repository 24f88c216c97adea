package hudi

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/lake/storage"
)

// logSet is the logs of a slice, and what decides which of their blocks count.
type logSet struct {
	files   []logFile
	counted *instantSet
	// identity changes whenever the blocks that count do.
	identity []string
}

type logFile struct {
	name string
	// written has the bytes of rows that each active write is known to have added.
	written []written
	// sole is set for the only log that an archived write is named in. No retry
	// took its place, so it cannot be the remains of a failed task.
	sole bool
}

type written struct {
	time  string
	bytes int64
}

func newLogSet(at cut, counted *instantSet, logs []*dataFile) logSet {
	set := logSet{counted: counted}
	named := map[string]int{}
	for _, log := range logs {
		named[log.time]++
	}
	for _, log := range logs {
		file := logFile{name: log.Name, sole: at.config.hasCompletionTimes() && at.byTime[log.time] == nil && named[log.time] == 1}
		for _, w := range log.writes {
			if at.includes(w.time) && w.stat.changesRows() {
				file.written = append(file.written, written{w.time, w.stat.Bytes})
			}
		}
		set.files, set.identity = append(set.files, file), append(set.identity, log.Name)
		// Before table version 8 many writes may append to one log. Those that are
		// archived are known only by where the timeline starts.
		if !at.config.hasCompletionTimes() {
			set.identity = append(set.identity, fmt.Sprint(file.written), max(at.start, log.time))
		}
	}
	return set
}

// blocks returns the data and delete blocks that count, in order.
func (s logSet) blocks(ctx context.Context, store storage.Store) (counted []*block, err error) {
	contents := make([][]byte, len(s.files))
	err = parallel.Each(ctx, len(s.files), storage.TraitsOf(store).Requests, func(ctx context.Context, i int) (err error) {
		contents[i], err = storage.ReadAll(ctx, store, s.files[i].name)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, file := range s.files {
		blocks, corrupt := parseBlocks(file.name, contents[i])
		for _, b := range blocks {
			_, compacted := b.header[headerCompacted]
			switch {
			case b.version != logFormatVersion:
				return nil, unsupported("version %d of Hudi's log format, in %s", b.version, file.name)
			case b.kind == corruptBlock:
				corrupt = true
			case b.kind == commandBlock && b.header[headerCommand] != rollbackCommand:
				return nil, unsupported("the Hudi log command %q, in %s", b.header[headerCommand], file.name)
			case b.kind == commandBlock:
				counted = slices.DeleteFunc(counted, func(old *block) bool { return old.header[headerInstant] == b.header[headerTarget] })
			case compacted || b.kind == changeDataBlock:
				// Log compaction only repeats blocks that are still in the slice.
			case s.counted.includes(b.header[headerInstant]):
				counted = append(counted, b)
			}
		}
		if err := file.check(blocks, int64(len(contents[i])), corrupt); err != nil {
			return nil, err
		}
	}
	return counted, nil
}

// check tells damage from the remains of a failed write, which are passed over.
func (f logFile) check(blocks []*block, size int64, corrupt bool) error {
	if f.sole && (corrupt || size == 0) {
		return damage.In(f.name, "it is cut short or corrupt, although its write completed")
	}
	found := map[string]int64{}
	for _, b := range blocks {
		if b.kind != corruptBlock {
			found[b.header[headerInstant]] += b.size
		}
	}
	for _, w := range f.written {
		if found[w.time] == 0 || found[w.time] < w.bytes && (corrupt || size < w.bytes) {
			return damage.In(f.name, "it has %d readable bytes of the %d that the write at %s added", found[w.time], w.bytes, w.time)
		}
	}
	return nil
}
