package write

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

const maxWarningsKept = 1000

// batchSupply is the rows of one batch of a session.
type batchSupply struct {
	read func(*lake.Type, input.Emit) error
}

func (s batchSupply) survey(ctx context.Context, settled *lake.Type) (*typed.Inferred, error) {
	return inferFrom(ctx, func(emit input.Emit) error { return s.read(settled, emit) })
}

func (s batchSupply) produce(_ context.Context, schema *lake.Type, emit input.Emit) error {
	return s.read(schema, emit)
}

func (batchSupply) warnings() []error { return nil }

// rejectAll is for the batch that should give a new table its columns, and has none.
func (s batchSupply) rejectAll(to io.Writer) (result Result, err error) {
	rejects := newRejects(to)
	err = s.read(nil, func(block *input.Block) error {
		defer block.Release()
		for row := range block.Rows() {
			fault := &input.Error{Name: block.Name(), Line: row.Line, Err: errors.New("it is no JSON object with a field")}
			if err := rejects.add(fault, row.Original); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = rejects.flush()
	}
	result.RowsRejected = rejects.count
	result.warn(rejects.warnings()...)
	return result, err
}

// rejectsOnce passes on the bad rows of a batch once, however often that is written.
type rejectsOnce struct {
	to io.Writer
	// passed is what has been passed on, of which this attempt has offered the start.
	passed  []byte
	offered int
	// batchRows is the size of the batch that those are of, and rows counts its bad ones.
	batchRows, rows int64
	// idle is set while there is nothing to sync.
	idle, failed bool
}

func (r *rejectsOnce) restart(batchRows int64) *rejectsOnce {
	if r.offered = 0; r.batchRows != batchRows {
		r.batchRows, r.passed = batchRows, nil
	}
	return r
}

func (r *rejectsOnce) Write(data []byte) (int, error) {
	known := min(len(r.passed)-r.offered, len(data))
	fresh := data[known:]
	if bytes.HasPrefix(r.passed[r.offered:], data[:known]) {
		r.passed = append(r.passed, fresh...)
	} else {
		// Other rows are bad now, as after a change of the schema. Twice is better than never.
		isCut := !bytes.HasSuffix(r.passed, []byte("\n"))
		r.passed = append(r.passed[:r.offered], data...)
		if fresh = r.passed; isCut {
			fresh = append([]byte("\n"), fresh...)
		}
	}
	if r.offered += len(data); len(fresh) == 0 {
		return len(data), nil
	}
	_, err := r.to.Write(fresh)
	r.idle, r.failed = false, err != nil
	return len(data), err
}

func (r *rejectsOnce) Sync() (err error) {
	if !r.idle {
		err = syncIfAble(r.to)
	}
	r.idle, r.failed = true, err != nil
	return err
}

// warningLog keeps a session from repeating a warning with every batch.
type warningLog struct {
	mutex sync.Mutex
	known map[string]bool
	fresh []error
}

func (l *warningLog) add(warning error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if text := warning.Error(); !l.known[text] {
		if l.known == nil || len(l.known) == maxWarningsKept {
			l.known = map[string]bool{}
		}
		l.known[text], l.fresh = true, append(l.fresh, warning)
	}
}

func (l *warningLog) take() (fresh []error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fresh, l.fresh = l.fresh, nil
	return fresh
}
