package compact

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/inspect/shape"
	"github.com/lakefs/lakefs/internal/pipeline/prefetch"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
)

// Repartitioning is the plan to rewrite a table under another key.
type Repartitioning struct {
	table    lake.Writable
	snapshot *lake.Snapshot
	key      lake.Key
	options  Options
	// The rest is for a table with a schema. Intent is nil if that has the key already.
	intent     *writing.Intent
	targetSize int64
}

// heldFile is a file of a snapshot that the lease keeps.
type heldFile struct {
	*lake.File
	in *lake.Snapshot
}

func heldIn(snapshot *lake.Snapshot, files []*lake.File) (held []heldFile) {
	for _, file := range files {
		held = append(held, heldFile{file, snapshot})
	}
	return held
}

func filesOf(held []heldFile) (files []*lake.File) {
	for _, file := range held {
		files = append(files, file.File)
	}
	return files
}

// RepartitionResult is the price of a repartitioning.
type RepartitionResult struct {
	Result
	Rows int64 `json:"rows"`
	// Partitions counts the partitions of the planned rows under the new key.
	Partitions int `json:"partitions"`
	// Warnings say what is wrong with the new key.
	Warnings []string `json:"-"`
	// WarningErrors holds the same warnings as errors.
	WarningErrors []error `json:"-"`
}

// NewRepartitioning plans to rewrite a snapshot under a key. The caller holds a
// lease on the snapshot, as lake.Acquire gives, until the work is done. The
// options may not have Where or ZOrderBy.
func NewRepartitioning(table lake.Table, snapshot *lake.Snapshot, key lake.Key, options Options) (*Repartitioning, error) {
	typed, isTyped := table.(writing.Table)
	if !isTyped && table.Format() != lake.Native {
		return nil, remedy.CopyUnderNewKey.For(fmt.Errorf("%w: repartitioning %s tables", lake.ErrUnsupported, table.Format()))
	}
	if !options.Where.Empty() || len(options.ZOrderBy) > 0 {
		return nil, fmt.Errorf("%w: repartitioning rewrites every row, and keeps their order", lake.ErrInvalid)
	}
	if isTyped {
		r := &Repartitioning{table: typed, snapshot: snapshot, key: key, options: options.withDefaults(), targetSize: options.TargetSize}
		return r, r.planTyped(typed)
	}
	if err := cmp.Or(partwriter.CheckKey(key), shape.CheckKey(snapshot, key)); err != nil {
		return nil, err
	}
	writable, err := lake.AsWritable(table)
	if err != nil {
		return nil, err
	}
	return &Repartitioning{table: writable, snapshot: snapshot, key: key, options: options.withDefaults()}, nil
}

// Needed reports whether the key is another than the table has.
func (r *Repartitioning) Needed() bool {
	if r.snapshot.Schema != nil {
		return r.intent != nil
	}
	return !slices.Equal(r.key, r.snapshot.Key)
}

func (r *Repartitioning) allFiles() []heldFile {
	return heldIn(r.snapshot, slices.Collect(r.snapshot.Files.All()))
}

// Price reads every row and returns what Execute would, but changes nothing.
func (r *Repartitioning) Price(ctx context.Context) (RepartitionResult, error) {
	result := RepartitionResult{Result: Result{Version: r.snapshot.Version}}
	if !r.Needed() {
		return result, nil
	}
	to := partwriter.Discard
	if r.intent != nil {
		txn, err := r.beginTyped(ctx)
		if err != nil {
			return result, err
		}
		defer txn.Close()
		to = discarding{txn}
	}
	_, err := r.rewrite(ctx, to, r.allFiles(), &result)
	return result, err
}

// Execute rewrites the rows and commits once. Rows that are appended meanwhile
// are carried over, and compactions do no harm. If any other commit removes a
// file, it gives lake.ErrConflict and changes nothing.
func (r *Repartitioning) Execute(ctx context.Context) (RepartitionResult, error) {
	if !r.Needed() {
		return r.Price(ctx)
	}
	var txn lake.Transaction
	var err error
	change := &lake.Change{Operation: lake.OpRepartition, Parameters: map[string]string{"from": r.snapshot.Key.String()}}
	if r.intent != nil {
		txn, err = r.beginTyped(ctx)
	} else {
		change.Key = &r.key
		txn, err = r.table.Begin(ctx)
	}
	if err != nil {
		return RepartitionResult{}, err
	}
	defer txn.Close()

	var result RepartitionResult
	if change.Add, err = r.rewrite(ctx, txn, r.allFiles(), &result); err != nil {
		return RepartitionResult{}, err
	}
	done := r.snapshot
	result.Version, err = lake.Apply(ctx, r.table, txn, done, func(latest *lake.Snapshot) (*lake.Change, error) {
		appended, err := r.appendedBetween(ctx, done, latest)
		if err != nil {
			return nil, err
		}
		written, err := r.rewrite(ctx, txn, appended, &result)
		change.Add, change.Remove, done = append(change.Add, written...), slices.Collect(latest.Files.All()), latest
		result.FilesRemoved = len(change.Remove)
		return change, err
	})
	if err != nil {
		return RepartitionResult{}, err
	}
	return result, nil
}

// compactions has each format's word for a commit that changes no row.
var compactions = []string{string(lake.OpCompact), "OPTIMIZE", "replace"}

// appendedBetween returns files that hold the rows added between two versions.
// They are the files as they were appended, which the lease keeps, since a
// compaction may have merged them with rows that are rewritten already.
func (r *Repartitioning) appendedBetween(ctx context.Context, from, to *lake.Snapshot) ([]heldFile, error) {
	if gone, added := to.Files.Since(from.Files); len(gone) == 0 && slices.Equal(to.Key, from.Key) {
		return heldIn(to, added), nil
	}
	commits, err := r.commitsBetween(ctx, from.Version, to.Version)
	if err != nil {
		return nil, err
	}
	var appended []heldFile
	for _, commit := range commits {
		next, err := r.table.Snapshot(ctx, commit.Version)
		if err != nil {
			return nil, err
		}
		switch gone, added := next.Files.Since(from.Files); {
		case slices.Contains(compactions, commit.Operation) && slices.Equal(next.Key, from.Key):
		case len(gone) > 0 || !slices.Equal(next.Key, from.Key):
			return nil, fmt.Errorf("%w: the %s of version %s has removed rows or changed the key; nothing was changed, "+
				"repartition again while others only append and compact", lake.ErrConflict, commit.Operation, commit.Version)
		default:
			appended = append(appended, heldIn(next, added)...)
		}
		from = next
	}
	return appended, nil
}

// commitsBetween returns the commits after one version and up to another, oldest first.
func (r *Repartitioning) commitsBetween(ctx context.Context, after, last lake.Version) ([]lake.Commit, error) {
	var commits []lake.Commit
	for commit, err := range r.table.History(ctx) {
		if err != nil {
			return nil, err
		}
		if commit.Version == after {
			if len(commits) == 0 {
				break
			}
			slices.Reverse(commits)
			return commits, nil
		}
		if commit.Version == last || len(commits) > 0 {
			commits = append(commits, commit)
		}
	}
	// A compaction may hide what the commits that are missing did.
	return nil, fmt.Errorf("%w: the history no longer leads from version %s to %s, since commits have expired or been rolled back; "+
		"nothing was changed, try again", lake.ErrConflict, after, last)
}

// rewrite writes the rows of some files under the new key, and adds to result.
func (r *Repartitioning) rewrite(ctx context.Context, to partwriter.Creator, held []heldFile, result *RepartitionResult) (_ []*lake.File, err error) {
	// A native file's name says when its rows were written, whatever its folder.
	slices.SortFunc(held, func(a, b heldFile) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), strings.Compare(path.Base(a.Path), path.Base(b.Path)), strings.Compare(a.Path, b.Path))
	})
	files := filesOf(held)
	result.BytesRewritten += totalSize(files)
	var written partwriter.Result
	if txn, isTyped := to.(writing.Transaction); isTyped {
		written, err = r.moveTyped(ctx, txn, held, result.BytesRewritten)
	} else {
		written, err = r.moveLines(ctx, to, files, result.BytesRewritten)
	}
	if err != nil {
		return nil, err
	}
	var expected int64
	for _, file := range files {
		expected += file.Rows
	}
	if written.Rows != expected && !slices.ContainsFunc(files, func(file *lake.File) bool { return file.Rows < 0 }) {
		return nil, damage.Errorf("the files hold %d rows, and the manifest says %d", written.Rows, expected)
	}
	if result.FilesRemoved == 0 {
		result.Partitions, result.WarningErrors = written.Partitions, written.Warnings(r.key, true)
		result.Warnings = remedy.Texts(result.WarningErrors)
	}
	result.Rows += written.Rows
	result.FilesRemoved += len(files)
	result.FilesAdded += len(written.Files)
	return written.Files, nil
}

func (r *Repartitioning) moveLines(ctx context.Context, to partwriter.Creator, files []*lake.File, total int64) (partwriter.Result, error) {
	produce := func(emit input.Emit) error {
		ctx, stop := prefetch.Expect(ctx, files, r.options.Memory)
		defer stop()
		return readAhead(ctx, files, func(file *lake.File, writeRows func(io.Writer) error) error {
			return input.Lines(file.Source, writeRows, func(block *input.Block) error {
				r.options.Progress.Report(int64(block.Size()), total)
				return emit(block)
			})
		})
	}
	return partwriter.Write(ctx, to, produce, partwriter.Options{
		Key: r.key, TargetSize: r.options.TargetSize, Memory: r.options.Memory, Jobs: r.options.Jobs, Store: r.table.Store(),
	})
}
