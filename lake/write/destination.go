package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lakefs/lakefs/internal/format/icerest"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

// Destination is a table to write to, or the place where a write will make one.
// It is for one goroutine.
type Destination struct {
	// Table is nil if there was none when the destination was last used.
	Table lake.Table
	place writing.Place
}

// Open finds the table at a location that tables.Open takes, if there is one yet.
func Open(ctx context.Context, location string, options storage.Options) (d *Destination, err error) {
	d = &Destination{place: writing.Place{URL: location, Options: options}}
	if _, metadataFile := iceberg.SplitMetadataLocation(location); metadataFile != "" && !icerest.IsURL(location) {
		d.Table, err = tables.Open(ctx, location, options)
		return d, err
	}
	if !icerest.IsURL(location) {
		if d.place.Store, err = tables.OpenStore(ctx, location, options); err != nil {
			return nil, err
		}
		d.place.URL = ""
	}
	return d, d.find(ctx)
}

// Location is the folder or the URL that holds the table's files, if that is known.
func (d *Destination) Location() string {
	switch {
	case d.Table != nil:
		return d.Table.Store().Location()
	case d.place.Store != nil:
		return d.place.Store.Location()
	}
	return d.place.URL
}

// find looks for the table, unless it is known.
func (d *Destination) find(ctx context.Context) error {
	var table lake.Table
	var err error
	switch {
	case d.Table != nil:
		return nil
	case d.place.Store == nil:
		table, err = tables.Open(ctx, d.place.URL, d.place.Options)
	default:
		table, err = detect(ctx, d.place.Store)
	}
	if err == nil {
		d.Table = table
	} else if errors.Is(err, lake.ErrNotTable) {
		return nil
	}
	return err
}

// detect spares a new table in an object store the requests that look for each format in turn.
func detect(ctx context.Context, store storage.Store) (lake.Table, error) {
	if prefix, ok := store.(interface {
		IsEmpty(context.Context) (bool, error)
	}); ok {
		if empty, err := prefix.IsEmpty(ctx); empty || err != nil {
			return nil, cmp.Or(err, lake.ErrNotTable)
		}
	}
	return tables.Detect(ctx, store)
}

// format returns the table's format, or that of the table to be made.
func (d *Destination) format(wanted lake.Format) (lake.Format, error) {
	switch {
	case wanted != "" && wanted != lake.Native && wanted != lake.Delta && wanted != lake.Iceberg:
		return "", fmt.Errorf("%w table format %q; lakefs writes lakefs, delta and iceberg", lake.ErrInvalid, wanted)
	case d.Table != nil && wanted != "" && wanted != d.Table.Format():
		return "", fmt.Errorf("%w: %s is a table of the format %s, not %s", lake.ErrInvalid, d.Location(), d.Table.Format(), wanted)
	case d.Table != nil:
		return d.Table.Format(), nil
	case d.place.Store != nil:
		return cmp.Or(wanted, lake.Native), nil
	case wanted != "" && wanted != lake.Iceberg:
		return "", fmt.Errorf("%w: an Iceberg catalog holds no table of the format %s", lake.ErrInvalid, wanted)
	}
	return lake.Iceberg, nil
}

// leftover matches the files of lakefs's transactions. Iceberg's manifests and lists
// have the transaction in a UUID of version 8.
var leftover = lazy.Regexp(`lakefs--?\d+-(\d{13}-[0-9a-f]{8}|[0-9a-f]{14})\b[^/]*$|^metadata/[^/]*[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[^/]*\.avro$`)

// checkEmpty refuses a folder that holds more than what a killed write has left,
// whose names say so. Vacuum would take the other files for the table's garbage.
func (d *Destination) checkEmpty(ctx context.Context) error {
	if d.place.Store == nil {
		return nil
	}
	for info, err := range d.place.Store.List(ctx, "", storage.Descendants) {
		if err != nil {
			return err
		}
		if !info.IsFolder && !storage.IsTemporary(info.Name) && !leftover().MatchString(info.Name) {
			return fmt.Errorf("%w: %s is neither empty nor a table: it holds %q", lake.ErrNotTable, d.Location(), info.Name)
		}
	}
	return nil
}

// changeable refuses the formats whose rows lakefs does not change.
func changeable(table lake.Table) (lake.Writable, error) {
	if _, typed := table.(writing.Table); !typed && table.Format() != lake.Native {
		location := table.Store().Location()
		return nil, remedy.ConvertTable.For(fmt.Errorf("%w: changing the rows of %s tables; %s is one, and lakefs only reads it",
			lake.ErrUnsupported, table.Format(), location), remedy.Word(location))
	}
	return lake.AsWritable(table)
}
