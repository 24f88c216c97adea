package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/format/icemeta"
	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// restCreation makes a table through a REST catalog.
type restCreation struct {
	table   *icerest.Table
	request icerest.Creation
	// staged is the table as its first files are written.
	staged *restCatalog
}

// newTableInCatalog has the catalog stage the table, so that one commit makes it
// with its rows. A catalog that cannot is asked for an empty table, as late as
// possible. That is never dropped again: another writer may have committed to it.
func newTableInCatalog(ctx context.Context, place writing.Place, planned *metadata) (*newTable, error) {
	table, err := connectTo(ctx, place.URL)
	if err != nil {
		return nil, err
	}
	parts := planned.parts()
	c := &restCreation{table: table, request: icerest.Creation{Location: parts.location, Schema: parts.schema, Spec: parts.spec, Properties: planned.properties()}}
	c.request.Properties[formatVersionProperty] = strconv.Itoa(parts.formatVersion)
	create := c.commitStaged
	loaded, err := table.Stage(ctx, c.request)
	if errors.Is(err, icerest.ErrNoStaging) {
		loaded, create, err = c.withoutStaging(ctx, parts)
	}
	if errors.Is(err, icerest.ErrExists) {
		return nil, errMadeMeanwhile
	} else if err != nil {
		return nil, err
	}
	if c.staged, err = newRESTCatalog(ctx, table, loaded, place.Options); err != nil {
		return nil, err
	}
	switch got := c.staged.current; {
	case got.currentSnapshot() != nil:
		return nil, errMadeMeanwhile
	case got.FormatVersion < planned.FormatVersion:
		return nil, fmt.Errorf("%w: format version %d for %s, which offers version %d", lake.ErrUnsupported, planned.FormatVersion, table, got.FormatVersion)
	}
	return &newTable{c.staged.current, create}, c.staged.refusal
}

func connectTo(ctx context.Context, location string) (*icerest.Table, error) {
	name, path, err := icerest.SplitURL(location)
	if err != nil {
		return nil, err
	}
	if len(path) < 2 {
		return nil, fmt.Errorf("%w: a table in a catalog is named as %sCATALOG/NAMESPACE/TABLE", lake.ErrInvalid, icerest.URLScheme)
	}
	catalog, err := OpenCatalog(ctx, name)
	if err != nil {
		return nil, err
	}
	return catalog.client.Table(path[:len(path)-1], path[len(path)-1]), nil
}

func (c *restCreation) withoutStaging(ctx context.Context, parts tableParts) (
	loaded *icerest.Loaded, create func(context.Context, commit) (*metadata, error), err error,
) {
	if c.request.Location == "" {
		if c.request.Location, err = c.table.DefaultLocation(ctx); err != nil {
			return nil, nil, err
		}
	}
	if parts.location = c.request.Location; parts.location == "" {
		// Only the table's creation tells where its files go.
		loaded, err = c.table.Create(ctx, c.request)
		return loaded, func(ctx context.Context, first commit) (*metadata, error) {
			return c.staged.commit(ctx, c.staged.current, first)
		}, err
	}
	expected, err := parts.metadata(nil)
	if err != nil {
		return nil, nil, err
	}
	return &icerest.Loaded{Metadata: expected.content}, c.createThenCommit, nil
}

func (c *restCreation) createThenCommit(ctx context.Context, first commit) (*metadata, error) {
	loaded, err := c.table.Create(ctx, c.request)
	if errors.Is(err, icerest.ErrExists) {
		return nil, lake.ErrStale
	} else if err != nil {
		return nil, err
	}
	expected := c.staged.current
	made, err := parseLoaded(expected.store, loaded)
	if err != nil {
		return nil, err
	}
	if !made.takesFilesOf(expected) {
		return nil, settle.Conflict("%s has been made, empty, but not as it was asked for", c.table)
	}
	first.Requirements = []icemeta.Requirement{icemeta.AssertUUID(made.UUID), icemeta.AssertRef(icemeta.Main, nil)}
	first.beaten = func(m *metadata) bool { return m.hasChildOf(nil) }
	return (&restCatalog{table: c.table, opened: made, loaded: loaded, current: made}).commit(ctx, made, first)
}

// takesFilesOf reports whether two new tables are alike in all that their files record.
func (m *metadata) takesFilesOf(other *metadata) bool {
	ours, err := shapeOf(m)
	theirs, otherErr := shapeOf(other)
	ours.location, theirs.location = strings.TrimRight(ours.location, "/"), strings.TrimRight(theirs.location, "/")
	return err == nil && otherErr == nil && ours == theirs && m.CurrentSchemaID == other.CurrentSchemaID &&
		slices.EqualFunc(m.Specs[0].numbered(), other.Specs[0].numbered(), func(a, b specFieldJSON) bool { return a.derivesAs(b) && a.FieldID == b.FieldID })
}

func (c *restCreation) commitStaged(ctx context.Context, first commit) (*metadata, error) {
	ctx, staged := context.WithoutCancel(ctx), c.staged.current
	now := anyTable{c.table, staged.store}
	loaded, failure := c.table.Commit(ctx, staged.parts().creation(first.Updates...))
	switch {
	case failure == nil:
		if made, err := parseLoaded(staged.store, loaded); err == nil {
			return made, nil
		}
		return first.settled(ctx, now, errors.New("the catalog's answer cannot be read"))
	case failure.Unsure:
		return first.settled(ctx, now, failure)
	case failure.Status != http.StatusConflict:
		return nil, failure
	}
	// A proxy that sends a request again makes a commit conflict with itself.
	if _, err := now.load(ctx); errors.Is(err, lake.ErrNotTable) {
		return nil, failure
	}
	return first.settled(ctx, now, failure)
}

// anyTable loads whichever table has a name.
type anyTable struct {
	table *icerest.Table
	store storage.Store
}

func (a anyTable) load(ctx context.Context) (*metadata, error) {
	loaded, err := a.table.Load(ctx, nil)
	if err != nil {
		return nil, err
	}
	return parseLoaded(a.store, loaded)
}
