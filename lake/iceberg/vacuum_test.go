package iceberg_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/testkit/faultstore"
	"github.com/lakefs/lakefs/internal/testkit/icebergtest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

var retainNothing = lake.Retention{Period: new(time.Duration(0)), Force: true}

// overwritten has the snapshots 1001 and on, a minute apart and long ago. Each has
// one row in one file, data/00001.parquet and on, which no other has.
func overwritten(fixture *icebergtest.Table, count int) *icebergtest.Table {
	var before []*icebergtest.File
	for i := range count {
		file := fixture.Data(rows(i + 1)...)
		fixture.Overwrite(before, file)
		before = []*icebergtest.File{file}
	}
	return fixture
}

func vacuum(t testing.TB, table lake.Table, retention lake.Retention) compact.VacuumResult {
	t.Helper()
	result, err := compact.Vacuum(t.Context(), table, retention)
	tabletest.Check(t, err)
	return result
}

func infoNames(infos ...[]storage.Info) (names []string) {
	for _, info := range slices.Concat(infos...) {
		names = append(names, info.Name)
	}
	slices.Sort(names)
	return names
}

func filesOf(fixture *icebergtest.Table) (names []string) {
	tabletest.Check(fixture.T, fs.WalkDir(os.DirFS(fixture.Root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	slices.Sort(names)
	return names
}

func ageFiles(fixture *icebergtest.Table, by time.Duration) {
	for _, name := range filesOf(fixture) {
		tabletest.Check(fixture.T, os.Chtimes(fixture.Path(name), time.Time{}, time.Now().Add(-by)))
	}
}

// wantSnapshots checks which snapshots of an overwritten table are left, whole.
func wantSnapshots(t testing.TB, table lake.Table, want ...int) {
	t.Helper()
	var left []int
	for i := 1; i < 10; i++ {
		snapshot, err := table.Snapshot(t.Context(), lake.Version(fmt.Sprint(1000+i)))
		if err == nil {
			left = append(left, i)
			tabletest.WantRows(t, snapshot, rows(i)...)
		} else if errors.Is(err, fs.ErrNotExist) || !errors.Is(err, lake.ErrExpired) && !errors.Is(err, lake.ErrNoVersion) {
			t.Errorf("snapshot %d: %v", i, err)
		}
	}
	tabletest.WantEqual(t, "snapshots", left, want...)
}

func sinceMinute(minute float64) int64 {
	return time.Now().UnixMilli() - icebergtest.StartMillis - int64(minute*60_000)
}

func TestVacuumFollowsSettingsAndRefs(t *testing.T) {
	ref := func(kind string, snapshot int, settings ...any) object {
		ref := object{"type": kind, "snapshot-id": 1000 + snapshot}
		for pair := range slices.Chunk(settings, 2) {
			ref[pair[0].(string)] = pair[1]
		}
		return ref
	}
	for _, c := range []struct {
		name, property, value string
		refs                  object
		left                  []int
		dropped               []string
	}{
		{name: "defaults", left: []int{6}},
		{name: "a count", property: "min-snapshots-to-keep", value: "3", left: []int{4, 5, 6}},
		{name: "an age", property: "max-snapshot-age-ms", value: fmt.Sprint(sinceMinute(2.1)), left: []int{4, 5, 6}},
		{name: "a tag", refs: object{"t": ref("tag", 2)}, left: []int{2, 6}},
		{name: "main's own count", property: "min-snapshots-to-keep", value: "4", refs: object{"main": ref("branch", 6, "min-snapshots-to-keep", 2)}, left: []int{5, 6}},
		{name: "a branch's own age", refs: object{"b": ref("branch", 3, "max-snapshot-age-ms", sinceMinute(0.1))}, left: []int{2, 3, 6}},
		{name: "an old tag beside a kept branch", left: []int{3, 4, 6}, dropped: []string{"old"},
			refs: object{"old": ref("tag", 1, "max-ref-age-ms", 1000), "b": ref("branch", 4, "min-snapshots-to-keep", 2)}},
		{name: "the table's age for refs", property: "max-ref-age-ms", value: "1", left: []int{2, 6}, dropped: []string{"b"},
			refs: object{"b": ref("branch", 4), "t": ref("tag", 2, "max-ref-age-ms", int64(1)<<62)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			fixture := overwritten(icebergtest.New(t, 2, id), 6)
			fixture.SetProperty("history.expire."+c.property, c.value)
			fixture.Metadata["refs"] = c.refs
			fixture.Publish()
			before := filesOf(fixture)

			plan, err := compact.PlanVacuum(t.Context(), compactable(fixture), lake.Retention{})
			tabletest.Check(t, err)
			defer plan.Close()
			preview := plan.Preview()
			tabletest.WantEqual(t, "files after planning", filesOf(fixture), before...)
			result, err := plan.Execute(t.Context())
			tabletest.Check(t, err)

			wantSnapshots(t, open(fixture), c.left...)
			after := filesOf(fixture)
			gone := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) })
			for _, r := range []compact.VacuumResult{preview, result} {
				tabletest.WantEqual(t, "reported files", infoNames(r.Deleted, r.MetadataDeleted), gone...)
				tabletest.WantEqual(t, "dropped refs", r.ExpiredRefs, c.dropped...)
				if expired := 6 - len(c.left); r.Expired != expired || len(r.Deleted) != expired || len(r.MetadataDeleted) != 2*expired {
					t.Errorf("got %+v, want a data file, a manifest and a list for each of %d snapshots", r, expired)
				}
			}
			if vacuum(t, compactable(fixture), lake.Retention{}); !slices.Equal(filesOf(fixture), after) {
				t.Error("a second vacuum changed the table")
			}
		})
	}
}

func TestVacuumKeepsWhatIsStillNeeded(t *testing.T) {
	fixture := icebergtest.New(t, 3, id)
	a, b := fixture.Data(rows(1, 2)...), fixture.Data(rows(3, 4)...)
	first, second := fixture.Vector(a, 0), fixture.Vector(b, 0)
	// One Puffin file holds both vectors, and only the second stays live.
	second.With("content_offset", len(fixture.Read(first.Name))+4).With("file_path", first.Entry["file_path"])
	fixture.Write(first.Name, append(fixture.Read(first.Name), fixture.Read(second.Name)...))
	fixture.Remove(second.Name)
	fixture.Commit(a, b, first, second)
	b.Sequence, second.Sequence = 1, 1
	fixture.Overwrite([]*icebergtest.File{a, first}, b, second)
	for _, snapshot := range []int{1001, 1002} {
		for _, key := range []string{"statistics", "partition-statistics"} {
			name := fmt.Sprintf("metadata/%s-%d.stats", key, snapshot)
			fixture.Write(name, nil)
			fixture.Add(key, object{"snapshot-id": snapshot, "statistics-path": icebergtest.Location + "/" + name})
		}
	}
	fixture.Add("metadata-log", object{"metadata-file": icebergtest.Location + "/metadata/v2.metadata.json", "timestamp-ms": 1})
	fixture.Metadata["x-unknown"] = object{"kept": 1 << 62}
	fixture.Publish()
	for _, name := range []string{
		"README", "exports/a.parquet", "data/_temporary/a.parquet", "data/.00001.parquet.crc", "data/.00002.parquet.crc", "data/_k=v/orphan.parquet",
		"data/inner/metadata/v1.metadata.json", "data/inner/data/a.parquet", "data/delta/_delta_log/0.json", "data/delta/a.parquet", "metadata/orphan.avro",
	} {
		fixture.Write(name, nil)
	}
	ageFiles(fixture, 73*time.Hour)
	fixture.Write("data/being-written.parquet", nil)

	result := vacuum(t, compactable(fixture), lake.Retention{})
	tabletest.WantEqual(t, "data files", infoNames(result.Deleted), a.Name, "data/_k=v/orphan.parquet")
	tabletest.WantEqual(t, "other files", infoNames(result.MetadataDeleted), "data/.00001.parquet.crc", "metadata/m1001.avro", "metadata/orphan.avro",
		"metadata/partition-statistics-1001.stats", "metadata/snap-1001.avro", "metadata/statistics-1001.stats", "metadata/v1.metadata.json")
	tabletest.WantRows(t, latest(fixture), rows(4)...)
	if content := string(fixture.Read("metadata/v4.metadata.json")); !strings.Contains(content, `"x-unknown":{"kept":4611686018427387904}`) || strings.Contains(content, "-1001") {
		t.Errorf("the new metadata lost a member, or names a deleted file: %s", content)
	}
}

func TestOrphansThatMayBeNeededAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*icebergtest.Table)
		warning string
	}{
		"another table in the folder": {warning: "another table's", prepare: func(f *icebergtest.Table) {
			f.Write("metadata/other.metadata.json", []byte(`{"format-version":2,"table-uuid":"another"}`))
		}},
		"metadata of an unknown table": {warning: "damaged", prepare: func(f *icebergtest.Table) { f.Write("metadata/x.metadata.json", []byte(`{"form`)) }},
		"a live file that is a link": {warning: "link", prepare: func(f *icebergtest.Table) {
			tabletest.Check(t, os.Rename(f.Path("data/00002.parquet"), f.Path("data/stray.parquet")))
			tabletest.Check(t, os.Symlink("stray.parquet", f.Path("data/00002.parquet")))
		}},
		"a live file under another host's name": {prepare: func(f *icebergtest.Table) {
			f.Commit(f.Data(rows(9)...).With("file_path", "s3://mirror/elsewhere/stray.parquet"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := overwritten(icebergtest.New(t, 2, id), 2)
			fixture.Write("data/stray.parquet", nil)
			c.prepare(fixture)
			ageFiles(fixture, time.Minute)
			result := vacuum(t, compactable(fixture), retainNothing)
			if left := filesOf(fixture); !slices.Contains(left, "data/stray.parquet") || slices.Contains(left, "data/00001.parquet") {
				t.Errorf("the table has %q", left)
			}
			if !strings.Contains(fmt.Sprint(result.Warnings), c.warning) {
				t.Errorf("got the warnings %q", result.Warnings)
			}
		})
	}
}

func TestVacuumRefusesAndDeletesNothing(t *testing.T) {
	cut := func(name string, keep func(content []byte) int) func(*icebergtest.Table) {
		return func(f *icebergtest.Table) { f.Write(name, f.Read(name)[:keep(f.Read(name))]) }
	}
	half := func(content []byte) int { return len(content) - 20 }
	// An Avro file's header ends with the marker that also ends the file.
	header := func(content []byte) int {
		return strings.Index(string(content), string(content[len(content)-16:])) + 16
	}
	set := func(key, value string) func(*icebergtest.Table) {
		return func(f *icebergtest.Table) { f.SetProperty(key, value); f.Publish() }
	}
	for name, c := range map[string]struct {
		prepare   func(*icebergtest.Table)
		retention lake.Retention
		kind      error
		mentions  string
	}{
		"a live manifest is cut":          {cut("metadata/m1003.avro", half), retainNothing, lake.ErrDamaged, "m1003"},
		"a live manifest is emptied":      {cut("metadata/m1003.avro", header), retainNothing, lake.ErrDamaged, "m1003"},
		"a live list is emptied":          {cut("metadata/snap-1003.avro", header), retainNothing, lake.ErrDamaged, "snap-1003"},
		"a retained list is missing":      {func(f *icebergtest.Table) { f.Remove("metadata/snap-1002.avro") }, lake.Retention{Period: new(1e6 * time.Hour)}, fs.ErrNotExist, "retention that expires it"},
		"files are shared":                {set("gc.enabled", "false"), retainNothing, lake.ErrUnsupported, "gc.enabled"},
		"a setting is no number":          {set("history.expire.min-snapshots-to-keep", "ten"), retainNothing, lake.ErrUnsupported, "ten"},
		"the files are a Delta table's":   {func(f *icebergtest.Table) { f.Write("_delta_log/0.json", nil) }, retainNothing, lake.ErrUnsupported, "_delta_log"},
		"the retention is short":          {func(*icebergtest.Table) {}, lake.Retention{Period: new(96 * time.Hour)}, lake.ErrInvalid, "5d"},
		"a catalog has written the table": {func(f *icebergtest.Table) { f.MetadataName = catalogName; f.Publish() }, retainNothing, lake.ErrUnsupported, "catalog"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := overwritten(icebergtest.New(t, 2, id), 3)
			c.prepare(fixture)
			before := filesOf(fixture)
			_, err := compact.Vacuum(t.Context(), compactable(fixture), c.retention)
			tabletest.WantError(t, err, c.kind, c.mentions)
			tabletest.WantEqual(t, "files", filesOf(fixture), before...)
		})
	}
}

func TestVacuumExpiresASnapshotWhoseListIsLost(t *testing.T) {
	fixture := overwritten(icebergtest.New(t, 2, id), 3)
	want, _ := tabletest.Rows(t.Context(), latest(fixture))
	fixture.Remove("metadata/snap-1002.avro")
	fixture.Write("metadata/m1001.avro", []byte("torn"))
	vacuum(t, compactable(fixture), retainNothing)
	tabletest.WantEqual(t, "history", tabletest.History(t, open(fixture)), "1003")
	tabletest.WantRows(t, latest(fixture), want...)
}

func TestOnlyATableWithoutACatalogIsChangedByPath(t *testing.T) {
	fixture := overwritten(icebergtest.New(t, 2, id), 2)
	_, err := compact.Vacuum(t.Context(), open(fixture), lake.Retention{})
	tabletest.WantError(t, err, lake.ErrUnsupported, "if a catalog owns")

	fixture.SetProperty("lakefs.no-catalog", "true")
	fixture.SetProperty("write.metadata.compression-codec", "gzip")
	fixture.SetProperty("write.metadata.previous-versions-max", "1")
	fixture.SetProperty("write.metadata.delete-after-commit.enabled", "true")
	fixture.Add("metadata-log", object{"metadata-file": icebergtest.Location + "/metadata/v2.metadata.json", "timestamp-ms": 1})
	fixture.Publish()
	fixture.Write("metadata/.version-hint.text.crc", nil)
	vacuum(t, openStore(t, faultstore.Healthy(t, fixture.Root)), lake.Retention{})
	wantSnapshots(t, open(fixture), 2)
	tabletest.WantEqual(t, "files", filesOf(fixture), "data/00002.parquet", "metadata/m1002.avro", "metadata/snap-1002.avro",
		"metadata/v3.metadata.json", "metadata/v4.gz.metadata.json", hint) // v1 goes with v2, so that no gap follows it
}

func TestLeasesHoldVacuumBack(t *testing.T) {
	fixture := overwritten(icebergtest.New(t, 2, id), 5)
	_, early, err := lake.Acquire(t.Context(), compactable(fixture), "1003")
	tabletest.Check(t, err)
	plan, err := compact.PlanVacuum(t.Context(), compactable(fixture), retainNothing)
	tabletest.Check(t, err)
	defer plan.Close()
	_, late, err := lake.Acquire(t.Context(), compactable(fixture), "1002")
	tabletest.Check(t, err)
	result, err := plan.Execute(t.Context())
	if tabletest.Check(t, err); result.Expired != 1 || result.FilesHeld != 3 || len(result.Deleted) != 1 {
		t.Errorf("got %+v", result)
	}
	wantSnapshots(t, open(fixture), 2, 3, 4, 5)

	tabletest.Check(t, errors.Join(early.Close(), late.Close()))
	vacuum(t, compactable(fixture), retainNothing)
	wantSnapshots(t, open(fixture), 5)
}

// pyiceberg expires snapshots and leaves their files, which makes them orphans.
func TestALeaseOutlastsAnotherEnginesExpiry(t *testing.T) {
	fixture := overwritten(icebergtest.New(t, 2, id), 2)
	snapshot, lease, err := lake.Acquire(t.Context(), compactable(fixture), "1001")
	tabletest.Check(t, err)
	fixture.Metadata["snapshots"] = fixture.Metadata["snapshots"].([]any)[1:]
	fixture.Publish()
	ageFiles(fixture, 73*time.Hour)
	if result := vacuum(t, compactable(fixture), lake.Retention{}); result.FilesHeld != 1 {
		t.Errorf("got %+v", result)
	}
	tabletest.WantRows(t, snapshot, rows(1)...)
	tabletest.Check(t, lease.Close())
	tabletest.WantEqual(t, "deleted", infoNames(vacuum(t, compactable(fixture), lake.Retention{}).Deleted), "data/00001.parquet")
}

// withoutLocks hides a store's optional interfaces, as if it were an object store.
type withoutLocks struct{ storage.Store }

func TestWithoutLocksAJustReplacedSnapshotStays(t *testing.T) {
	fixture := overwritten(icebergtest.New(t, 2, id), 3)
	fixture.Metadata["snapshots"].([]any)[2].(object)["timestamp-ms"] = json.Number(fmt.Sprint(time.Now().UnixMilli()))
	fixture.Publish()
	vacuum(t, openToCompact(t, withoutLocks{faultstore.Healthy(t, fixture.Root)}), lake.Retention{})
	wantSnapshots(t, open(fixture), 2, 3)
}
