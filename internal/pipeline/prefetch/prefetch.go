// Package prefetch hides an object store's latency from a job that reads many
// files. The job says which files it expects to read, and goes on opening them
// one by one; the store finds them already fetched. Only stored bytes wait in
// memory, so how many files are decoded at once stays a matter of processors.
package prefetch

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	// What is fetched early takes one part in memoryShare of a job's memory.
	memoryShare = 16
	// Files up to maxWhole are fetched whole, since the wait outweighs their bytes.
	maxWhole = 2 * units.MiB
	overhead = units.KiB
	// A file is stale once so many windows of others have been opened since it was
	// fetched, and is taken to have been passed over after lostWindows.
	staleWindows, lostWindows = 4, 64
)

// Opener opens a file with no regard to any plan.
type Opener func(ctx context.Context, name string) (storage.File, error)

// plan is the files that a job expects to read, and what it holds of them.
type plan struct {
	ctx     context.Context
	files   []*lake.File
	budget  int64
	room    *semaphore.Weighted
	running sync.WaitGroup

	mutex sync.Mutex
	// store is the first to have been asked for one of the files.
	store  storage.Store
	places map[string]int
	states []state
	// held lists the places that have a fetch, oldest first.
	held []int
	// opens counts the files opened, and serves as a clock.
	opens    int
	inFlight int
	// streams has the files that are open to be read in pieces.
	streams []*stream
}

type state struct {
	fetch *fetch
	// opened is when the file was last opened, or 0.
	opened int
}

type fetch struct {
	started int
	done    chan struct{}
	// content is nil if the file is larger than the table says.
	content []byte
	err     error
}

type planKey struct{}

// Expect says that the files will be opened under the returned context, in about
// this order. It costs a local store nothing. A memory of zero is the default
// budget. Call stop when the reading has ended.
func Expect(ctx context.Context, files []*lake.File, memory int64) (_ context.Context, stop func()) {
	if memory <= 0 {
		memory = defaults.Memory
	}
	fetching, cancel := context.WithCancel(ctx)
	p := &plan{ctx: fetching, files: files, budget: memory / memoryShare, room: semaphore.NewWeighted(memory / memoryShare)}
	return context.WithValue(ctx, planKey{}, p), func() {
		p.mutex.Lock()
		cancel()
		p.mutex.Unlock()
		p.running.Wait()
	}
}

// Open is how a remote store opens a file, so that a plan in ctx takes effect.
func Open(ctx context.Context, store storage.Store, name string, open Opener) (storage.File, error) {
	p, _ := ctx.Value(planKey{}).(*plan)
	if p == nil {
		return open(ctx, name)
	}
	expected, early := p.advance(store, name, open)
	if early != nil {
		select {
		case <-early.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if early.content != nil {
			return inMemory{bytes.NewReader(early.content)}, nil
		}
		if early.err != nil && p.ctx.Err() == nil {
			return nil, early.err
		}
	}
	if expected == nil || expected.Encoding == lake.Parquet {
		return open(ctx, name)
	}
	return p.openStream(ctx, name, open)
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// advance notes that a file is being opened, and starts on those that follow it.
func (p *plan) advance(store storage.Store, name string, open Opener) (*lake.File, *fetch) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.places == nil {
		p.places, p.states = make(map[string]int, len(p.files)), make([]state, len(p.files))
		for i, file := range slices.Backward(p.files) {
			p.places[file.Source] = i
		}
	}
	place, expected := p.places[name]
	if !expected || p.store != nil && p.store != store || p.ctx.Err() != nil {
		return nil, nil
	}
	p.store, p.opens = store, p.opens+1
	early, again := p.states[place].fetch, p.states[place].opened > 0
	p.states[place].opened = p.opens
	// The window opens gradually, so a job that stops early has fetched little more.
	window := storage.TraitsOf(store).Requests
	const streamRoom = maxPieces * pieceSize
	if p.files[place].Size > maxWhole && p.makeRoom(streamRoom, window) {
		p.room.Release(streamRoom) // for the pieces of this file
	}
	for i := place + 1; i < len(p.files) && i <= place+min(p.opens, window) && p.inFlight < window; i++ {
		if !p.isWanted(i, window, again) {
			continue
		}
		if !p.makeRoom(p.weight(i), window) {
			break
		}
		p.start(i, open)
	}
	return p.files[place], early
}

func (p *plan) weight(i int) int64 { return p.files[i].Size + overhead }

// isWanted allows for a job that is going over its files again.
func (p *plan) isWanted(i, window int, again bool) bool {
	file, state := p.files[i], p.states[i]
	return state.fetch == nil && (state.opened == 0 || again && p.opens-state.opened > window) &&
		file.Source != "" && p.places[file.Source] == i && file.Size > 0 && file.Size <= maxWhole && p.weight(i) <= p.budget
}

// makeRoom takes memory, if need be from files that have been opened or passed over.
// It drops those that are long past in any case.
func (p *plan) makeRoom(weight int64, window int) bool {
	taken := p.room.TryAcquire(weight)
	p.held = slices.DeleteFunc(p.held, func(i int) bool {
		state := &p.states[i]
		age, used := (p.opens-state.fetch.started)/window, state.opened > state.fetch.started
		stale := age >= staleWindows
		drop := age >= lostWindows || used && stale || !taken && (used || stale)
		if !drop || !isClosed(state.fetch.done) {
			return false
		}
		state.fetch = nil
		p.room.Release(p.weight(i))
		taken = taken || p.room.TryAcquire(weight)
		return true
	})
	return taken
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (p *plan) start(i int, open Opener) {
	f := &fetch{started: p.opens, done: make(chan struct{})}
	p.states[i].fetch, p.held, p.inFlight = f, append(p.held, i), p.inFlight+1
	p.running.Go(func() {
		f.content, f.err = readWhole(p.ctx, p.files[i], open)
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.inFlight--
		close(f.done)
	})
}

func readWhole(ctx context.Context, expected *lake.File, open Opener) ([]byte, error) {
	file, err := open(ctx, expected.Source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size() > expected.Size+overhead {
		return nil, nil
	}
	content := make([]byte, file.Size())
	if _, err := io.ReadFull(storage.NewReader(file), content); err != nil {
		return nil, err
	}
	return content, nil
}
