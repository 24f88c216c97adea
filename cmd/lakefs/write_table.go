package main

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
	"github.com/lakefs/lakefs/lake/write"
)

// newTableFlags describe a table that has a schema, for the command that makes it.
type newTableFlags struct{ types, properties []string }

func defineNewTable(flags *pflag.FlagSet) *newTableFlags {
	var f newTableFlags
	flags.StringArrayVar(&f.types, "types", nil, "give new Delta or Iceberg columns these `TYPES`, as in id:long,price:decimal(9,2); repeatable")
	flags.StringArrayVar(&f.properties, "property", nil, "set the property `NAME=VALUE` of a new Delta or Iceberg table; repeatable")
	return &f
}

func (f *newTableFlags) parse() (types string, properties map[string]string, err error) {
	for _, property := range f.properties {
		name, value, found := strings.Cut(property, "=")
		if !found || name == "" {
			return "", nil, usagef("--property takes NAME=VALUE, not %q", property)
		}
		if properties == nil {
			properties = map[string]string{}
		}
		properties[name] = value
	}
	return strings.Join(f.types, ","), properties, nil
}

func tableFormatFlag(flags *pflag.FlagSet, name, usage string, format *lake.Format) {
	flags.StringVar((*string)(format), name, "", usage)
	offer(flags, name, string(lake.Native), string(lake.Delta), string(lake.Iceberg))
}

// targetSizeFlag is 0 unless it is given, so that a table's own setting counts.
func targetSizeFlag(flags *pflag.FlagSet) *int64 {
	return sizeFlag(flags, "target-size", 0, "start a new file at this size (default: the table's setting, or 128MiB)")
}

// destination opens TABLE, which need not exist yet.
func (t *tableFlags) destination(ctx context.Context, location string) (*write.Destination, error) {
	destination, err := write.Open(ctx, location, t.storeOptions())
	if err == nil && t.noCatalog {
		iceberg.AssumeNoCatalog(destination.Table)
	}
	return destination, err
}

// isURL tells a store's URL from a local name.
func isURL(name string) bool {
	scheme, _, _ := storage.SplitLocation(name)
	return storage.OpenerFor(scheme) != nil
}

// storedInput returns the input at a store's URL.
func storedInput(ctx context.Context, url string, options storage.Options) (write.Input, error) {
	if err := secret.CheckURL(url); err != nil {
		return write.Input{}, err
	}
	cut := strings.LastIndexByte(url, '/')
	if cut == len(url)-1 || cut < strings.Index(url, "://")+len("://") {
		return write.Input{}, usagef("%s is a bucket or a folder; name the files in it", url)
	}
	store, err := tables.OpenStore(ctx, url[:cut], options)
	if err != nil {
		return write.Input{}, err
	}
	return write.FromStore(ctx, store, url[cut+1:])
}

// liesIn reports whether a folder or a URL is below another.
func liesIn(location, outer string) bool {
	return strings.HasPrefix(location, outer+"/") || !strings.Contains(location, "://") && isInside(location, outer)
}
