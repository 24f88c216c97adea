package changes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/rows/source"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// origin is the version before a table's first commit, except in Delta, where it is the first.
const origin lake.Version = "0"

// Acquire is [lake.Acquire], but where commits do not count from 0 it also takes
// "0", for the empty table before the first commit.
func Acquire(ctx context.Context, table lake.Table, at string) (*lake.Snapshot, io.Closer, error) {
	if at == string(origin) && table.Format() != lake.Delta {
		return nothing(origin), lease.None, nil
	}
	return lake.Acquire(ctx, table, at)
}

var noFiles = lake.NewFileSet(nil)

func nothing(version lake.Version) *lake.Snapshot {
	return &lake.Snapshot{Version: version, Files: noFiles}
}

// own returns nil for a snapshot that is not the format's own.
func own(snapshot *lake.Snapshot) *lake.Snapshot {
	if snapshot.Files == noFiles {
		return nil
	}
	return snapshot
}

// Between returns the change that turns one snapshot of a table into another, which
// may be the earlier one. Keep both leased until it has been read.
//
// Rows have the columns of the later snapshot, so a new or renamed column changes
// no row. If the schema was replaced by one that cannot show the earlier rows, each
// row has the columns of its own version.
func Between(ctx context.Context, table lake.Table, from, to *lake.Snapshot, options Options) (*Diff, error) {
	earlier, later := from, to
	commits, err := commitsBetween(ctx, table, from, to)
	if isUnrelated(err) {
		if commits, err = commitsBetween(ctx, table, to, from); err == nil || to.Time.Before(from.Time) {
			earlier, later = to, from
		}
	}
	if err != nil && !isUnrelated(err) {
		return nil, err
	}
	c := &comparison{options: options, shown: later}
	files := c.direct(earlier, later)
	if around, err := c.aroundMoves(ctx, table, earlier, later, commits); err != nil {
		return nil, err
	} else if around != nil && around.cost() <= files.cost() {
		files = around
	}
	d, err := c.diff(ctx, files)
	if err != nil {
		return nil, err
	}
	if d.From, d.To = from.Version, to.Version; earlier != from {
		d.gone, d.come = d.come, d.gone
	}
	return d, nil
}

func commitsBetween(ctx context.Context, table lake.Table, from, to *lake.Snapshot) ([]lineage.Commit, error) {
	history, ok := table.(lineage.Table)
	if !ok || own(to) == nil {
		return nil, lineage.Diverged(from.Version, to.Version)
	}
	return history.CommitsBetween(ctx, own(from), to)
}

// isUnrelated reports that the way between two versions is not known. They can still be compared.
func isUnrelated(err error) bool {
	return errors.Is(err, lake.ErrConflict) || errors.Is(err, lake.ErrExpired) || errors.Is(err, lake.ErrDamaged)
}

// comparison makes diffs whose rows have the columns of one snapshot.
type comparison struct {
	options Options
	shown   *lake.Snapshot
	// columns are those of shown, once chosen.
	columns *source.Columns
}

// fileChange is the files that go and come, less those that do both.
type fileChange struct {
	// counts is negative for a file that goes. Its keys are paths.
	counts map[string]countedFile
	// from and to are set if the files keep the schemas of those snapshots.
	from, to *lake.Snapshot
}

type countedFile struct {
	*lake.File
	count int
	// schema is that of the file's snapshot.
	schema *lake.Type
}

func (f *fileChange) add(from, to *lake.Snapshot) {
	removed, added := to.Files.Since(from.Files)
	count := func(files []*lake.File, schema *lake.Type, step int) {
		for _, file := range files {
			if count := f.counts[file.Path].count + step; count == 0 {
				delete(f.counts, file.Path)
			} else {
				f.counts[file.Path] = countedFile{file, count, schema}
			}
		}
	}
	count(removed, from.Schema, -1)
	count(added, to.Schema, 1)
}

// cost estimates the bytes to read. A stored file that is on both sides needs few.
func (f *fileChange) cost() (bytes int64) {
	bySource := map[string]int64{}
	for _, file := range f.counts {
		bySource[file.Source] += int64(file.count) * file.Size
	}
	for _, size := range bySource {
		bytes += max(size, -size)
	}
	return bytes
}

func (c *comparison) direct(from, to *lake.Snapshot) *fileChange {
	files := &fileChange{counts: map[string]countedFile{}}
	if files.add(from, to); !c.canShow(files) {
		files.from, files.to = from, to
	}
	return files
}

// aroundMoves adds up all commits but those that only move rows. It returns nil if
// there are none of those, or if the files that it needs are no longer to be had.
func (c *comparison) aroundMoves(ctx context.Context, table lake.Table, from, to *lake.Snapshot, commits []lineage.Commit) (*fileChange, error) {
	if !slices.ContainsFunc(commits, func(commit lineage.Commit) bool { return commit.Moves }) {
		return nil, nil
	}
	files, reached := &fileChange{counts: map[string]countedFile{}}, from
	for i, commit := range commits {
		next := to
		if i+1 < len(commits) {
			if commits[i+1].Moves == commit.Moves {
				continue
			}
			var err error
			if next, err = table.(lineage.Table).Advance(ctx, own(reached), commit.Version); err != nil {
				return nil, context.Cause(ctx)
			}
		}
		// A repartition that adds a column fills it in.
		if !commit.Moves || !sameSchema(reached.Schema, next.Schema) || !keepsCount(reached, next) {
			files.add(reached, next)
		}
		reached = next
	}
	if !c.canShow(files) {
		return nil, nil
	}
	var passing []string
	for path, file := range files.counts {
		if from.Files.Get(path) == nil && to.Files.Get(path) == nil {
			passing = append(passing, file.Source)
		}
	}
	err := parallel.Each(ctx, len(passing), storage.TraitsOf(table.Store()).Requests, func(ctx context.Context, i int) error {
		_, err := table.Store().Stat(ctx, passing[i])
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return files, err
}

// keepsCount reports false if the metadata shows that two versions differ in their
// number of rows, whatever their writer has claimed.
func keepsCount(from, to *lake.Snapshot) bool {
	removed, added := to.Files.Since(from.Files)
	var growth int64
	for sign, files := range map[int64][]*lake.File{-1: removed, 1: added} {
		for _, file := range files {
			if file.Rows < 0 {
				return true
			}
			growth += sign * file.Rows
		}
	}
	return growth == 0
}

func (c *comparison) query(ctx context.Context, snapshot *lake.Snapshot) (query source.Query, err error) {
	if query.Filter = c.options.Where.Typed(snapshot.Schema); snapshot != c.shown {
		query.Columns, err = source.Choose(ctx, snapshot, c.options.Columns)
		return query, err
	}
	if c.columns == nil {
		c.columns, err = source.Choose(ctx, snapshot, c.options.Columns)
	}
	query.Columns = c.columns
	return query, err
}

func (c *comparison) diff(ctx context.Context, files *fileChange) (d *Diff, err error) {
	d = &Diff{memory: c.options.memory(), explain: func(err error) error { return err }}
	if d.gone.query, err = c.query(ctx, cmp.Or(files.from, c.shown)); err != nil {
		return nil, err
	}
	if d.come.query, err = c.query(ctx, cmp.Or(files.to, c.shown)); err != nil {
		return nil, err
	}
	for _, counted := range files.counts {
		file, s := counted.File, &d.come
		if counted.count < 0 {
			s = &d.gone
		}
		if files.from == nil {
			file = inSchema(file, counted.schema, c.shown.Schema)
		}
		if rows, known := s.query.Known(file); rows > 0 || !known {
			s.files = append(s.files, slices.Repeat([]*lake.File{file}, max(counted.count, -counted.count))...)
		}
	}
	for _, s := range []side{d.gone, d.come} {
		slices.SortFunc(s.files, func(a, b *lake.File) int {
			return cmp.Or(strings.Compare(a.Folder(), b.Folder()), cmp.Compare(a.Order, b.Order), strings.Compare(a.Path, b.Path))
		})
	}
	if files.from == nil && d.needsNetting() {
		err = d.compareDeletes(ctx)
	}
	return d, err
}
