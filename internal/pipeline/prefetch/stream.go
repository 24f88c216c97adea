package prefetch

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	pieceSize = 2 * units.MiB
	// A stream starts with firstPieces ahead, and adds one for each that is read.
	minPieces, firstPieces, maxPieces = 2, 6, 12
	// A reader that has come as far as streamAfter is likely to go on to the end.
	streamAfter = 128 * units.KiB
)

var pieceBuffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// stream is a file that is read from start to end. It fetches the next pieces
// while the reader works, as far as the plan has memory to spare.
type stream struct {
	storage.File
	plan *plan
	// place is the file's in the plan.
	place  int
	cancel context.CancelFunc

	mutex sync.Mutex
	// position is where the last read in sequence ended, and is in pieces[0].
	position int64
	pieces   []*piece
}

type piece struct {
	start int64
	data  []byte
	done  chan struct{}
	err   error
}

func (p *piece) end() int64 { return p.start + int64(len(p.data)) }

func (p *plan) openStream(ctx context.Context, name string, open Opener) (storage.File, error) {
	ctx, cancel := context.WithCancel(ctx)
	file, err := open(ctx, name)
	if err != nil {
		cancel()
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	s := &stream{File: file, plan: p, place: p.places[name], cancel: cancel}
	p.streams = append(p.streams, s)
	return s, nil
}

// share returns how many pieces a stream may hold. The earliest file gets
// most, since the readers of later ones may stand still until it ends.
func (p *plan) share(s *stream) int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	pieces, open := int(p.budget/pieceSize), max(len(p.streams), 1)
	later := max(pieces/(2*open), minPieces)
	if slices.ContainsFunc(p.streams, func(other *stream) bool { return other.place < s.place }) {
		return later
	}
	return max(pieces-later*(open-1), later)
}

func (p *plan) forget(s *stream) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.streams = slices.DeleteFunc(p.streams, func(other *stream) bool { return other == s })
}

func (s *stream) ReadAt(data []byte, offset int64) (n int, err error) {
	s.mutex.Lock()
	if offset != s.position {
		s.mutex.Unlock()
		return s.File.ReadAt(data, offset)
	}
	defer s.mutex.Unlock()
	for s.fetchAhead(); n < len(data) && len(s.pieces) > 0; s.fetchAhead() {
		first := s.pieces[0]
		if <-first.done; first.err != nil {
			return n, first.err
		}
		copied := copy(data[n:], first.data[s.position-first.start:])
		if n, s.position = n+copied, s.position+int64(copied); s.position == first.end() {
			s.dropFirst()
		}
	}
	switch {
	case n == len(data):
		return n, nil
	case s.position >= s.Size():
		return n, io.EOF
	}
	rest, err := s.File.ReadAt(data[n:], s.position)
	s.position += int64(rest)
	return n + rest, err
}

func (s *stream) fetchAhead() {
	if s.position < streamAfter {
		return
	}
	for most := min(s.plan.share(s), firstPieces+int(s.position/pieceSize), maxPieces); len(s.pieces) < most; {
		start := s.position
		if len(s.pieces) > 0 {
			start = s.pieces[len(s.pieces)-1].end()
		}
		size := min(pieceSize, s.Size()-start)
		if size <= 0 || !s.plan.room.TryAcquire(size) {
			return
		}
		next := &piece{start: start, done: make(chan struct{})}
		if size == pieceSize {
			next.data = pieceBuffers.Get().(*[pieceSize]byte)[:]
		} else {
			next.data = make([]byte, size)
		}
		s.pieces = append(s.pieces, next)
		go func() {
			defer close(next.done)
			_, next.err = io.ReadFull(io.NewSectionReader(s.File, start, size), next.data)
		}()
	}
}

func (s *stream) dropFirst() {
	<-s.pieces[0].done
	s.plan.room.Release(int64(len(s.pieces[0].data)))
	if data := s.pieces[0].data; len(data) == pieceSize {
		pieceBuffers.Put((*[pieceSize]byte)(data))
	}
	s.pieces[0], s.pieces = nil, s.pieces[1:]
}

func (s *stream) Close() error {
	s.cancel()
	s.plan.forget(s)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.pieces) > 0 {
		s.dropFirst()
	}
	return s.File.Close()
}
