package iceberg_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/testkit/faultstore"
	"github.com/lakefs/lakefs/internal/testkit/icebergtest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/iceberg"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/write"
)

func inputs(lines []string) []write.Input {
	return []write.Input{write.FromReader("rows.jsonl", strings.NewReader(strings.Join(lines, "\n")))}
}

func tryWrite(t testing.TB, table lake.Table, options write.Options, lines ...string) (write.Result, error) {
	return (&write.Destination{Table: table}).Write(t.Context(), inputs(lines), options)
}

func mustWrite(t testing.TB, table lake.Table, options write.Options, lines ...string) write.Result {
	t.Helper()
	result, err := tryWrite(t, table, options, lines...)
	tabletest.Check(t, err)
	return result
}

func deleteWhere(t testing.TB, table lake.Table, condition string) error {
	where, err := lake.ParseFilter(condition)
	tabletest.Check(t, err)
	_, err = write.Delete(t.Context(), table, where, write.DeleteOptions{})
	return err
}

// create makes a table in a new folder.
func create(t testing.TB, options write.Options, lines ...string) (storage.Store, error) {
	store := faultstore.Healthy(t, t.TempDir())
	options.TableFormat = lake.Iceberg
	_, err := write.Write(t.Context(), store, inputs(lines), options)
	return store, err
}

func mustCreate(t testing.TB, options write.Options, lines ...string) lake.Table {
	t.Helper()
	store, err := create(t, options, lines...)
	tabletest.Check(t, err)
	return openStore(t, store)
}

func key(t testing.TB, text string) lake.Key {
	parsed, err := lake.ParseKey(text)
	tabletest.Check(t, err)
	return parsed
}

func repartition(t testing.TB, table lake.Table, by string) (compact.RepartitionResult, error) {
	plan, err := compact.NewRepartitioning(table, tabletest.Latest(t, table, nil), key(t, by), compact.Options{})
	if err != nil {
		return compact.RepartitionResult{}, err
	}
	return plan.Execute(t.Context())
}

func TestANewTableHasTheLowestVersionThatItsTypesAllow(t *testing.T) {
	for types, want := range map[string]string{"id:byte": `"format-version":2`, "id:long,v:variant": `"format-version":3`} {
		table := mustCreate(t, write.Options{Types: types}, rows(1)...)
		if content, _ := storage.ReadAll(t.Context(), table.Store(), "metadata/v1.metadata.json"); !bytes.Contains(content, []byte(want)) {
			t.Errorf("%s: got %s", types, content)
		}
	}
	store, err := create(t, write.Options{Types: "v:variant", Properties: map[string]string{"format-version": "2"}}, rows(1)...)
	tabletest.WantError(t, err, lake.ErrUnsupported, "variant")
	tabletest.WantEqual(t, "files", namesIn(t, store.Location()))
}

func TestCreationCutAtEveryOperation(t *testing.T) {
	t.Parallel()
	faultstore.Sweep(t, t.TempDir(), func(store storage.Store) error {
		_, err := write.Write(t.Context(), store, inputs(rows(1, 2)), write.Options{TableFormat: lake.Iceberg, Key: key(t, "id"), Jobs: 1})
		return err
	}, func(t *testing.T, outcome faultstore.Outcome) {
		table, err := iceberg.Open(t.Context(), outcome.Store)
		if outcome.Err != nil && errors.Is(err, lake.ErrNotTable) {
			return
		}
		tabletest.Check(t, err)
		tabletest.WantRows(t, tabletest.Latest(t, table, nil), rows(1, 2)...)
	})
}

func TestAnAppendReadsNoManifestUntilTheyPileUp(t *testing.T) {
	table := mustCreate(t, write.Options{Properties: map[string]string{"commit.manifest.min-count-to-merge": "4", "format-version": "3"}}, rows(1)...)
	manifests := func() []string {
		found, _ := filepath.Glob(table.Store().Location() + "/metadata/*-m*.avro")
		return found
	}
	first := manifests()[0]
	tabletest.Check(t, os.Rename(first, first+".away"))
	mustWrite(t, table, write.Options{}, rows(2)...)
	mustWrite(t, table, write.Options{AddColumns: true, Token: lake.Token{App: "feed", Number: 1}}, rows(3)...)
	tabletest.Check(t, os.Rename(first+".away", first))
	mustWrite(t, table, write.Options{}, rows(4)...)
	vacuum(t, table, retainNothing)
	tabletest.WantEqual(t, "manifests", []int{len(manifests())}, 1)
	tabletest.WantRows(t, tabletest.Latest(t, table, nil), rows(1, 2, 3, 4)...)
}

func TestChangesAreSerializedAfterAnotherWritersDeletes(t *testing.T) {
	rivals := map[string]func(f raceTable){
		"equality deletes": func(f raceTable) { f.Commit(f.EqualityDeletes(columns{id}, rows(2)...).In("eu")) },
		"a vector":         func(f raceTable) { f.Commit(f.Vector(f.a, 1).In("eu")) },
	}
	for name, rival := range rivals {
		for _, mode := range []string{"copy-on-write", "merge-on-read"} {
			t.Run(name+" and "+mode, func(t *testing.T) {
				f := raceTable{Table: icebergtest.New(t, 3, id, region)}
				f.SetSpec(byRegion)
				f.SetProperty("write.merge.mode", mode)
				f.a = f.Data(inRegion(`"eu"`, 1, 2, 3, 4)...).In("eu")
				f.Commit(f.a)
				f.Commit(f.EqualityDeletes(columns{id}, rows(4)...).In("eu"))
				table := openToCompact(t, &overtaken{faultstore.Healthy(t, f.Root), func() { rival(f) }})
				mustWrite(t, table, write.Options{Upsert: "id"}, inRegion(`"us"`, 1, 4)...)
				tabletest.WantRows(t, latest(f.Table), slices.Concat(inRegion(`"eu"`, 3), inRegion(`"us"`, 1, 4))...)
			})
		}
	}
}

func TestAWriteLosesToANewSchemaAndToVacuumsFence(t *testing.T) {
	f := newRaceTable(t, 2)
	store := &overtaken{faultstore.Healthy(t, f.Root), func() { f.SetSchema(id, region, column{ID: 3, Name: "theirs", Type: "long"}); f.Publish() }}
	_, err := tryWrite(t, openToCompact(t, store), write.Options{AddColumns: true}, `{"id":9,"ours":"x"}`)
	tabletest.WantError(t, err, lake.ErrConflict, "schema")
	tabletest.WantEqual(t, "our files", slices.DeleteFunc(namesIn(t, f.Root), func(name string) bool { return !isOurs(name) }))

	store.rival = func() { vacuum(t, compactable(f.Table), retainNothing) }
	_, err = tryWrite(t, openToCompact(t, store), write.Options{}, rows(9)...) // the wrapper hides the store's locks
	tabletest.WantError(t, err, lake.ErrConflict, "vacuum")
}

func TestWriteDefaultsAndRequiredColumns(t *testing.T) {
	f := icebergtest.New(t, 3, id)
	f.Commit(f.Data(rows(1)...))
	fields := f.SetSchema(id, region)
	fields[0]["required"], fields[1]["initial-default"], fields[1]["write-default"] = true, "old", "new"
	f.Publish()
	table := compactable(f)
	mustWrite(t, table, write.Options{}, `{"id":2}`, `{"id":3,"region":null}`)
	if _, err := tryWrite(t, table, write.Options{}, `{"region":"eu"}`); err == nil || !strings.Contains(err.Error(), `"id"`) {
		t.Errorf("a row without its required column: got %v", err)
	}
	tabletest.WantRows(t, latest(f), `{"id":1,"region":"old"}`, `{"id":2,"region":"new"}`, `{"id":3,"region":null}`)
}

func TestATokenOutlivesExpiryAndConflictsWithItsApplication(t *testing.T) {
	batch := func(app string, number int64) write.Options {
		return write.Options{Token: lake.Token{App: app, Number: number}}
	}
	table := mustCreate(t, batch("feed", 1), rows(1)...)
	run := runtoken.NewApp()
	mustWrite(t, table, batch(run, 1), rows(2)...)
	mustWrite(t, table, batch(run, 1), rows(2)...)
	_, err := compact.Run(t.Context(), table.(lake.Writable), compact.Options{})
	tabletest.Check(t, err)
	vacuum(t, table, retainNothing)
	mustWrite(t, table, batch("feed", 1), rows(1)...)

	store := &overtaken{table.Store(), func() { mustWrite(t, table, batch("feed", 2), rows(3)...) }}
	_, err = tryWrite(t, openStore(t, store), batch("feed", 2), rows(3)...)
	tabletest.WantError(t, err, lake.ErrConflict, `"feed"`)
	store.rival = func() { mustWrite(t, table, batch("other", 9), rows(4)...) }
	mustWrite(t, openStore(t, store), batch("feed", 3), rows(5)...)
	tabletest.WantRows(t, tabletest.Latest(t, table, nil), rows(1, 2, 3, 4, 5)...)

	// An earlier attempt of a run lands, and expires, while the next is under way.
	store.rival = func() {
		mustWrite(t, table, batch(run, 2), rows(6)...)
		mustWrite(t, table, write.Options{}, rows(7)...)
		vacuum(t, table, retainNothing)
	}
	_, err = tryWrite(t, openStore(t, store), batch(run, 2), rows(6)...)
	tabletest.WantError(t, err, lake.ErrConflict, "have expired")
}

func TestDeletedRowsCanBeErased(t *testing.T) {
	var lines []string
	for i := range 100 {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"s":"person-%d;"}`, i, i))
	}
	table := mustCreate(t, write.Options{Properties: map[string]string{
		"format-version": "3", "write.delete.mode": "merge-on-read", "write.parquet.compression-codec": "uncompressed",
	}}, lines...)
	holders := func() (names []string) {
		for _, name := range namesIn(t, table.Store().Location()) {
			if content, _ := storage.ReadAll(t.Context(), table.Store(), name); bytes.Contains(content, []byte("person-50;")) || filepath.Ext(name) == ".puffin" {
				names = append(names, filepath.Ext(name))
			}
		}
		slices.Sort(names)
		return names
	}
	tabletest.Check(t, deleteWhere(t, table, `s="person-50;"`))
	tabletest.WantEqual(t, "files that tell of the row", holders(), ".parquet", ".puffin")
	// The file is neither small nor much deleted.
	_, err := compact.Run(t.Context(), table.(lake.Writable), compact.Options{TargetSize: tabletest.Files(tabletest.Latest(t, table, nil))[0].Size})
	tabletest.Check(t, err)
	vacuum(t, table, retainNothing)
	tabletest.WantEqual(t, "files that tell of the row", holders())
	tabletest.WantRows(t, tabletest.Latest(t, table, nil), slices.Delete(lines, 50, 51)...)
}

func TestNamesThatJavaCannotTellApartAreRefused(t *testing.T) {
	table := mustCreate(t, write.Options{Key: key(t, "b=bucket(4,id)")}, rows(1)...)
	_, err := tryWrite(t, table, write.Options{AddColumns: true}, `{"id":2,"b":1}`)
	tabletest.WantError(t, err, lake.ErrInvalid, `"b"`)
	_, err = repartition(t, table, "b=bucket(8,id)")
	tabletest.WantError(t, err, lake.ErrInvalid, "earlier partition key")
}

func TestRestoreBringsBackDeletesColumnsAndKey(t *testing.T) {
	table := mustCreate(t, write.Options{Properties: map[string]string{"format-version": "3", "write.delete.mode": "merge-on-read"}}, rows(1, 2, 3)...)
	tabletest.Check(t, deleteWhere(t, table, "id=1"))
	wanted := tabletest.Latest(t, table, nil)
	tabletest.Check(t, deleteWhere(t, table, "id=2"))
	mustWrite(t, table, write.Options{AddColumns: true}, `{"id":4,"more":true}`)
	_, err := repartition(t, table, "id")
	tabletest.Check(t, err)
	undone := tabletest.Latest(t, table, nil)
	for _, to := range []*lake.Snapshot{wanted, undone} {
		_, err = write.Restore(t.Context(), table, string(to.Version))
		tabletest.Check(t, err)
		want, _ := tabletest.Rows(t.Context(), to)
		tabletest.WantRows(t, tabletest.Latest(t, table, nil), want...)
		tabletest.WantEqual(t, "key", tabletest.Latest(t, table, nil).Key, to.Key...)
	}
	_, err = repartition(t, table, "more")
	tabletest.Check(t, err)
	_, err = write.Restore(t.Context(), table, string(wanted.Version))
	tabletest.WantError(t, err, lake.ErrUnsupported, `partition field "more"`)
}
