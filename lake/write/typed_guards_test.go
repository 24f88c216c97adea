package write_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/testkit/faultstore"
	"github.com/lakefs/lakefs/internal/testkit/icebergtest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
	"github.com/lakefs/lakefs/lake/write"
)

func inputOf(rows ...string) []write.Input {
	return []write.Input{write.FromReader("rows", strings.NewReader(strings.Join(rows, "\n")))}
}

// newestOf returns the table in a store, its newest version, and the rows of that, sorted.
func newestOf(t *testing.T, store storage.Store) (lake.Table, *lake.Snapshot, []string) {
	t.Helper()
	table, err := tables.Detect(t.Context(), store)
	tabletest.Check(t, err)
	latest, err := table.Latest(t.Context(), nil)
	tabletest.Check(t, err)
	var rows strings.Builder
	for file := range latest.Files.All() {
		tabletest.Check(t, file.Content.WriteJSON(t.Context(), &rows))
	}
	return table, latest, slices.Sorted(slices.Values(strings.Fields(rows.String())))
}

func TestAFilterOnALevelThatOlderFilesLackChangesNothing(t *testing.T) {
	fixture := icebergtest.New(t, 2, icebergtest.Column{ID: 1, Name: "id", Type: "long"}, icebergtest.Column{ID: 2, Name: "on", Type: "date"})
	fixture.SetProperty("lakefs.no-catalog", "true")
	fixture.Commit(fixture.Data(`{"id":1,"on":"2026-01-01"}`))
	fixture.SetSpec(icebergtest.PartitionField{Name: "day", Transform: "day", Source: 2, Avro: `"int"`})
	fixture.Publish()
	ctx, store := t.Context(), fixture.Store()
	table, latest, before := newestOf(t, store)

	for _, text := range []string{"day = 2026-01-01", "day is null"} {
		where, err := lake.ParseFilter(text)
		tabletest.Check(t, err)
		_, deleting := write.Delete(ctx, table, where, write.DeleteOptions{})
		_, overwriting := write.Write(ctx, store, nil, write.Options{Overwrite: true, Where: where})
		copied, err := write.Open(ctx, t.TempDir(), storage.Options{})
		tabletest.Check(t, err)
		_, converting := copied.Convert(ctx, latest, write.ConvertOptions{TableFormat: lake.Delta, Where: where})
		for i, err := range []error{deleting, overwriting, converting} {
			if !errors.Is(err, lake.ErrInvalid) || !strings.Contains(err.Error(), "earlier partition key") {
				t.Errorf("%s, change %d: got %v, want a refusal", text, i, err)
			}
		}
		if doubts := where.Doubts(latest); len(doubts) != 1 {
			t.Errorf("%s: readers are told %v, want one warning", text, doubts)
		}
	}
	if _, _, after := newestOf(t, store); !slices.Equal(after, before) {
		t.Errorf("the rows are %q, want %q", after, before)
	}
}

func TestANewKeyLeavesAColumnOfItsNameAsItIs(t *testing.T) {
	for _, format := range []lake.Format{lake.Delta, lake.Iceberg} {
		ctx, store := t.Context(), faultstore.Healthy(t, t.TempDir())
		rows := []string{`{"sold":"2026-01-01","year":1999}`, `{"sold":"2026-01-02","year":null}`}
		_, err := write.Write(ctx, store, inputOf(rows...), write.Options{TableFormat: format, Types: "sold:date"})
		tabletest.Check(t, err)
		table, latest, _ := newestOf(t, store)
		plan, err := compact.NewRepartitioning(table, latest, lake.Key{{Name: "year", Field: "sold", Transform: lake.ByYear}}, compact.Options{})
		tabletest.Check(t, err)
		_, err = plan.Execute(ctx)
		tabletest.Check(t, err)
		if _, _, got := newestOf(t, store); !slices.Equal(got, rows) {
			t.Errorf("%s: the rows are %q, want %q", format, got, rows)
		}
	}
}

// Vacuum would take the file for the table's garbage.
func TestNoTableIsMadeAroundAFileThatIsNamedAfterLakefs(t *testing.T) {
	for _, format := range []lake.Format{lake.Delta, lake.Iceberg} {
		folder := t.TempDir()
		tabletest.Check(t, os.WriteFile(filepath.Join(folder, "lakefs-export.parquet"), []byte("mine"), 0o644))
		_, err := write.Write(t.Context(), faultstore.Healthy(t, folder), inputOf(`{"id":1}`), write.Options{TableFormat: format})
		if !errors.Is(err, lake.ErrNotTable) {
			t.Errorf("%s: got %v, want a refusal", format, err)
		}
	}
}

func TestABooleanColumnComparesWithTrueInAnyCase(t *testing.T) {
	ctx, store := t.Context(), faultstore.Healthy(t, t.TempDir())
	_, err := write.Write(ctx, store, inputOf(`{"keep":true}`, `{"keep":false}`), write.Options{TableFormat: lake.Delta})
	tabletest.Check(t, err)
	table, _, _ := newestOf(t, store)
	where, err := lake.ParseFilter("keep != TRUE")
	tabletest.Check(t, err)
	_, err = write.Delete(ctx, table, where, write.DeleteOptions{})
	tabletest.Check(t, err)
	if _, _, got := newestOf(t, store); !slices.Equal(got, []string{`{"keep":true}`}) {
		t.Errorf("the rows are %q, want the one to keep", got)
	}
}

func TestAMapWithAKeyTwiceMakesABadRow(t *testing.T) {
	store, rejects := faultstore.Healthy(t, t.TempDir()), new(strings.Builder)
	good, bad := []string{`{"l":[{"a":1},{"a":2}]}`, `{"l":[{"a":3,"b":4}]}`}, `{"l":[{"c":1},{"a":1,"b":2,"a":3}]}`
	_, err := write.Write(t.Context(), store, inputOf(good[0], bad, good[1]),
		write.Options{TableFormat: lake.Delta, Types: "l:array<map<string,long>>", Rejects: rejects})
	tabletest.Check(t, err)
	if _, _, got := newestOf(t, store); !slices.Equal(got, good) || !strings.Contains(rejects.String(), bad) {
		t.Errorf("the rows are %q, and %q is set aside", got, rejects)
	}
}

func TestAConversionDoesNotAddToATableThatAnotherMadeMeanwhile(t *testing.T) {
	ctx, from := t.Context(), faultstore.Healthy(t, t.TempDir())
	_, err := write.Write(ctx, from, inputOf(`{"id":1}`), write.Options{TableFormat: lake.Delta})
	tabletest.Check(t, err)
	_, latest, want := newestOf(t, from)
	for _, format := range []lake.Format{lake.Native, lake.Delta, lake.Iceberg} {
		folder := t.TempDir()
		convert := func(progress lake.Progress) error {
			to, err := write.Open(ctx, folder, storage.Options{})
			if err == nil {
				_, err = to.Convert(ctx, latest, write.ConvertOptions{TableFormat: format, Progress: progress})
			}
			return err
		}
		var first error
		if second := convert(func(int64, int64) { first = convert(nil) }); first != nil || !errors.Is(second, lake.ErrConflict) {
			t.Errorf("%s: got %v and %v, want a success and a conflict", format, first, second)
		}
		if _, _, got := newestOf(t, faultstore.Healthy(t, folder)); !slices.Equal(got, want) {
			t.Errorf("%s: the rows are %q, want %q", format, got, want)
		}
	}
}

func TestAnHourThatIcebergSpellsOtherwiseIsWarnedOf(t *testing.T) {
	store, key := faultstore.Healthy(t, t.TempDir()), lake.Key{{Name: "h", Field: "ts", Transform: lake.ByHour}}
	_, err := write.Write(t.Context(), store, inputOf(`{"ts":"2026-01-01T23:00:00Z"}`), write.Options{TableFormat: lake.Iceberg, Types: "ts:timestamp", Key: key})
	tabletest.Check(t, err)
	_, latest, _ := newestOf(t, store)
	for text, want := range map[string]int{"h < 2026-01-01T05": 1, "h < 2026-01-01-05": 0, "h < 2026-01-02": 0} {
		where, err := lake.ParseFilter(text)
		tabletest.Check(t, err)
		if doubts := where.Doubts(latest); len(doubts) != want {
			t.Errorf("%s: got %v, want %d warnings", text, doubts, want)
		}
	}
}

func TestAFilterWithAValueThatItsColumnCannotHoldChangesNothing(t *testing.T) {
	const row = `{"id":1,"price":1.5,"ratio":0.5,"paid":true,"day":"2026-01-31","ts":"2026-01-31T23:00:00Z","name":"7",` +
		`"user":{"age":3},"blob":"AP8=","at":"09:30:00","uuid":"f79c3e09-677c-4bbd-a479-3f349cb785e7"}`
	type filters struct{ refused, taken []string }
	columns := filters{
		refused: []string{
			"id != '1'", "NOT id = '1'", "id NOT IN (1, '2')", "id != one", "id != 01", "id NOT LIKE '1%'", "id NOT BETWEEN '1' AND 2",
			"id = 1 OR NOT (name = x AND price = '1.5')", "ratio != nan", "paid != yes", "paid != 1", "user != true", "user.age != '3'",
			"day != 31.01.2026", "day != 2026-01", "day > 2025", "NOT day <= 2025", "day != 2026-01-31T05:00:00", "ts > 1700000000", "blob != 'x'",
		},
		taken: []string{
			"id != 1", "id > 1.5", "price = 1.50", "ratio != 'NaN'", "paid != 'true'", "name != 7", "name > 10", "user IS NULL", "user.age != 3",
			"day != 2026/01/31", "day >= 2026", "NOT day < 2026-02", "day < 2026-01-31T05:00:00", "day != 290000-12-30", "day LIKE '2026%'",
			"ts != '2026-01-31 23:00'", "ts > 2026-01-31", "blob != 'AP8='",
		},
	}
	iceberg := filters{
		refused: []string{"b != '1'", "ten != '0'", "h < 2026-01-31T05", "h != 2026-01-31", "d != 2026/01/31", "at != 9:30", "uuid != F79C3E09-677C-4BBD-A479-3F349CB785E7"},
		taken:   []string{"b != 1", "ten != 0", "h != 2026-01-31-23", "h < 2026-01-31", "d != 2026-01-31", "at < 09:30", "uuid != f79c3e09-677c-4bbd-a479-3f349cb785e7"},
	}
	for format, own := range map[lake.Format]filters{lake.Delta: {}, lake.Iceberg: iceberg} {
		ctx, store := t.Context(), faultstore.Healthy(t, t.TempDir())
		options := write.Options{TableFormat: format, Types: "price:decimal(9,2),day:date,ts:timestamp,blob:binary"}
		if format == lake.Iceberg {
			options.Types += ",at:time,uuid:uuid"
			options.Key = testenv.Must(lake.ParseKey("b=bucket(4,id),ten=truncate(10,user.age),h=hour(ts),d=date(day)"))
		}
		_, err := write.Write(ctx, store, inputOf(row), options)
		tabletest.Check(t, err)
		table, before, _ := newestOf(t, store)
		for _, text := range slices.Concat(columns.refused, own.refused) {
			where := testenv.Must(lake.ParseFilter(text))
			_, deleting := write.Delete(ctx, table, where, write.DeleteOptions{})
			_, overwriting := write.Write(ctx, store, nil, write.Options{Overwrite: true, Where: where})
			_, converting := testenv.Must(write.Open(ctx, t.TempDir(), storage.Options{})).Convert(ctx, before, write.ConvertOptions{Where: where})
			fields := where.Fields()
			for i, err := range []error{deleting, overwriting, converting} {
				if !errors.Is(err, lake.ErrInvalid) || !strings.Contains(err.Error(), strconv.Quote(fields[len(fields)-1])+" holds") {
					t.Errorf("%s, %s, change %d: got %v, want a refusal that names the column", format, text, i, err)
				}
			}
			if len(where.Doubts(before)) == 0 {
				t.Errorf("%s, %s: readers are not warned", format, text)
			}
		}
		for _, text := range slices.Concat(columns.taken, own.taken) {
			if _, err := write.Delete(ctx, table, testenv.Must(lake.ParseFilter(text)), write.DeleteOptions{DryRun: true}); err != nil {
				t.Errorf("%s, %s: %v", format, text, err)
			}
		}
		if _, after, _ := newestOf(t, store); after.Version != before.Version {
			t.Errorf("%s: version %s was committed", format, after.Version)
		}
	}
}
