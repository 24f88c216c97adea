package manifest

import (
	"context"
	"strconv"

	"github.com/lakefs/lakefs/internal/format/lineage"
	"github.com/lakefs/lakefs/lake"
)

var _ lineage.Table = (*table)(nil)

func (t *table) CommitsBetween(ctx context.Context, from, to *lake.Snapshot) (commits []lineage.Commit, err error) {
	var after int64
	if from != nil {
		after = from.Sequence
	}
	if after > to.Sequence {
		return nil, lineage.Diverged(from.Version, to.Version)
	}
	for h, err := range readAhead(ctx, t.store, to.Sequence-after, func(ctx context.Context, i int64) (*header, error) { return t.readHeader(ctx, after+1+i) }) {
		if err != nil {
			return nil, err
		}
		commits = append(commits, lineage.Commit{Version: versionOf(h.Version), Moves: h.Operation == lake.OpCompact || h.Operation == lake.OpRepartition})
	}
	return commits, nil
}

func (t *table) Advance(ctx context.Context, earlier *lake.Snapshot, version lake.Version) (*lake.Snapshot, error) {
	number, err := strconv.ParseInt(string(version), 10, 64)
	if err != nil {
		return nil, t.noVersion(version)
	}
	h, err := t.readLater(ctx, number)
	if err != nil {
		return nil, err
	}
	return t.build(ctx, h, earlier)
}
