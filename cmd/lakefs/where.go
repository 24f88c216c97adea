package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/inspect/shape"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/scan"
)

type whereValue struct {
	expressions []string
	filter      lake.Filter
}

func (v *whereValue) Type() string   { return "FILTER" }
func (v *whereValue) String() string { return v.filter.String() }

func (v *whereValue) Set(expression string) (err error) {
	v.expressions = append(v.expressions, expression)
	v.filter, err = lake.ParseFilter(v.expressions...)
	return err
}

const (
	matchingRows  = "only rows that match"
	matchingFiles = "only files that may hold a row that matches"
)

// whereFlag defines --where, which may be repeated. Its help starts with selects.
func whereFlag(flags *pflag.FlagSet, selects string) *lake.Filter {
	var v whereValue
	flags.Var(&v, "where", selects+`, as in "day=2026-01-03 AND amount > 10"; if repeated, all must match`)
	return &v.filter
}

// selectFiles applies --where, and warns of conditions that are probably mistakes.
func selectFiles(snapshot *lake.Snapshot, where lake.Filter) *scan.Selection {
	explainAll(where.Doubts(snapshot))
	return scan.Select(snapshot, where)
}

func warnOfMissing(snapshot *lake.Snapshot, fields []string) {
	for _, field := range fields {
		inKey := slices.ContainsFunc(snapshot.Key, func(part lake.KeyPart) bool { return part.Name == field })
		switch {
		case inKey || !shape.Lacks(snapshot, field):
		case snapshot.Schema != nil:
			_, err := snapshot.Schema.Resolve(fieldname.Quote(field))
			warnf("%s", strings.TrimPrefix(err.Error(), lake.ErrInvalid.Error()+": "))
		default:
			warnf("no row has a value for %q", field)
		}
	}
}
