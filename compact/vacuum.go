package compact

import (
	"context"
	"slices"

	"github.com/lakefs/lakefs/internal/format/retain"
	"github.com/lakefs/lakefs/internal/pipeline/sweep"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// VacuumResult counts data files, and apart from them what an Iceberg table loses.
type VacuumResult struct {
	// Deleted holds the files that are gone, or for a plan those that would be.
	Deleted      []storage.Info
	BytesDeleted int64
	// FilesHeld counts the files past their retention that a reader or a running
	// writer still needs.
	FilesHeld int
	// Expired counts an Iceberg table's expired snapshots, and ExpiredRefs names its
	// expired branches and tags.
	Expired     int
	ExpiredRefs []string
	// MetadataDeleted holds an Iceberg table's manifests and other metadata files, or
	// the files of a Delta table's log, as Deleted does the data and delete files.
	MetadataDeleted []storage.Info
	// Warnings are things the user should be told, such as what could not be erased.
	Warnings []error
}

// VacuumPlan is what a vacuum would delete. Close it after use.
type VacuumPlan struct {
	store   storage.Store
	format  lake.Format
	garbage *lake.Garbage
}

// Vacuum deletes the files that no retained version, reader or writer needs.
func Vacuum(ctx context.Context, table lake.Table, retention lake.Retention) (VacuumResult, error) {
	plan, err := PlanVacuum(ctx, table, retention)
	if err != nil {
		return VacuumResult{}, err
	}
	defer plan.Close()
	return plan.Execute(ctx)
}

// PlanVacuum finds what Vacuum would delete, and changes nothing.
func PlanVacuum(ctx context.Context, table lake.Table, retention lake.Retention) (*VacuumPlan, error) {
	writable, err := lake.AsWritable(table)
	if err != nil {
		return nil, err
	}
	if err := retain.Check(table.Store(), retention); err != nil {
		return nil, err
	}
	garbage, err := writable.Garbage(ctx, retention)
	if err != nil {
		return nil, err
	}
	return &VacuumPlan{store: table.Store(), format: table.Format(), garbage: garbage}, nil
}

// Preview returns what Execute would, if no reader or commit came first.
func (p *VacuumPlan) Preview() VacuumResult {
	return p.result(p.garbage.Data, p.garbage.Metadata, p.garbage.Other)
}

func (p *VacuumPlan) result(data, metadata, other []storage.Info) VacuumResult {
	result := VacuumResult{
		Deleted: data, FilesHeld: p.garbage.Held, Warnings: p.garbage.Warnings,
		Expired: p.garbage.Expired, ExpiredRefs: p.garbage.ExpiredRefs,
	}
	for _, info := range data {
		result.BytesDeleted += info.Size
	}
	if p.format == lake.Iceberg {
		result.MetadataDeleted = slices.Concat(metadata, other)
	}
	if p.format == lake.Delta {
		result.MetadataDeleted = slices.DeleteFunc(slices.Clone(other), func(info storage.Info) bool { return info.IsFolder || storage.IsTemporary(info.Name) })
	}
	return result
}

// Execute deletes the plan's files, less any that have been claimed since it was
// made. With an error, the result still says which are gone.
func (p *VacuumPlan) Execute(ctx context.Context) (VacuumResult, error) {
	if err := p.garbage.Seal(ctx); err != nil {
		return VacuumResult{}, err
	}
	var metadata, other []storage.Info
	data, err := p.deleteAll(ctx, sweep.Files, p.garbage.Data)
	if err == nil {
		metadata, err = p.deleteAll(ctx, sweep.Files, p.garbage.Metadata)
	}
	if err == nil {
		other, err = p.deleteInOrder(ctx, p.garbage.Other)
	}
	if err == nil && p.garbage.Finish != nil {
		err = p.garbage.Finish(ctx)
	}
	return p.result(data, metadata, other), err
}

type sweeper func(context.Context, storage.Store, []string) (gone []bool, err error)

func (p *VacuumPlan) deleteAll(ctx context.Context, remove sweeper, files []storage.Info) (deleted []storage.Info, err error) {
	names := make([]string, len(files))
	for i, info := range files {
		names[i] = info.Name
	}
	gone, err := remove(ctx, p.store, names)
	for i, info := range files {
		if gone[i] {
			deleted = append(deleted, info)
		}
	}
	return deleted, err
}

func (p *VacuumPlan) deleteInOrder(ctx context.Context, files []storage.Info) (deleted []storage.Info, err error) {
	for len(files) > 0 && err == nil {
		if err := context.Cause(ctx); err != nil {
			return deleted, err
		}
		run := files[:p.runLength(files)]
		if files = files[len(run):]; run[0].IsFolder {
			sweep.Folder(ctx, p.store, run[0].Name)
		} else {
			run, err = p.deleteAll(ctx, sweep.FilesOnly, run)
		}
		deleted = append(deleted, run...)
	}
	return deleted, err
}

// runLength counts the files at the start that may go at once. A folder goes alone.
func (p *VacuumPlan) runLength(files []storage.Info) int {
	together, n := p.garbage.Together, 1
	for together != nil && n < len(files) && !files[n-1].IsFolder && !files[n].IsFolder && together(files[n-1], files[n]) {
		n++
	}
	return n
}

// Close drops the plan's locks.
func (p *VacuumPlan) Close() { p.garbage.Release() }
