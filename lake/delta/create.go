package delta

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/lake"
)

// format makes Delta tables.
type format struct{}

func init() { writing.Formats[lake.Delta] = format{} }

func (format) Streaming(period time.Duration) map[string]string {
	if period == 0 {
		return map[string]string{}
	}
	return map[string]string{retentionProperty: spellInterval(period), logRetentionProperty: spellInterval(period)}
}

func (format) Create(_ context.Context, place writing.Place, definition writing.Definition) (writing.Transaction, error) {
	if place.Store == nil {
		return nil, fmt.Errorf("%w: a Delta table in an Iceberg catalog", lake.ErrUnsupported)
	}
	if len(definition.Schema.Fields) == 0 {
		return nil, fmt.Errorf("%w: a Delta table needs at least one column", lake.ErrInvalid)
	}
	d := &draft{
		protocol: &protocol{ReaderVersion: 1, WriterVersion: 2}, root: &typeNode{nestedNode: nestedNode{Kind: "struct"}}, isNew: true,
		metadata: metadata{ID: uuid.NewString(), Properties: properties{}, Created: new(time.Now().UnixMilli())},
	}
	d.metadata.Format.Provider = "parquet"
	if err := d.setProperties(definition.Properties); err != nil {
		return nil, err
	}
	if err := d.addColumns(definition.Schema); err != nil {
		return nil, err
	}
	if err := d.setKey(definition.Key); err != nil {
		return nil, err
	}
	if err := d.enableFeatures(); err != nil {
		return nil, err
	}
	x := &rowsTransaction{intent: writing.Intent{Operation: definition.Operation}, draft: d, transaction: &transaction{
		table: &table{store: place.Store}, id: newTransactionIDAt(0), lease: lease.None,
		durable: map[string]bool{}, uncommitted: map[string]bool{},
	}}
	if err := x.prepare(); err != nil {
		return nil, err
	}
	return x, nil
}

// switches has the feature that each property needs when it is true.
var switches = map[string]string{
	appendOnlyProperty: "appendOnly", changeFeedProperty: "changeDataFeed", vectorsProperty: "deletionVectors",
	rowTrackingEnabled: "rowTracking", "delta.enableInCommitTimestamps": "inCommitTimestamp", "delta.enableTypeWidening": "typeWidening",
	"delta.enableVariantShredding": "variantShredding",
	"delta.enableIcebergCompatV1":  "icebergCompatV1", "delta.enableIcebergCompatV2": "icebergCompatV2", "delta.enableIcebergCompatV3": "icebergCompatV3",
}

// enableFeatures gives a new table the protocol that its properties ask for.
func (d *draft) enableFeatures() error {
	all := d.metadata.Properties
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		if value := strings.ToLower(all.get(name)); value == "true" {
			d.protocol = d.protocol.with(switches[name])
		} else if value != "" && value != "false" {
			return all.invalid(name, "true")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch feature, named := strings.CutPrefix(name, "delta.feature."); {
		case named && feature != "clustering" && !strings.HasSuffix(feature, "-preview"):
			d.protocol = d.protocol.with(feature)
			delete(all, name)
		case named, strings.EqualFold(name, "delta.minReaderVersion"), strings.EqualFold(name, "delta.minWriterVersion"):
			return fmt.Errorf("%w: the property %s; a new Delta table gets the lowest protocol that it needs", lake.ErrUnsupported, name)
		case strings.HasPrefix(name, constraintPrefix):
			d.protocol = d.protocol.with("checkConstraints")
		}
	}
	if all.get("delta.checkpointPolicy") == "v2" {
		d.protocol = d.protocol.with("v2Checkpoint")
	}
	if d.protocol.supports("rowTracking") {
		d.protocol = d.protocol.with("domainMetadata")
		all[lineageProperties[0]], all[lineageProperties[1]] = "_row-id-col-"+uuid.NewString(), "_row-commit-version-col-"+uuid.NewString()
	}
	return all.checkSettings()
}

// checkSettings refuses values for which Spark would refuse the whole table.
func (p properties) checkSettings() error {
	if !slices.Contains([]string{"", "none", "name", "id"}, p.get(mappingProperty)) {
		return p.invalid(mappingProperty, "name")
	}
	if p.get(intervalProperty) != "" && p.number(intervalProperty, 0) <= 0 {
		return p.invalid(intervalProperty, "10")
	}
	_, files := p.retention()
	_, log := p.logRetention()
	return cmp.Or(files, log)
}
