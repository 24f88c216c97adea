package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/pipeline/backoff"
	"github.com/lakefs/lakefs/lake"
)

// SessionOptions says how a Session writes.
//
// Its Token numbers rows: the session's first has the token's Number, and each
// commit records that of its last. Rows that the table has seen are passed over, so
// a session that is given the same rows again writes only those that are missing.
type SessionOptions struct {
	Options
	// Every is the time between commits. With 0 they come only with Flush and Close,
	// and when the rows that wait reach TargetSize or a quarter of Memory.
	Every time.Duration
	// AutoCompact, if not 0, is the time between rounds of [compact.Background].
	AutoCompact time.Duration
	// AutoVacuum, if set, has [compact.Vacuum] run in the background. Its Period must be
	// above zero, and becomes the own retention of a Delta or Iceberg table that the session makes.
	AutoVacuum *lake.Retention

	// Committed, if set, is told of each commit, and of a batch that was all rejected
	// or all skipped. Stalled is told of each failure that the session will try to
	// outlast. They are called one at a time, and must not call the session.
	Committed func(Result)
	Stalled   func(error)
	// Compacted and Vacuumed, if set, are told what each round in the background did,
	// each from a goroutine of its own.
	Compacted func(compact.Result, error)
	Vacuumed  func(compact.VacuumResult, error)
}

// Session writes a stream of rows in many commits, each of whole rows and in order.
// While its store is slow or out of reach it keeps trying, and Read and Write wait.
// A bad row ends it, after the rows before that, unless it has Rejects.
//
// Flush may be called from any goroutine, and the other methods from one at a time.
type Session struct {
	// committer is not embedded, which would export its options.
	committer committer
	lines     *input.LineWriter
	// limit is the size of a full batch.
	limit int64

	mutex   sync.Mutex
	waiting *input.Batch
	// taken is closed, and made anew, when the waiting rows go to be committed.
	taken chan struct{}

	full    chan struct{}
	flushes chan chan Result
	stop    context.CancelCauseFunc
	// ended is closed once failure is set.
	ended   chan struct{}
	failure error
}

var errClosed = fmt.Errorf("%w: the session is closed", lake.ErrInvalid)

// Stream starts a session, which has the destination to itself until it is closed.
// If ctx ends first, the rows that wait are dropped.
func (d *Destination) Stream(ctx context.Context, options SessionOptions) (*Session, error) {
	s := &Session{
		waiting: new(input.Batch), taken: make(chan struct{}), full: make(chan struct{}, 1),
		flushes: make(chan chan Result), ended: make(chan struct{}),
	}
	options.Memory = cmp.Or(max(options.Memory, 0), defaults.Memory)
	s.limit = min(cmp.Or(max(options.TargetSize, 0), defaults.TargetSize), options.Memory/4)
	options.Memory /= 2 // one batch waits while another is written
	if err := s.committer.init(ctx, d, options); err != nil {
		return nil, err
	}
	if err := s.committer.prepareUpkeep(ctx); err != nil {
		return nil, err
	}
	s.lines = input.NewLineWriter("the stream", s.add)
	ctx, s.stop = context.WithCancelCause(backoff.Together(ctx))
	go func() {
		defer close(s.ended)
		s.failure = s.run(ctx)
		s.stop(s.failure)
		s.committer.background.Wait()
	}()
	return s, nil
}

func (s *Session) run(ctx context.Context) error {
	var ticks <-chan time.Time
	if s.committer.Every > 0 {
		ticker := time.NewTicker(s.committer.Every)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		s.committer.startUpkeep(ctx)
		var flushed chan Result
		select {
		case <-ticks:
		case <-s.full:
		case flushed = <-s.flushes:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := s.committer.commitAll(ctx, s.take()); err != nil {
			return err
		}
		if flushed != nil {
			flushed <- s.committer.total
		}
	}
}

func (s *Session) take() *input.Batch {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	select {
	case <-s.full:
	default:
	}
	close(s.taken)
	batch := s.waiting
	s.waiting, s.taken = new(input.Batch), make(chan struct{})
	return batch
}

// add waits until the batch has room for a piece.
func (s *Session) add(piece *input.Piece) error {
	for {
		select {
		case <-s.ended:
			return s.failure
		default:
		}
		s.mutex.Lock()
		fits, taken := s.waiting.Rows() == 0 || s.waiting.Size()+int64(piece.Size()) <= s.limit, s.taken
		if fits {
			s.waiting.Add(piece)
		}
		if len(s.full) == 0 && (!fits || s.waiting.Size() >= s.limit) {
			s.full <- struct{}{}
		}
		if s.mutex.Unlock(); fits {
			return nil
		}
		select {
		case <-taken:
		case <-s.ended:
		}
	}
}

// Write takes JSON Lines. It may end anywhere in a line, and keeps nothing of data.
func (s *Session) Write(data []byte) (int, error) { return s.lines.Write(data) }

// Read takes the rows of the inputs as they come, in any form but Parquet. If ctx
// ends it returns nil, with all whole rows that it has read in the session. Those
// stay after an error too, for Flush or Close to commit. An input from a reader other
// than an *os.File may be left with a Read under way, whose bytes are dropped.
func (s *Session) Read(ctx context.Context, inputs ...Input) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-s.ended:
			stop()
		case <-reading.Done():
		}
	}()
	for _, in := range inputs {
		source := &interruptible{ctx: reading, open: in.Open}
		err := s.committer.reader.Stream(input.Source{Name: in.Name, Open: func() (io.ReadCloser, error) {
			return progressReader{source, s.committer.Progress, 0}, nil
		}}, s.add)
		select {
		case <-s.ended:
			return s.failure
		default:
		}
		if source.interrupted {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Flush returns when all whole rows so far are committed. Its result adds up the session's commits.
func (s *Session) Flush() (Result, error) {
	flushed := make(chan Result, 1)
	select {
	case s.flushes <- flushed:
	case <-s.ended:
	}
	select {
	case total := <-flushed:
		return total, nil
	case <-s.ended:
		return s.committer.total, s.failure
	}
}

// Close flushes and ends the session. A last line of Write needs no newline.
func (s *Session) Close() (Result, error) {
	unwritten := s.lines.Close()
	total, err := s.Flush()
	s.stop(errClosed)
	if <-s.ended; errors.Is(err, errClosed) {
		return total, nil
	}
	return total, cmp.Or(err, unwritten)
}
