package content

import "sync"

// sequel is the start of the next file in a listing. It is fetched while a reader
// that takes whole files in order finishes this one, so that it never waits for a new start.
type sequel struct {
	mu   sync.Mutex
	file *remoteFile
	// asked counts the blocks that have been asked for.
	asked    int64
	fetching sync.WaitGroup
	closed   bool
}

// runOn is told how many blocks a reader from the start should have had fetched by
// now, and takes those that the file lacks from the next one.
func (r *remoteFile) runOn(wanted int64) {
	blocks := blocksIn(r.Size())
	if wanted <= blocks || blocks < 2 {
		return
	}
	s := &r.sequel
	s.mu.Lock()
	defer s.mu.Unlock()
	// Blocks are cut by the size, which must therefore be beyond doubt.
	next := r.file.next.Load()
	if s.closed || next == nil || !next.Settled() {
		return
	}
	if s.file == nil {
		s.file = newRemoteFile(r.life, next)
	}
	for ; s.asked < min(wanted-blocks, blocksIn(s.file.Size())); s.asked++ {
		block := s.asked
		s.fetching.Go(func() { s.file.warmBlock(block) })
	}
}

// close lets what has been asked for arrive, since its reader has yet to open it.
func (s *sequel) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.file != nil {
		go func() {
			s.fetching.Wait()
			_ = s.file.Close()
		}()
	}
}
