package filters

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/corpus"
	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/internal/testkit/filtertest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/scan"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

// TestSkippingInOtherEnginesTables compares queries with tests of every rendered row.
func TestSkippingInOtherEnginesTables(t *testing.T) {
	for _, table := range corpus.Tables(t) {
		if table.Refused() || table.Rows > 5000 {
			continue
		}
		t.Run(table.String(), func(t *testing.T) {
			t.Parallel()
			opened, err := tables.Open(t.Context(), table.Unpack(t), storage.Options{})
			tabletest.Check(t, err)
			snapshot, err := opened.Latest(t.Context(), nil)
			tabletest.Check(t, err)
			var all strings.Builder
			tabletest.Check(t, scan.Select(snapshot, lake.Filter{}).WriteJSON(t.Context(), &all))
			random, rows := rand.New(rand.NewPCG(1, 2)), harness.Lines(all.String())
			fields := filtertest.Sample(t, random, snapshot.Schema, rows)
			for i := 0; i < 9 && len(fields) > 0; i++ {
				checkQuery(t, snapshot, rows, filtertest.Random(random, fields, i%3), fields[i%len(fields)].Name)
			}
		})
	}
}

func checkQuery(t *testing.T, snapshot *lake.Snapshot, rows []string, expression, column string) {
	filter, err := lake.ParseFilter(expression)
	tabletest.Check(t, err)
	typed, name := filter.Typed(snapshot.Schema), fieldname.Unquote(column)
	picker, chosen := jsonrow.NewPicker(append(typed.Fields(), name)), jsonrow.NewPicker([]string{name})
	var got, want []lake.Value
	for _, row := range rows {
		values, err := picker.Pick([]byte(row))
		if tabletest.Check(t, err); typed.Match(values) {
			want = append(want, values[len(values)-1])
		}
	}
	selection := scan.Select(snapshot, filter)
	for row, err := range selection.Rows(t.Context(), column) {
		tabletest.Check(t, err)
		values, err := chosen.Pick(row.JSON)
		tabletest.Check(t, err)
		got = append(got, values[0])
	}
	if count, err := selection.Count(t.Context()); err != nil || count != int64(len(want)) || !slices.Equal(got, want) {
		t.Errorf("%.300s, column %s: counted %d (%v) and got %d rows, want %d", expression, column, count, err, len(got), len(want))
	}
}
