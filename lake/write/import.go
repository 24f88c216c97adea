package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"syscall"

	"github.com/lakefs/lakefs/internal/format/adopt"
	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/pipeline/sweep"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

// ImportOptions limits an import. Its fields mean what they do in [Options].
type ImportOptions struct {
	Memory   int64
	Jobs     int
	Progress lake.Progress
}

// ImportAction is what an import does with a file.
type ImportAction string

// The actions of an import. Each ends with the removal of the old name.
const (
	ImportLink    ImportAction = "link"
	ImportRewrite ImportAction = "rewrite"
	// ImportDrop is for a file without rows.
	ImportDrop ImportAction = "drop"
)

// ImportFile is one file of an [ImportPlan].
type ImportFile struct {
	Name   string       `json:"path"`
	Rows   int64        `json:"rows"`
	Action ImportAction `json:"action"`
	// Reason says why a file is not linked.
	Reason string `json:"reason,omitempty"`
}

// ImportPlan is the plan to turn a folder of JSON Lines into a lake, in place.
type ImportPlan struct {
	store    storage.Store
	options  ImportOptions
	key      lake.Key
	files    []*foundFile
	warnings []string

	// existing is set if the folder is a lake already, and version is its newest.
	existing lake.Table
	version  lake.Version
}

// PlanImport reads every file of JSON Lines in a store, and changes nothing.
// The folders, named key=value, give the partition key. A bad row is an error.
func PlanImport(ctx context.Context, store storage.Store, options ImportOptions) (*ImportPlan, error) {
	if options.Jobs <= 0 {
		options.Jobs = runtime.GOMAXPROCS(0)
	}
	p := &ImportPlan{store: store, options: options, version: "0"}
	table, err := tables.Detect(ctx, store)
	switch {
	case err == nil && table.Format() != lake.Native:
		err = fmt.Errorf("%w: importing %s tables; lakefs reads %s as it is", lake.ErrUnsupported, table.Format(), store.Location())
	case err == nil:
		err = p.checkLake(ctx, table)
	case errors.Is(err, lake.ErrNotTable):
		if err = p.refusePartOfTable(ctx); err == nil {
			err = p.find(ctx)
		}
		if err == nil {
			err = p.inspectAll(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Key is the partition key that the lake gets.
func (p *ImportPlan) Key() lake.Key { return p.key }

// Warnings names the files that the import leaves where they are.
func (p *ImportPlan) Warnings() []string { return p.warnings }

// Files says what happens to each file. It is empty if the folder is a lake.
func (p *ImportPlan) Files() []ImportFile {
	files := make([]ImportFile, len(p.files))
	for i, file := range p.files {
		files[i] = file.ImportFile
	}
	return files
}

// Estimate counts the rows and the files that have any. Its version is the
// present one, "0" unless the folder is a lake.
func (p *ImportPlan) Estimate() Result {
	result := Result{Version: p.version}
	for _, file := range p.files {
		if result.Rows += file.Rows; file.Rows > 0 {
			result.FilesAdded++
		}
	}
	return result
}

// Execute gives the rows native files, commits, and only then removes the old
// names. If a file has changed since the plan, it gives lake.ErrConflict. In a
// lake, it removes the old names that an import was stopped from removing.
func (p *ImportPlan) Execute(ctx context.Context) (Result, error) {
	result := p.Estimate()
	if p.existing != nil {
		return result, p.removeOriginals(ctx, p.existing)
	}
	table, err := adopt.Native.Adopt(ctx, p.store, p.key)
	if err != nil {
		return Result{}, err
	}
	base, err := table.Latest(ctx, nil)
	if err != nil {
		return Result{}, err
	}
	txn, err := table.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer txn.Close()
	originals := make([]storage.Info, len(p.files))
	for i, file := range p.files {
		originals[i] = file.info
	}
	result.Version, err = lake.Apply(ctx, table, txn, base, func(latest *lake.Snapshot) (*lake.Change, error) {
		if latest.Sequence > 0 {
			return nil, fmt.Errorf("%w: another writer has made %s a lake; nothing was changed", lake.ErrConflict, p.store.Location())
		}
		added, err := p.adoptAll(ctx, txn)
		if err == nil {
			err = adopt.Native.NoteOriginals(ctx, txn, originals)
		}
		// A change to a file explains whatever went wrong with it.
		err = cmp.Or(p.checkUnchanged(ctx), err)
		result.FilesAdded = len(added)
		return &lake.Change{Operation: lake.OpImport, Add: added}, err
	})
	if err != nil {
		return Result{}, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := cmp.Or(p.removeOriginals(ctx, table), p.checkRemoved(ctx)); err != nil {
		result.warn(fmt.Errorf("the rows were committed, but some of the old files remain: %w", err))
	}
	return result, nil
}

// adoptAll works on several partitions at once, and in each goes by name, which
// becomes the order of the rows.
func (p *ImportPlan) adoptAll(ctx context.Context, txn lake.Transaction) ([]*lake.File, error) {
	partitions := map[string][]int{}
	for i, file := range p.files {
		folder := file.partition.Folder()
		partitions[folder] = append(partitions[folder], i)
	}
	added := make([][]*lake.File, len(p.files))
	groups := slices.SortedFunc(maps.Values(partitions), slices.Compare)
	ctx, stop := p.expectFiles(ctx)
	defer stop()
	err := parallel.Each(ctx, len(groups), p.options.Jobs, func(ctx context.Context, group int) (err error) {
		for _, i := range groups[group] {
			if added[i], err = p.adopt(ctx, txn, p.files[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return slices.Concat(added...), err
}

func (p *ImportPlan) adopt(ctx context.Context, txn lake.Transaction, file *foundFile) ([]*lake.File, error) {
	switch file.Action {
	case ImportDrop:
		return nil, nil
	case ImportLink:
		linked, err := adopt.Native.Link(ctx, txn, file.Name, lake.FileSpec{Partition: file.summary.Partition}, file.summary)
		// A file of another owner or on another mount can still be copied.
		if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EXDEV) {
			return []*lake.File{linked}, err
		}
	}
	written, err := partwriter.Write(ctx, txn, p.completedRows(ctx, file), partwriter.Options{
		Key: p.key, Memory: p.options.Memory / int64(p.options.Jobs), Jobs: 1, Store: p.store,
	})
	if err == nil && written.Rows != file.Rows {
		err = p.changed(file)
	}
	return written.Files, err
}

func (p *ImportPlan) checkUnchanged(ctx context.Context) error {
	return p.eachAtOnce(ctx, func(ctx context.Context, file *foundFile) error {
		info, err := p.store.Stat(ctx, file.Name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// An object store lists times more finely than it states them.
		if err != nil || info.Size != file.info.Size || info.Modified.Unix() != file.info.Modified.Unix() {
			return p.changed(file)
		}
		return nil
	})
}

// eachAtOnce is for work that only waits for the store.
func (p *ImportPlan) eachAtOnce(ctx context.Context, do func(context.Context, *foundFile) error) error {
	return parallel.Each(ctx, len(p.files), storage.TraitsOf(p.store).Requests, func(ctx context.Context, i int) error { return do(ctx, p.files[i]) })
}

func (p *ImportPlan) changed(file *foundFile) error {
	return fmt.Errorf("%w: %s/%s changed during the import; nothing was imported, so stop its writer and import again",
		lake.ErrConflict, p.store.Location(), file.Name)
}

// removeOriginals spares a file that has changed since its rows were taken.
func (p *ImportPlan) removeOriginals(ctx context.Context, table lake.Table) error {
	originals, note, err := adopt.Native.Originals(ctx, table)
	if note == "" {
		return err
	}
	// A killed import may have left its commit, beside the note, not yet durable.
	if err := p.store.Sync(ctx, []string{note}); err != nil {
		return err
	}
	names := make([]string, len(originals))
	for i, info := range originals {
		names[i] = info.Name
	}
	if _, err := sweep.Files(ctx, p.store, names); err != nil {
		return err
	}
	latest, err := table.Latest(ctx, nil)
	if err != nil {
		return err
	}
	// Syncing a file in each folder makes the removals outlast the note.
	neighbours := map[string]string{}
	for file := range latest.Files.All() {
		neighbours[file.Folder()] = file.Source
	}
	if err := p.store.Sync(ctx, slices.Collect(maps.Values(neighbours))); err != nil {
		return err
	}
	return p.store.Delete(ctx, note)
}

func (p *ImportPlan) checkRemoved(ctx context.Context) error {
	return p.eachAtOnce(ctx, func(ctx context.Context, file *foundFile) error {
		if _, err := p.store.Stat(ctx, file.Name); err == nil {
			return fmt.Errorf("%s is still being written to", file.Name)
		}
		return nil
	})
}
