package delta

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/internal/rows/arrange"
	"github.com/lakefs/lakefs/lake"
)

var _ writing.Table = (*table)(nil)

// rowsTransaction is a transaction that changes rows. Its layout is the draft's,
// and it has no snapshot if it makes the table.
type rowsTransaction struct {
	*transaction
	intent writing.Intent
	draft  *draft
	target writing.Target
	duties *duties
	// vectors holds the deletion vectors that earlier attempts to commit have written.
	vectors map[vectorKey]*addAction
	// restoring holds the version that a restore brings back.
	restoring io.Closer
}

// BeginFor implements writing.Table.
func (t *table) BeginFor(ctx context.Context, intent writing.Intent) (writing.Transaction, error) {
	begun, err := t.begin(ctx, changing)
	if err != nil {
		return nil, err
	}
	x := &rowsTransaction{transaction: begun, intent: intent}
	if err = x.draftIntent(ctx); err == nil {
		err = x.prepare()
	}
	if err != nil {
		_ = x.Close() // it holds only leases
		return nil, err
	}
	return x, nil
}

func (x *rowsTransaction) draftIntent(ctx context.Context) (err error) {
	s, intent := stateOf(x.snapshot), x.intent
	if s.metadata.Properties.isTrue(appendOnlyProperty) && !x.onlyAdds() {
		return fmt.Errorf("%w: the table is append-only (%s), which forbids any %s", lake.ErrUnsupported, appendOnlyProperty, intent.Operation)
	}
	if x.draft, err = newDraft(s.protocol, s.metadata); err != nil {
		return err
	}
	if intent.Restored != nil {
		return x.draftRestore(ctx)
	}
	if intent.Schema != nil {
		if err := x.draft.addColumns(intent.Schema); err != nil {
			return err
		}
	}
	if intent.Key != nil {
		if s.protocol.supports("clustering") {
			return fmt.Errorf("%w: partitioning a Delta table with the feature \"clustering\"", lake.ErrUnsupported)
		}
		if err := x.draft.setKey(*intent.Key); err != nil {
			return err
		}
	}
	return x.draft.setProperties(intent.Properties)
}

func (x *rowsTransaction) onlyAdds() bool {
	return x.intent.Operation == lake.OpAppend || x.intent.Operation == lake.OpConvert
}

// feedColumns are those that readers of the change feed add.
var feedColumns = []string{writing.ChangeType.Name, "_commit_version", "_commit_timestamp"}

// prepare works out the Target, and refuses what the draft would make lakefs do wrongly.
func (x *rowsTransaction) prepare() (err error) {
	p, m := x.draft.protocol, x.draft.current()
	if x.layout, err = newLayout(x.table.store, p, m); err != nil {
		return err
	}
	l := x.layout
	if err := (&state{protocol: p, metadata: m, layout: l}).permits(changing); err != nil {
		return err
	}
	for _, name := range feedColumns {
		if l.changeFeed && fieldIndex(l.schema, name) >= 0 {
			return fmt.Errorf("%w: a column named %q in a table with %s", lake.ErrUnsupported, name, changeFeedProperty)
		}
	}
	x.target = writing.Target{
		Snapshot: x.snapshot, Stored: l.stored(), Variants: pqwrite.BareVariants, Properties: maps.Clone(m.Properties),
		Vectors: p.supports("deletionVectors") && m.Properties.isTrue(vectorsProperty), Feed: l.changeFeed,
	}
	if x.target.Codec, err = m.Properties.codec(); err != nil {
		return err
	}
	if m.Properties.get(targetSizeProperty) != "" {
		if x.target.FileSize, err = m.Properties.targetSize(); err != nil {
			return err
		}
	}
	if x.target.Lineage, err = l.lineage(); err != nil {
		return err
	}
	for _, column := range l.partitions {
		x.target.Layout.Partition = append(x.target.Layout.Partition, arrange.Term{Path: []int{fieldIndex(l.schema, column.Name)}})
	}
	if x.duties, err = newDuties(l, x.draft, x.intent.Operation); err != nil {
		return err
	}
	if x.target.Schema = x.duties.schema; len(x.duties.steps) > 0 {
		x.target.Complete = x.duties.complete
	}
	return nil
}

func (l *layout) storesPartitionColumns() bool {
	return slices.Contains(l.protocol.WriterFeatures, "materializePartitionColumns")
}

// stored returns the columns that a new data file holds.
func (l *layout) stored() *lake.Type {
	if l.storesPartitionColumns() {
		return pqwrite.WithoutVoids(l.schema)
	}
	return pqwrite.WithoutVoids(structOf(l.dataColumns()...))
}

func (x *rowsTransaction) Target() *writing.Target { return &x.target }

func (x *rowsTransaction) Close() error {
	if x.restoring != nil {
		_ = x.restoring.Close() // it is only a lock
		x.restoring = nil
	}
	return x.transaction.Close()
}

// isOwnProperty tells lakefs's properties from Delta's and the user's.
func isOwnProperty(name string) bool { return strings.HasPrefix(name, "lakefs.") }
