package content

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"github.com/lakefs/lakefs/lake"
)

const (
	// maxFetching is how many remote files are fetched ahead at once.
	maxFetching = 64
	// maxFetched bounds what is fetched ahead of files that may never be read.
	maxFetched = 16 * blockSize
	// maxDeriving bounds the memory of deriving ahead on a machine with many processors.
	maxDeriving = 8
	// expansion is about how much larger a derived file can be than the stored one.
	expansion = 10
	// maxExpected bounds what is remembered of scans that have stopped.
	maxExpected = 1024
)

// Ahead prepares files for readers that take them one at a time in listing order,
// as cat and ls -l do, and would otherwise wait for each in turn. It starts once
// two neighbours have been used, and takes at most a quarter of the cache.
type Ahead struct {
	// Reading is set if the readers want content, not just sizes.
	Reading bool

	mu       sync.Mutex
	expected map[string]*expected
	running  int
}

// expected is a file that follows one that has been used.
type expected struct {
	// run counts the files used in order before it.
	run int
	// file is nil until it is being prepared.
	file *File
}

// Using notes that a file is about to be used. Following yields the files after it.
func (a *Ahead) Using(ctx context.Context, used *File, following iter.Seq[*lake.File]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.expected == nil || len(a.expected) > maxExpected {
		a.expected = map[string]*expected{}
	}
	run := 0
	if e := a.expected[used.Path]; e != nil {
		delete(a.expected, used.Path)
		if run = e.run; e.file != nil {
			used.adopt(e.file)
		}
	}
	view, window := used.view, 2*run
	room, adjacent := view.Cache.Limit()/4, true
	for next := range following {
		e := a.expected[next.Path]
		if e == nil {
			e = &expected{}
			a.expected[next.Path] = e
		}
		e.run = max(e.run, run+1)
		size, width := view.cost(next)
		if room, window = room-size, min(window, width)-1; room < 0 || window < 0 {
			return
		}
		if e.file == nil && a.running < width {
			e.file = view.File(next)
			e.file.ahead = true
			a.running++
			go a.prepare(ctx, e.file)
		}
		if adjacent && a.Reading && view.Remote {
			used.next.Store(e.file)
		}
		adjacent = false
	}
}

// Costly reports whether opening a file can take long, so that it is worth preparing.
func (f *File) Costly() bool {
	_, width := f.view.cost(f.File)
	return width > 0
}

// cost returns about how much of the cache preparing a file takes, and how many
// such files are worth preparing at once.
func (v *View) cost(file *lake.File) (size int64, width int) {
	switch {
	case v.MayDerive(file) && v.Remote && v.onlySplices(file):
		return min(file.Size, footerGuess), maxDeriving
	case v.MayDerive(file):
		return file.Size * expansion, min(max(runtime.GOMAXPROCS(0), 2), maxDeriving)
	case v.Remote:
		size = min(file.Size, blockSize)
		if file.Encoding == lake.Parquet && size > smallFile && !v.scanned.Load() {
			size = footerGuess
		}
		return size, int(min(maxFetching, maxFetched/max(size, 1)))
	}
	if _, checked := v.checksum(file.Checksum); checked && file.Size >= checkAheadSize {
		return 0, 1
	}
	return 0, 0
}

// prepare ignores errors: the reader meets them itself, if it gets that far.
func (a *Ahead) prepare(ctx context.Context, file *File) {
	if file.Measure(ctx) == nil && a.Reading {
		if opened, err := file.Open(ctx, ctx); err == nil {
			if remote, ok := opened.(*remoteFile); ok && remote.Size() > 0 {
				remote.warm()
			}
			_ = opened.Close()
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running--
}

// adopt takes over what was learned about the same file, unless that corrects a
// size, which Open must do.
func (f *File) adopt(prepared *File) {
	if !f.view.Remote && f.Checksum != "" {
		f.checked.CompareAndSwap(nil, prepared.checks())
	}
	known, learned := f.facts.Load(), prepared.facts.Load()
	if learned != nil && !learned.recorded && (known == nil || known.size == learned.size) {
		f.facts.CompareAndSwap(known, learned)
	}
}
