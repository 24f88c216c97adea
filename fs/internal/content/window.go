package content

import (
	"sync"

	"github.com/lakefs/lakefs/fs/internal/cache"
)

const (
	// usualAhead is how many blocks a file soon fetches ahead of a reader that goes in
	// order. Once that has read more it fetches as many as were read, up to maxAhead.
	usualAhead, maxAhead = 8, 16
	// headSize is how much of a file can be read, as by head, before any is fetched ahead.
	headSize = 1 << 20
)

// window is the blocks that are fetched ahead of a file's readers.
type window struct {
	mu sync.Mutex
	// ahead keeps blocks that have not been read yet from being dropped.
	ahead map[int64]*cache.Item
	// position is the block last read, and run counts the blocks that led up to it.
	position, run int64
}

// readAhead notes a read. The longer a run of blocks read in order, the more it fetches.
func (r *remoteFile) readAhead(offset int64) {
	w, view := &r.window, r.file.view
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.position < 0 && offset < headSize && !view.readThrough.Load() {
		return
	}
	block, blocks := offset/blockSize, blocksIn(r.Size())
	switch block - w.position {
	case 0, -1:
		// The kernel's concurrent reads can arrive a little out of order.
		return
	case 1:
		// Who has read one file to its end, as cat does, will probably do so with the next.
		if w.run++; block == 0 && view.readThrough.Swap(false) {
			w.run = usualAhead
		} else if w.run > block && block == blocks-1 {
			view.readThrough.Store(block > 0)
		}
	default:
		w.run = 0
	}
	w.position = block
	// One reader's blocks take no more than a quarter of the cache.
	end := block + 1 + min(w.run*w.run, max(w.run, usualAhead), maxAhead, view.Cache.Limit()/blockSize/4)
	for held, item := range w.ahead {
		if held <= block || held >= end || item.Failed() {
			item.Release()
			delete(w.ahead, held)
		}
	}
	if w.ahead == nil {
		w.ahead = map[int64]*cache.Item{}
	}
	for next := block + 1; next < min(end, blocks); next++ {
		if w.ahead[next] == nil {
			w.ahead[next] = r.reserve(next)
		}
	}
	if w.run > block {
		r.runOn(end)
	}
}

func (w *window) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, item := range w.ahead {
		item.Release()
	}
	clear(w.ahead)
}
