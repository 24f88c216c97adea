package delta_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/testkit/deltatest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const longAgo = 30 * units.Day

var keepNothing = lake.Retention{Period: new(time.Duration(0)), Force: true}

// wantVacuumed vacuums, and checks that just the given files are reported and gone.
func wantVacuumed(t *testing.T, fixture *deltatest.Table, retention lake.Retention, held int, want ...string) {
	t.Helper()
	before := fixture.Names()
	result, err := compact.Vacuum(t.Context(), open(t, fixture), retention)
	check(t, err)
	var reported []string
	for _, info := range result.Deleted {
		reported = append(reported, info.Name)
	}
	slices.Sort(want)
	tabletest.WantEqual(t, "files reported", slices.Sorted(slices.Values(reported)), want...)
	tabletest.WantEqual(t, "files left", fixture.Names(), slices.DeleteFunc(before, func(name string) bool { return slices.Contains(want, name) })...)
	tabletest.WantEqual(t, "files held", []int{result.FilesHeld}, held)
}

func TestVacuumFollowsDeltasRules(t *testing.T) {
	for _, kind := range append([]string{"no checkpoint"}, deltatest.CheckpointKinds...) {
		t.Run(kind, func(t *testing.T) {
			metadata := deltatest.Metadata(map[string]string{"delta.universalFormat.enabledFormats": "iceberg"})
			fixture := deltatest.New(t, deltatest.DeletionVectors, metadata)
			expired, expiredVector := fixture.Without(fixture.File("old", 1, 2), "u", 0)
			recent, _ := fixture.Without(fixture.File("a", 3, 4), "u", 0)
			live, _ := fixture.Without(fixture.File("a", 5, 6), "p", 0)
			// This one's vector is in the same file as a live one's.
			sharing := fixture.File("a", 7, 8).With("deletionVector", live["deletionVector"])
			fixture.Commit(expired.Add(), recent.Add(), live.Add(), sharing.Add())
			removes := []object{expired.RemoveAt(time.Now().Add(-longAgo)), sharing.RemoveAt(time.Now().Add(-longAgo)), recent.Remove()}
			fixture.Commit(removes...)
			if slices.Contains(deltatest.CheckpointKinds, kind) {
				fixture.Checkpoint(kind, append(removes, live.Add(), deltatest.DeletionVectors, metadata)...)
				fixture.Clean(3)
			}
			garbage := []string{"orphan.parquet", "part=a/notes.txt", "_change_data/part=a/cdc.parquet"}
			for _, name := range append([]string{
				"_SUCCESS", ".hidden/x", "part=a/.x.crc", "_checkpoints/0", "metadata/v1.metadata.json",
				"inner/_delta_log/00000000000000000000.json", "inner/its-own.parquet",
			}, garbage...) {
				fixture.Write(name, []byte("x"))
			}
			check(t, os.Mkdir(fixture.Path("empty"), 0o777))
			for _, name := range append(fixture.Names(), "empty") {
				fixture.Age(name, longAgo)
			}
			fixture.Write("part=a/being-written.parquet", nil)
			wantVacuumed(t, fixture, lake.Retention{}, 0, append(garbage, expired.Name(), expiredVector, sharing.Name())...)
			wantIDs(t, latest(t, fixture), 6)
			for _, folder := range []string{"empty", "part=old"} {
				if _, err := os.Stat(fixture.Path(folder)); err == nil {
					t.Errorf("the empty folder %s is still there", folder)
				}
			}
		})
	}
}

func TestALongerRetentionKeepsWhatTheCheckpointForgot(t *testing.T) {
	fixture := deltatest.New(t)
	file := fixture.Append("a", 1)
	fixture.Age(file.Name(), longAgo)
	fixture.Commit(file.RemoveAt(time.Now().Add(-10 * units.Day)))
	fixture.Checkpoint("classic", deltatest.Protocol(nil, nil), deltatest.Metadata(nil))
	wantVacuumed(t, fixture, lake.Retention{Period: new(20 * units.Day)}, 0)
	wantVacuumed(t, fixture, lake.Retention{}, 0, file.Name())
}

// Azure lists a folder that another engine has called "part=Inc." without its dot.
func TestARemovedFileLastsItsRetentionUnderAnotherName(t *testing.T) {
	fixture := deltatest.New(t)
	stored := fixture.File("Inc", 1)
	logged := stored.With("path", strings.Replace(stored.Name(), "Inc", "Inc.", 1))
	fixture.Age(stored.Name(), longAgo)
	fixture.Commit(logged.Add())
	fixture.Commit(logged.Remove())
	wantVacuumed(t, fixture, lake.Retention{}, 0)
	wantVacuumed(t, fixture, keepNothing, 0, stored.Name())
}

func TestAShortRetentionNeedsForce(t *testing.T) {
	for property, least := range map[string]time.Duration{
		"": 7 * units.Day, "interval 2 weeks": 14 * units.Day, "INTERVAL 1 DAY 2 hours": 26 * time.Hour, "30 minutes": 30 * time.Minute,
	} {
		fixture := deltatest.New(t, deltatest.Metadata(map[string]string{"delta.deletedFileRetentionDuration": property}))
		wantVacuumed(t, fixture, lake.Retention{Period: &least}, 0)
		_, err := open(t, fixture).Garbage(t.Context(), lake.Retention{Period: new(least - time.Second)})
		wantError(t, err, lake.ErrInvalid, "protects")
		if _, err = openStore(t, lockless{localStore(t, fixture)}).Garbage(t.Context(), lake.Retention{}); (err != nil) != (least < time.Hour) {
			t.Errorf("%q in a store without locks: %v", property, err)
		}
	}
	fixture := deltatest.New(t, deltatest.Metadata(map[string]string{"delta.deletedFileRetentionDuration": "interval 1 month"}))
	_, err := open(t, fixture).Garbage(t.Context(), lake.Retention{})
	wantError(t, err, lake.ErrUnsupported, "interval 1 month")
}

func TestVacuumSparesALeasedVersionAndAllLaterOnes(t *testing.T) {
	fixture := deltatest.New(t)
	before, during := fixture.Append("a", 1), fixture.Append("a", 2)
	fixture.Commit(before.Remove())
	after := fixture.Append("a", 3)
	fixture.Commit(during.Remove(), after.Remove())
	fixture.Checkpoint("classic", deltatest.Protocol(nil, nil), deltatest.Metadata(nil))

	table := open(t, fixture)
	plan, err := compact.PlanVacuum(t.Context(), table, keepNothing)
	check(t, err)
	held, err := table.Lease(t.Context(), "3")
	check(t, err)
	result, err := plan.Execute(t.Context())
	plan.Close()
	if err != nil || len(result.Deleted) != 1 || result.FilesHeld != 2 {
		t.Fatalf("got %+v, %v", result, err)
	}
	tabletest.WantEqual(t, "readable versions", readable(t, table), "5", "4", "3", "0")
	wantVacuumed(t, fixture, keepNothing, 2)
	check(t, held.Close())
	wantVacuumed(t, fixture, keepNothing, 0, during.Name(), after.Name())
}

func TestVacuumSparesWhatIsCommittedMeanwhile(t *testing.T) {
	fixture := deltatest.New(t)
	restored, slow := fixture.Append("a", 1), fixture.File("a", 2)
	fixture.Commit(restored.Remove())
	plan, err := compact.PlanVacuum(t.Context(), open(t, fixture), keepNothing)
	check(t, err)
	defer plan.Close()
	tabletest.WantEqual(t, "files planned", []int{len(plan.Preview().Deleted)}, 2)
	fixture.Commit(restored.Add(), slow.Add())
	_, err = plan.Execute(t.Context())
	check(t, err)
	wantIDs(t, latest(t, fixture), 1, 2)
}

func TestVacuumDeletesNothingIfTheLogIsDamaged(t *testing.T) {
	for _, damageCheckpoint := range []bool{false, true} {
		fixture, names := checkpointed(t, "classic")
		if !damageCheckpoint {
			names[0] = deltatest.CommitName(2)
		}
		fixture.Write(names[0], []byte("junk"))
		before := fixture.Names()
		_, err := compact.Vacuum(t.Context(), open(t, fixture), keepNothing)
		wantError(t, err, lake.ErrDamaged, names[0])
		tabletest.WantEqual(t, "files", fixture.Names(), before...)
	}
}

func TestVacuumOfAnOpenTableSeesAGapInTheLog(t *testing.T) {
	fixture := twoSmallFiles(t)
	table := open(t, fixture)
	_, err := table.Latest(t.Context(), nil)
	check(t, err)
	fixture.Append("a", 3)
	fixture.Append("a", 4)
	check(t, os.Remove(fixture.Path(deltatest.CommitName(3))))
	_, err = compact.Vacuum(t.Context(), table, keepNothing)
	wantError(t, err, lake.ErrDamaged, deltatest.CommitName(3))
}

func TestVacuumKeepsAFileThatIsLiveUnderAnotherName(t *testing.T) {
	fixture := deltatest.New(t)
	file, removed := fixture.File("a", 1), fixture.Append("b", 2)
	check(t, os.Symlink("part=a", fixture.Path("alias")))
	fixture.Commit(file.With("path", strings.Replace(file.Name(), "part=a", "alias", 1)).Add(), removed.Remove())
	wantVacuumed(t, fixture, keepNothing, 0, removed.Name())
	wantIDs(t, latest(t, fixture), 1)
}

// vacuumThenCommit runs a vacuum that keeps nothing just before a compaction's commit.
func vacuumThenCommit(t *testing.T, store storage.Store) (vacuumed compact.VacuumResult, err error) {
	paused := &interposed{store, func(put func() error) error {
		vacuumed, err = compact.Vacuum(t.Context(), openStore(t, store), keepNothing)
		check(t, err)
		return put()
	}}
	var compactor storage.Store = paused
	if locker, ok := store.(storage.Locker); ok {
		compactor = struct {
			storage.Store
			storage.Locker
		}{paused, locker}
	}
	_, err = compact.Run(t.Context(), openStore(t, compactor), compact.Options{})
	return vacuumed, err
}

func TestVacuumSparesARunningCompaction(t *testing.T) {
	fixture := twoSmallFiles(t)
	vacuumed, err := vacuumThenCommit(t, localStore(t, fixture))
	if err != nil || len(vacuumed.Deleted) != 0 || vacuumed.FilesHeld != 1 {
		t.Fatalf("got %+v, %v", vacuumed, err)
	}
	wantIDs(t, latest(t, fixture), 1, 2)
}

func TestVacuumFencesOffACompactionThatHoldsNoLock(t *testing.T) {
	fixture := twoSmallFiles(t)
	_, err := vacuumThenCommit(t, lockless{localStore(t, fixture)})
	wantError(t, err, lake.ErrConflict, "the vacuum at version 3")
	wantIDs(t, latest(t, fixture), 1, 2)
	tabletest.WantEqual(t, "files added by the next compaction", []int{optimize(t, fixture).FilesAdded}, 1)
}

// runSteps plans a compaction and runs its tasks, and returns their results.
func runSteps(t *testing.T, fixture *deltatest.Table) string {
	var tasks, results bytes.Buffer
	plan, err := compact.NewPlan(open(t, fixture), latest(t, fixture), compact.Options{})
	check(t, err)
	check(t, plan.WriteTasks(t.Context(), &tasks))
	check(t, compact.RunTasks(t.Context(), open(t, fixture), &tasks, &results, compact.Options{}))
	return results.String()
}

func TestACommitBetweenVacuumsSearchAndItsFenceKeepsItsFiles(t *testing.T) {
	fixture := twoSmallFiles(t)
	results := runSteps(t, fixture)
	store := &interposed{localStore(t, fixture), func(put func() error) error {
		_, err := compact.Commit(t.Context(), open(t, fixture), strings.NewReader(results), compact.Options{})
		check(t, err)
		return put()
	}}
	vacuumed, err := compact.Vacuum(t.Context(), openStore(t, store), keepNothing)
	if err != nil || len(vacuumed.Deleted) != 0 || latest(t, fixture).Files.Len() != 1 {
		t.Fatalf("got %+v, %v", vacuumed, err)
	}
	wantIDs(t, latest(t, fixture), 1, 2)
}

func TestAPlanOlderThanTheRetentionIsRefused(t *testing.T) {
	table := open(t, twoSmallFiles(t))
	_, err := table.Join(t.Context(), "lakefs-2-1000000000000-0123abcd")
	wantError(t, err, lake.ErrConflict, "older than the table's retention of 7d")
	for _, id := range []string{"", "../x", "lakefs-3-1000000000000-0123abcd"} {
		_, err = table.Join(t.Context(), id)
		wantError(t, err, lake.ErrInvalid, "not a transaction")
	}
}

func TestVacuumKeepsARemovedFileThatWasAddedAgainUnderAnotherName(t *testing.T) {
	fixture := deltatest.New(t)
	file := fixture.Append("a", 1)
	check(t, os.Symlink("part=a", fixture.Path("alias")))
	fixture.Commit(file.Remove(), file.With("path", strings.Replace(file.Name(), "part=a", "alias", 1)).Add())
	wantVacuumed(t, fixture, keepNothing, 0)
	wantIDs(t, latest(t, fixture), 1)
}

func TestVacuumKeepsTheFilesOfOtherTables(t *testing.T) {
	for _, marker := range []string{"metadata/v1.metadata.json", "metadata/v1.metadata.json.gz", ".hoodie/hoodie.properties"} {
		fixture := deltatest.New(t)
		fixture.Commit(fixture.Append("a", 1).Remove())
		fixture.Write("part=a/"+marker, []byte("x"))
		fixture.Write("part=a/data/its-own.parquet", []byte("x"))
		wantVacuumed(t, fixture, keepNothing, 0)

		fixture.Write(marker, []byte("x"))
		_, err := open(t, fixture).Garbage(t.Context(), keepNothing)
		wantError(t, err, lake.ErrUnsupported, marker)
	}
}

func TestVacuumKeepsALogThatIsBehindALink(t *testing.T) {
	fixture := twoSmallFiles(t)
	check(t, os.Rename(fixture.Path("_delta_log"), fixture.Path("log")))
	check(t, os.Symlink("log", fixture.Path("_delta_log")))
	wantVacuumed(t, fixture, keepNothing, 0)
}
