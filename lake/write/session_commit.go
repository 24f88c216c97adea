package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"syscall"
	"time"

	"github.com/lakefs/lakefs/internal/format/anchor"
	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

const (
	firstRetryPause = 10 * time.Millisecond
	maxRetryPause   = 5 * time.Second
	// maxConflicts is how often in a row a batch may lose to other writers.
	maxConflicts = 10
)

// errOverlap is the failure of a batch of which another writer has committed a part.
var errOverlap = fmt.Errorf("%w: another writer of the same application has committed some of these rows", lake.ErrConflict)

// committer commits the batches of a session. Every commit has a token, so a batch
// can be written again whatever became of the last attempt.
type committer struct {
	SessionOptions
	destination *Destination
	folder      anchor.Folder
	reader      *input.Reader
	batches     *input.Batches
	said        *warningLog
	// next is the number of the first row that has not been dealt with. The table has
	// seen those below unseen, if that is known.
	next, unseen int64
	knowsUnseen  bool
	// attempted is set once the session has looked at what earlier ones left.
	attempted bool
	// latest is kept so that the next version is quick to read.
	latest *lake.Snapshot
	total  Result

	upkeep
}

func (c *committer) init(ctx context.Context, d *Destination, options SessionOptions) error {
	if options.Overwrite {
		return fmt.Errorf("%w: a stream cannot overwrite, since each commit would replace the one before", lake.ErrInvalid)
	}
	inputs, err := newInputSupply(nil, options.Options)
	if err = cmp.Or(options.check(), err, d.find(ctx)); err != nil {
		return err
	}
	if _, err := d.format(options.TableFormat); err != nil {
		return err
	}
	if d.Table != nil {
		if _, err := changeable(d.Table); err != nil {
			return err
		}
	}
	options.anchor = new(anchor.Table)
	c.SessionOptions, c.destination, c.said = options, d, new(warningLog)
	if c.Token == (lake.Token{}) {
		c.Token, c.unseen, c.knowsUnseen = lake.Token{App: runtoken.NewApp(), Number: 1}, 1, true
	}
	c.next, inputs.options.Warn = c.Token.Number, c.said.add
	if c.reader, err = input.NewReader(inputs.options); err == nil {
		c.batches = c.reader.NewBatches()
	}
	return err
}

// commitAll commits a batch, or its rows up to the first bad one.
func (c *committer) commitAll(ctx context.Context, batch *input.Batch) error {
	if batch.Rows() == 0 {
		c.keep(c.said.take())
		return nil
	}
	defer c.batches.Release(batch)
	defer c.beginBatch(ctx)()
	if c.next > math.MaxInt64-batch.Rows() {
		return c.giveUp(batch, new(doubt), fmt.Errorf("%w: the rows' numbers would pass %d", lake.ErrInvalid, int64(math.MaxInt64)))
	}
	var bad *input.Error
	var advised *remedy.Advised
	for rows := batch.Rows(); rows > 0; {
		err := c.commit(ctx, batch.Slice(0, rows))
		fault, isBad := errors.AsType[*input.Error](err)
		if err == nil {
			break
		} else if !isBad {
			return err
		}
		bad, advised, rows = fault, remedy.Of(err), min(batch.RowsBefore(fault), rows-1)
	}
	if bad == nil {
		return nil
	}
	err := fmt.Errorf("%w\nnothing was committed", bad)
	if c.total.Rows > 0 {
		err = fmt.Errorf("%w\n%s", bad, c.progress("before that line"))
	}
	if advised != nil {
		err = advised.Remedy.For(err, advised.Values...)
	}
	return err
}

// commit tries until the rows are committed, or never can be.
func (c *committer) commit(ctx context.Context, batch *input.Batch) error {
	rejects, doubt := &rejectsOnce{to: c.Rejects, idle: c.total.Version != ""}, new(doubt)
	conflicts := 0
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		result, err := c.attempt(ctx, batch, rejects, doubt)
		if err == nil {
			if result.Skipped && doubt.raised {
				doubt.sent.Version, doubt.sent.RowsRejected = result.Version, rejects.rows
				result = doubt.sent
			}
			c.next += batch.Rows()
			if c.destination.Table == nil {
				c.noteNewTable(ctx)
			}
			c.report(result)
			return nil
		}
		c.knowsUnseen, doubt.raised = false, doubt.raised || errors.Is(err, lake.ErrUncertain)
		if conflicts++; !errors.Is(err, lake.ErrConflict) || errors.Is(err, anchor.ErrAbsent) {
			conflicts = 0
		}
		if ctx.Err() != nil || rejects.failed || !c.mayPass(ctx, err, conflicts, doubt) {
			return c.giveUp(batch, doubt, err)
		}
		if c.Stalled != nil && (conflicts == 0 || conflicts >= maxConflicts) {
			c.Stalled(err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return c.giveUp(batch, doubt, err)
		}
	}
}

// noteNewTable anchors a table that a commit has made. The next attempt reports any failure.
func (c *committer) noteNewTable(ctx context.Context) {
	if c.destination.find(ctx) != nil || c.destination.Table == nil {
		return
	}
	_ = c.folder.Check(c.destination.Table.Store())
	_, _ = c.checkSameTable(ctx, c.destination.Table, nil)
}

// checkSameTable gives anchor.ErrReplaced unless the table is the first that the session
// has seen. Its result makes the next check quick.
func (c *committer) checkSameTable(ctx context.Context, table lake.Table, known *lake.Snapshot) (*lake.Snapshot, error) {
	latest, err := writing.Outline(ctx, table, known)
	if err != nil {
		return nil, err
	}
	return latest, c.anchor.Check(latest)
}

// giveUp says how far the session has got. The last attempt's failure does not tell what
// became of an earlier one, so then it must not pass for one after which nothing has changed.
func (c *committer) giveUp(batch *input.Batch, doubt *doubt, err error) error {
	if doubt.raised {
		before := c.next - c.Token.Number
		err = fmt.Errorf("%w: the input's rows %d to %d may or may not be in the table, since the reply to their commit was lost, and then: %s",
			lake.ErrUncertain, before+1, before+batch.Rows(), err.Error())
	}
	if c.total.Rows == 0 || errors.As(err, new(*input.Error)) {
		return err
	}
	return fmt.Errorf("%w\n%s", err, c.progress("before that"))
}

func (c *committer) progress(when string) string {
	verb := "were"
	if c.total.Rows == 1 {
		verb = "was"
	}
	return fmt.Sprintf("%s %s %s committed, up to version %s", units.Count(c.total.Rows, "row"), when, verb, c.total.Version)
}

// mayPass reports whether a failure is one that time may mend.
func (c *committer) mayPass(ctx context.Context, err error, conflicts int, doubt *doubt) bool {
	switch {
	case errors.Is(err, errUntraceable):
		return false
	case errors.Is(err, lake.ErrUncertain), errors.Is(err, anchor.ErrAbsent):
		return true
	case errors.As(err, new(*input.Error)), errors.Is(err, anchor.ErrReplaced), errors.Is(err, lake.ErrInvalid), errors.Is(err, lake.ErrUnsupported):
		return false
	case errors.Is(err, lake.ErrConflict) && conflicts < maxConflicts:
		return true
	case errors.Is(err, lake.ErrConflict), errors.Is(err, lake.ErrNotTable), errors.Is(err, lake.ErrDamaged):
		// A store whose files are out of sight gives these too.
		again := Destination{place: c.destination.place}
		return c.destination.Table != nil && (again.find(ctx) != nil || again.Table == nil)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		// These are mistakes of the caller, unless the session has got through before.
		return c.total.Version != "" || doubt.raised
	}
	return true
}

// attempt writes those of a batch's rows that the table has not seen.
func (c *committer) attempt(ctx context.Context, batch *input.Batch, rejects *rejectsOnce, doubt *doubt) (Result, error) {
	if err := c.findUnseen(ctx); err != nil {
		return Result{}, err
	}
	if !c.attempted && c.unseen > c.next {
		c.said.add(fmt.Errorf("passing over the input's first %s, since the table has the rows of %q up to number %d",
			units.Count(c.unseen-c.next, "row"), c.Token.App, c.unseen-1))
	}
	c.attempted = true
	end := c.next + batch.Rows()
	if c.unseen >= end {
		return Result{Version: c.latest.Version, Skipped: true}, nil
	}
	batch = batch.Slice(max(c.unseen, c.next)-c.next, batch.Rows())
	options := c.Options
	options.doubt = doubt
	if options.Token.Number, options.tokenRows = end-1, batch.Rows(); c.Rejects != nil {
		options.Rejects = rejects.restart(batch.Rows())
	}
	rows := batchSupply{c.batches.Producer(batch)}
	result, err := c.destination.write(ctx, rows, options)
	if advised := remedy.Of(err); advised != nil && advised.Remedy == remedy.NameTypes && c.destination.Table == nil {
		return rows.rejectAll(options.Rejects)
	}
	return result, err
}

// findUnseen also keeps the destination's table up to date.
func (c *committer) findUnseen(ctx context.Context) (err error) {
	if err := c.destination.find(ctx); err != nil {
		return err
	}
	table := c.destination.Table
	if table == nil {
		return nil
	}
	if err := c.folder.Check(table.Store()); err != nil {
		return err
	}
	if c.knowsUnseen && table.Format() != lake.Native {
		return nil
	}
	latest, err := table.Latest(ctx, c.latest)
	if err == nil {
		err = c.anchor.Check(latest)
	}
	if err != nil {
		return err
	}
	if c.latest = latest; c.knowsUnseen {
		return nil
	}
	last, found, err := lastToken(ctx, table, latest, c.Token.App)
	// Rows that the table had seen stay seen, though their token may expire.
	if c.knowsUnseen = err == nil; found {
		c.unseen = max(c.unseen, min(last, math.MaxInt64-1)+1)
	}
	return err
}

func (c *committer) report(result Result) {
	warnings := result.WarningErrors
	result.Warnings, result.WarningErrors = nil, nil
	for _, warning := range warnings {
		c.said.add(warning)
	}
	result.warn(c.said.take()...)
	t := &c.total
	t.Skipped = result.Skipped && (t.Skipped || t.Version == "")
	t.Version, t.Rows, t.RowsReplaced, t.RowsRejected = cmp.Or(result.Version, t.Version), t.Rows+result.Rows, t.RowsReplaced+result.RowsReplaced, t.RowsRejected+result.RowsRejected
	t.FilesAdded, t.FilesRemoved = t.FilesAdded+result.FilesAdded, t.FilesRemoved+result.FilesRemoved
	if c.Committed != nil {
		c.Committed(result)
	} else {
		c.keep(result.WarningErrors)
	}
}

// keep adds to the total the warnings that no call of Committed has told.
func (c *committer) keep(warnings []error) {
	if len(c.total.Warnings) < maxWarningsKept {
		c.total.warn(warnings...)
	}
}
