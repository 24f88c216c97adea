package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/lakefs/lakefs/internal/format/icemeta"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// These describe a new table, as in Spark, and are not kept among its properties.
const (
	formatVersionProperty = "format-version"
	locationProperty      = "location"
)

func init() { writing.Formats[lake.Iceberg] = format{} }

type format struct{}

func (format) Expresses(part lake.KeyPart, source *lake.Type) bool {
	nearest, ok := parseTypeName(nearestName(source, maxFormatVersion))
	return ok && takes(part.Transform, &nearest)
}

// Streaming has old metadata files deleted, since together they grow with the square of the commits.
func (format) Streaming(period time.Duration) map[string]string {
	properties := map[string]string{pruneProperty: "true"}
	if period > 0 {
		properties[snapshotAgeProperty] = strconv.FormatInt(period.Milliseconds(), 10)
	}
	return properties
}

func (format) Create(ctx context.Context, place writing.Place, definition writing.Definition) (writing.Transaction, error) {
	planned, err := planTable(definition)
	if err != nil {
		return nil, err
	}
	var unborn *newTable
	if place.Store != nil {
		unborn, err = newTableAtPath(place.Store, planned)
	} else {
		unborn, err = newTableInCatalog(ctx, place, planned)
	}
	if err != nil {
		return nil, err
	}
	t := &table{store: unborn.meta.store, deletes: newCache(deleteCacheSize), catalog: unborn}
	x, err := t.beginAt(ctx, unborn.meta, writing.Intent{Operation: definition.Operation})
	if err != nil {
		return nil, err
	}
	return x, nil
}

// planTable returns the metadata of an empty table, which has no store, and no
// location unless the definition gives one.
func planTable(definition writing.Definition) (*metadata, error) {
	properties := map[string]string{codecProperty: "zstd"}
	maps.Copy(properties, definition.Properties)
	w := schemaWriter{formatVersion: 2}
	switch asked := properties[formatVersionProperty]; {
	case slices.Contains([]string{"1", "2", "3"}, asked):
		w.formatVersion, _ = strconv.Atoi(asked)
	case asked != "":
		return nil, fmt.Errorf("%w: %s is %.40q; it can be 1, 2 or 3", lake.ErrInvalid, formatVersionProperty, asked)
	case needsVersion3(definition.Schema):
		w.formatVersion = 3
	}
	schema := object{"type": "struct", "schema-id": 0, "fields": w.fields(definition.Schema.Fields, "")}
	if w.err != nil {
		return nil, w.err
	}
	location := properties[locationProperty]
	maps.DeleteFunc(properties, func(key, value string) bool {
		return value == "" || key == formatVersionProperty || key == locationProperty
	})
	parts := tableParts{uuid.NewString(), location, w.formatVersion, schema, w.lastID, specJSON{}, sortOrderJSON{}, properties}
	m, err := parts.metadata(nil)
	if err != nil {
		return nil, err
	}
	v, err := newView(m, nil)
	if err != nil {
		return nil, err
	}
	if parts.spec.Fields, err = v.specFields(definition.Key); err != nil {
		return nil, err
	}
	parts.spec.Fields = parts.spec.numbered()
	if m, err = parts.metadata(nil); err == nil {
		_, err = newFileFormat(m) // before a catalog hears of the table
	}
	return m, err
}

// tableParts is all that a table has before its first snapshot.
type tableParts struct {
	uuid, location string
	formatVersion  int
	schema         any
	lastColumnID   int
	spec           specJSON
	order          sortOrderJSON
	properties     map[string]string
}

// parts is for a new table, which has one of each.
func (m *metadata) parts() tableParts {
	parts := tableParts{
		m.UUID, m.Location, m.FormatVersion, jsontext.Value(m.schemaText(m.CurrentSchemaID)), m.LastColumnID, m.Specs[0], sortOrderJSON{}, m.properties(),
	}
	if len(m.SortOrders) > 0 {
		parts.order = m.SortOrders[0]
	}
	return parts
}

// creation returns the commit that makes the table, and then some updates to it.
func (p tableParts) creation(then ...icemeta.Update) icemeta.Commit {
	return icemeta.Commit{Requirements: []icemeta.Requirement{icemeta.AssertCreate()}, Updates: append([]icemeta.Update{
		icemeta.AssignUUID(p.uuid), icemeta.SetFormatVersion(p.formatVersion),
		icemeta.AddSchema(p.schema, p.lastColumnID), icemeta.SetSchema(icemeta.LastAdded),
		icemeta.AddSpec(p.spec), icemeta.SetSpec(icemeta.LastAdded),
		icemeta.AddSortOrder(p.order), icemeta.SetSortOrder(icemeta.LastAdded),
		icemeta.SetLocation(p.location), icemeta.SetProperties(p.properties),
	}, then...)}
}

func (p tableParts) metadata(store storage.Store, then ...icemeta.Update) (*metadata, error) {
	content, err := icemeta.Apply(nil, "", p.creation(then...), time.Now())
	if err != nil {
		return nil, err
	}
	return parseMetadata(store, metadataFile{Info: storage.Info{Name: "the new table's metadata"}}, content)
}

// newTable stands in for the catalog of a table that its first commit makes.
type newTable struct {
	meta *metadata
	// create has the errors of table.commit, but ignores the requirements.
	create func(ctx context.Context, first commit) (*metadata, error)
}

func (n *newTable) load(context.Context) (*metadata, error) { return n.meta, nil }
func (n *newTable) permit(context.Context, *metadata) error { return nil }

func (n *newTable) commit(ctx context.Context, _ *metadata, first commit) (*metadata, error) {
	made, err := n.create(ctx, first)
	if errors.Is(err, lake.ErrStale) {
		return nil, errMadeMeanwhile
	}
	return made, err
}

var errMadeMeanwhile = settle.Conflict("another writer has made the table meanwhile")

func newTableAtPath(store storage.Store, planned *metadata) (*newTable, error) {
	if planned.Location != "" {
		return nil, fmt.Errorf("%w: the property %s is only for a table in a catalog", lake.ErrInvalid, locationProperty)
	}
	parts := planned.parts()
	parts.location, parts.properties[noCatalogProperty] = store.Location(), cmp.Or(parts.properties[noCatalogProperty], "true")
	meta, err := parts.metadata(store)
	return &newTable{meta, func(ctx context.Context, first commit) (*metadata, error) {
		// The name of the first version is free in a catalog's table, and in an old one.
		if _, err := (&finder{store: store}).find(ctx); !errors.Is(err, lake.ErrNotTable) {
			return nil, cmp.Or(err, lake.ErrStale)
		}
		made, err := parts.metadata(store, first.Updates...)
		if err != nil {
			return nil, err
		}
		if err := made.publish(ctx, 1, first.version); err != nil {
			return nil, err
		}
		_ = store.Replace(context.WithoutCancel(ctx), hintFile, []byte("1")) // without it, readers list the folder
		return made, nil
	}}, err
}
