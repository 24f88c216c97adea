package content

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/lakefs/lakefs/fs/internal/cache"
	"github.com/lakefs/lakefs/internal/pipeline/prefetch"
	"github.com/lakefs/lakefs/lake"
)

const (
	// A Parquet file up to smallFile is fetched whole, since the wait outweighs its bytes.
	smallFile = 128 << 10
	pageSize  = 4 << 10
	// footerGuess is fetched from the end of a file when it is opened.
	footerGuess = 16 << 10
	// A read of splitRead bytes is probably the first piece of a longer one.
	splitRead = 500 << 10
	// A first read of scanRead bytes, at the very start, is no Parquet reader's.
	scanRead = 16 << 10
	// scanSlack allows for the kernel's concurrent reads, which can arrive out of order.
	scanSlack = 1 << 20
	// maxStreams is how many of a file's readers are followed at once.
	maxStreams = 64
	// firstSparse is the cache.Key.Block of the first block of a file read by ranges. The rest count down.
	firstSparse = wholeFile - 1
)

// ByRanges reports whether the file's readers may want little of it, so that only
// what they ask for is fetched. A checksum takes whole blocks.
func (f *File) ByRanges() bool {
	return f.view.Remote && f.Encoding == lake.Parquet && !f.view.renders(f.File) && f.Size > smallFile && f.Checksum == ""
}

func (f *File) footerRange() prefetch.Range {
	offset := max(f.Size-footerGuess, 0) / pageSize * pageSize
	return prefetch.Range{Offset: offset, Length: f.Size - offset}
}

// streams tells how far ahead of each run of consecutive reads to fetch.
type streams struct {
	mu sync.Mutex
	// recent has the least recently used first.
	recent []*stream
}

type stream struct {
	// It has read from start to end, and has been fetched for as far as planned.
	start, end, planned int64
	// scan is set for one that reads the file from its start, as cp does.
	scan bool
}

// note returns a read's stream as it was planned before, and as it is now. Unless it is
// a scan, a stream is never ahead by as much as it has read, so less than half is wasted.
func (s *streams) note(from, to, maxLead int64) (planned int64, now stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	run := &stream{start: from, scan: len(s.recent) == 0 && from == 0 && to >= scanRead}
	i := slices.IndexFunc(s.recent, func(other *stream) bool {
		return other.end == from || other.scan && max(other.end-from, from-other.end) <= scanSlack
	})
	if i >= 0 {
		run = s.recent[i]
		s.recent = slices.Delete(s.recent, i, i+1)
	} else if len(s.recent) == maxStreams {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, run)
	run.end = max(run.end, to)
	planned, read := max(run.planned, from), run.end-run.start
	switch lead := min(read*3/4, maxLead); {
	case run.scan:
		run.planned = max(run.planned, blocksIn(run.end+min(usualAhead*read, maxLead))*blockSize)
	case (i >= 0 || read >= splitRead) && run.planned-run.end < lead/2:
		run.planned = run.end + lead
	}
	run.planned = max(run.planned, run.end)
	return planned, *run
}

// request starts to fetch a read's bytes, and those that are likely to follow.
func (r *remoteFile) request(from, to int64) {
	view := r.file.view
	planned, run := r.streams.note(from, to, min(usualAhead*blockSize, view.Cache.Limit()/4))
	if from < r.Size()-footerGuess || run.scan {
		view.scanned.Store(run.scan)
	}
	for from, to = planned, min(run.planned, r.Size()); from < to; from = (from/blockSize + 1) * blockSize {
		if item, _, err := r.need(from/blockSize, from%blockSize, to-from); err == nil {
			item.Release()
		}
	}
	if run.scan {
		r.runOn(blocksIn(run.planned))
	}
}

// need returns a block, which the caller releases, and the parts that have a stretch of it.
func (r *remoteFile) need(block, offset, size int64) (*cache.Item, []*cache.Part, error) {
	item, err := r.file.view.Cache.GetSparse(r.ctx, r.file.key(firstSparse-block))
	if err != nil {
		return nil, nil, err
	}
	start := block * blockSize
	from, to := offset/pageSize*pageSize, min((offset+size+pageSize-1)/pageSize*pageSize, blockSize, r.Size()-start)
	return item, item.Need(from, to, func(w io.Writer, offset, size int64) error { return r.fetch(w, start+offset, size) }), nil
}

// holdRange is holdBlock for a file that is read by ranges.
func (r *remoteFile) holdRange(wait context.Context, piece prefetch.Range) (*cache.Item, error) {
	item, parts, err := r.need(piece.Offset/blockSize, piece.Offset%blockSize, piece.Length)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if err := part.Wait(wait); err != nil {
			item.Release()
			return nil, err
		}
	}
	return item, nil
}

func (r *remoteFile) warmRange(piece prefetch.Range) {
	if item, err := r.holdRange(r.ctx, piece); err == nil {
		item.Release()
	}
}
