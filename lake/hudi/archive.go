package hudi

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/parquet/pqread"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// The groups are the first and last instants that the file holds.
var archiveName = lazy.Regexp(`^(\d+)_(\d+)_\d+\.parquet$`)

var archiveSchema = &lake.Type{Kind: lake.TypeStruct, Fields: []lake.Field{
	{Name: "instantTime", Type: stringType},
	{Name: "completionTime", Type: stringType},
}}

// lookUpCompletions finds when the archived writes of logs completed, where that
// decides their slice: with concurrent writers, a log that is older than a base
// file may have completed too late to be compacted into it.
func lookUpCompletions(ctx context.Context, store storage.Store, tl *timeline, groups []*group) error {
	if !tl.config.hasCompletionTimes() {
		return nil
	}
	completions := map[string]string{}
	for _, g := range groups {
		g.completions = completions
		for _, log := range g.logs {
			if len(g.bases) > 0 && log.time < g.bases[len(g.bases)-1].time && tl.byTime[log.time] == nil && tl.isArchived(log.time) {
				completions[log.time] = ""
			}
		}
	}
	if len(completions) == 0 {
		return nil
	}
	wanted := slices.Collect(maps.Keys(completions))
	folder := path.Join(tl.config.timelineFolder, cmp.Or(tl.config.get("timeline.history.path"), "history"))
	for info, err := range store.List(ctx, folder, storage.Children) {
		if err != nil {
			return err
		}
		span := archiveName().FindStringSubmatch(path.Base(info.Name))
		if span != nil && slices.ContainsFunc(wanted, func(time string) bool { return span[1] <= time && time <= span[2] }) {
			if err := readCompletions(ctx, store, info.Name, completions); err != nil {
				return err
			}
		}
	}
	return nil
}

// readCompletions fills in the times that are asked for.
func readCompletions(ctx context.Context, store storage.Store, name string, completions map[string]string) error {
	file, err := pqread.Open(ctx, store, name)
	if err != nil {
		return err
	}
	defer file.Close()
	for batch, err := range file.Batches(ctx, pqread.Projection{Schema: archiveSchema}) {
		if err != nil {
			return err
		}
		starts, ends := batch.Children[0], batch.Children[1]
		for row := range batch.Len {
			if _, wanted := completions[string(starts.BytesAt(row))]; wanted && !starts.IsNull(row) && !ends.IsNull(row) {
				completions[string(starts.BytesAt(row))] = string(ends.BytesAt(row))
			}
		}
	}
	return nil
}
