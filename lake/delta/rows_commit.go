package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/lake"
)

// Commit writes one commit in which every action changes data. The caller has worked
// the change out from its Base, so that is all that it can conflict with; an append
// depends only on the protocol and the metadata.
func (x *rowsTransaction) Commit(ctx context.Context, change lake.Change) (lake.Version, error) {
	switch {
	case x.snapshot == nil:
		return x.commitFirst(ctx, change)
	case change.Base != nil:
		return x.commitAfter(ctx, stateOf(change.Base), change)
	}
	latest, err := x.table.Latest(ctx, x.table.recent.Load())
	if err != nil {
		return "", err
	}
	return lake.Apply(ctx, x.table, x, latest, func(*lake.Snapshot) (*lake.Change, error) { return &change, nil })
}

func (x *rowsTransaction) commitFirst(ctx context.Context, change lake.Change) (lake.Version, error) {
	// A table that has had its log cleaned has no commit 0 to collide with.
	switch _, err := Open(ctx, x.table.store); {
	case errors.Is(err, lake.ErrNotTable):
		version, err := x.commitAfter(ctx, &state{version: beginning.version, metadata: x.layout.metadata}, change)
		if !errors.Is(err, lake.ErrStale) {
			return version, err
		}
	case err != nil:
		return "", err
	}
	return "", settle.Conflict("another writer has made a table at %s", x.table.store.Location())
}

func (x *rowsTransaction) commitAfter(ctx context.Context, base *state, change lake.Change) (lake.Version, error) {
	if x.snapshot != nil {
		if err := x.checkCommitsUpTo(ctx, base); err != nil {
			return "", err
		}
	}
	edits := writing.EditsOf(change)
	if err := x.checkChange(base, change, edits); err != nil {
		return "", err
	}
	body := x.tableActions(change.Token)
	files, err := x.rowActions(ctx, change, edits)
	if err != nil {
		return "", err
	}
	return x.commit(ctx, base, x.provenance(change, edits), append(body, files...))
}

func (x *rowsTransaction) checkChange(base *state, change lake.Change, edits writing.Edits) error {
	removes := len(change.Remove)+len(edits.Deletes) > 0
	switch last := base.liveToken(change.Token.App); {
	case last != nil && last.Number >= change.Token.Number:
		return settle.Conflict("%q has meanwhile committed its batch %d", last.App, last.Number)
	case removes && x.onlyAdds(), len(edits.Deletes) > 0 && !x.target.Vectors:
		return fmt.Errorf("%w: this transaction may not remove rows in that way", lake.ErrInvalid)
	case x.target.Feed && len(edits.Feed) == 0 && removes && len(change.Add) > 0 &&
		(change.Operation == lake.OpDelete || change.Operation == lake.OpUpsert):
		return fmt.Errorf("%w: a change that copies rows needs files for the table's change feed", lake.ErrInvalid)
	case x.intent.Key != nil && len(change.Remove) < change.Base.Files.Len():
		return settle.Conflict("the table has files that are not partitioned by the new key")
	}
	return nil
}

func (x *rowsTransaction) tableActions(token lake.Token) (body []action) {
	if x.snapshot == nil || x.draft.protocol != stateOf(x.snapshot).protocol {
		body = append(body, action{Protocol: x.draft.protocol})
	}
	if x.duties.recordMarks(x.draft); x.draft.edited {
		body = append(body, action{Metadata: x.draft.current()})
	}
	if token != (lake.Token{}) {
		body = append(body, action{Token: &appToken{App: token.App, Number: token.Number, Updated: new(time.Now().UnixMilli())}})
	}
	return body
}

func (x *rowsTransaction) rowActions(ctx context.Context, change lake.Change, edits writing.Edits) ([]action, error) {
	removed := slices.Clone(change.Remove)
	for _, deletes := range edits.Deletes {
		removed = append(removed, deletes.File)
	}
	body, err := removals(change.Base, removed, true)
	if err != nil {
		return nil, err
	}
	if x.intent.Restored != nil {
		return x.restoreActions(ctx, body, change.Add)
	}
	marked, err := x.markDeleted(ctx, edits.Deletes)
	if err != nil {
		return nil, err
	}
	written, err := x.additions(ctx, slices.Concat(change.Add, edits.Feed), true)
	if err != nil {
		return nil, err
	}
	for i, one := range written[len(change.Add):] {
		one.Add.DataChange = false
		written[len(change.Add)+i] = action{ChangeData: &one.Add.logicalFile}
	}
	return slices.Concat(body, marked, written), nil
}

// provenance has the names that Spark's DESCRIBE HISTORY shows for the like operation.
func (x *rowsTransaction) provenance(change lake.Change, edits writing.Edits) provenance {
	var rows, bytes int64
	for _, file := range change.Add {
		rows, bytes = rows+max(file.Rows, 0), bytes+file.Size
	}
	added, removed, vectors, feed := int64(len(change.Add)), int64(len(change.Remove)), int64(len(edits.Deletes)), int64(len(edits.Feed))
	info := provenance{IsolationLevel: "Serializable", IsBlindAppend: x.onlyAdds(), Parameters: map[string]string{}}
	var figures map[string]int64
	switch x.intent.Operation {
	case lake.OpDelete:
		info.Operation, figures = "DELETE", map[string]int64{
			"numDeletedRows": edits.Deleted, "numCopiedRows": rows, "numAddedFiles": added, "numAddedBytes": bytes,
			"numRemovedFiles": removed, "numDeletionVectorsAdded": vectors, "numAddedChangeFiles": feed,
		}
	case lake.OpUpsert:
		info.Operation, figures = "MERGE", map[string]int64{
			"numTargetRowsInserted": edits.Inserted, "numTargetRowsUpdated": edits.Updated, "numTargetRowsDeleted": edits.Deleted,
			"numOutputRows": rows, "numTargetFilesAdded": added, "numTargetBytesAdded": bytes, "numTargetFilesRemoved": removed,
			"numTargetDeletionVectorsAdded": vectors, "numTargetChangeFilesAdded": feed,
		}
	case lake.OpRestore:
		info.Operation, figures = "RESTORE", map[string]int64{"numRestoredFiles": added, "restoredFilesSize": bytes, "numRemovedFiles": removed}
	default:
		info.Operation, figures = "WRITE", map[string]int64{"numFiles": added, "numOutputRows": rows, "numOutputBytes": bytes}
		columns, _ := json.Marshal(x.draft.metadata.PartitionColumns, lenient) // strings always encode
		if info.Parameters["mode"], info.Parameters["partitionBy"] = "Append", string(columns); !x.onlyAdds() {
			info.Parameters["mode"], figures["numRemovedFiles"] = "Overwrite", removed
		}
	}
	if x.intent.Operation == lake.OpRepartition {
		info.Operation = "REPARTITION"
	}
	maps.Copy(info.Parameters, change.Parameters)
	info.Metrics = metricsOf(figures)
	return info
}

func metricsOf(figures map[string]int64) map[string]string {
	metrics := map[string]string{}
	for name, figure := range figures {
		metrics[name] = strconv.FormatInt(figure, 10)
	}
	return metrics
}
