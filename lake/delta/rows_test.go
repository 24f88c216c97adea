package delta_test

import (
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/testkit/deltatest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/lake"
)

func beginFor(t *testing.T, table lake.Table, intent writing.Intent) writing.Transaction {
	t.Helper()
	txn, err := table.(writing.Table).BeginFor(t.Context(), intent)
	check(t, err)
	t.Cleanup(func() { check(t, txn.Close()) })
	return txn
}

func TestAnAppendConflictsOnlyWithNewMetadataOrItsOwnToken(t *testing.T) {
	fixture, intent := deltatest.New(t), writing.Intent{Operation: lake.OpAppend}
	first, again, late := beginFor(t, open(t, fixture), intent), beginFor(t, open(t, fixture), intent), beginFor(t, open(t, fixture), intent)
	fixture.Append("a", 1)
	change := lake.Change{Operation: lake.OpAppend, Token: lake.Token{App: "job", Number: 3}}
	_, err := first.Commit(t.Context(), change)
	check(t, err)
	_, err = again.Commit(t.Context(), change)
	wantError(t, err, lake.ErrConflict, "batch 3")
	fixture.Commit(deltatest.Metadata(map[string]string{"delta.constraints.positive": "id > 0"}))
	_, err = late.Commit(t.Context(), lake.Change{Operation: lake.OpAppend})
	wantError(t, err, lake.ErrConflict, "schema or properties")
}

func TestVacuumSparesTheVectorsOfARunningDeleteOrFencesItOff(t *testing.T) {
	for _, hasLocks := range []bool{true, false} {
		fixture := deltatest.New(t, deltatest.DeletionVectors, deltatest.Metadata(map[string]string{"delta.enableDeletionVectors": "true"}))
		fixture.Append("a", 1, 2)
		table := open(t, fixture)
		if !hasLocks {
			table = openStore(t, lockless{localStore(t, fixture)})
		}
		txn := beginFor(t, table, writing.Intent{Operation: lake.OpDelete})
		base := txn.Target().Snapshot
		edits := &writing.Edits{Deletes: []writing.RowDeletes{{File: filesOf(base)[0], Positions: roaring64.BitmapOf(0)}}}
		fixture.Append("a", 3)
		_, err := txn.Commit(t.Context(), lake.Change{Operation: lake.OpDelete, Base: base, Detail: edits})
		wantError(t, err, lake.ErrStale, "")

		result, err := compact.Vacuum(t.Context(), table, lake.Retention{Period: new(time.Duration(0)), Force: true})
		check(t, err)
		_, err = txn.Commit(t.Context(), lake.Change{Operation: lake.OpDelete, Base: latest(t, fixture), Detail: edits})
		if hasLocks {
			check(t, err)
			wantIDs(t, latest(t, fixture), 2, 3)
		} else {
			wantError(t, err, lake.ErrConflict, "vacuum")
			tabletest.WantEqual(t, "files deleted", []int{len(result.Deleted)}, 1)
		}
	}
}

func TestWithoutLocksARestoreTakesNoFilePastItsRetention(t *testing.T) {
	fixture := deltatest.New(t)
	fixture.Commit(fixture.Append("a", 1).RemoveAt(time.Now().AddDate(0, 0, -8)))
	table := openStore(t, lockless{localStore(t, fixture)})
	old, err := table.Snapshot(t.Context(), "1")
	check(t, err)
	txn := beginFor(t, table, writing.Intent{Operation: lake.OpRestore, Restored: old})
	_, err = txn.Commit(t.Context(), lake.Change{Operation: lake.OpRestore, Base: txn.Target().Snapshot, Add: filesOf(old)})
	wantError(t, err, lake.ErrExpired, "past the table's retention")
}

func TestACheckpointKeepsTombstones(t *testing.T) {
	fixture := deltatest.New(t, deltatest.Metadata(map[string]string{"delta.checkpointInterval": "2"}))
	removed := fixture.File("a", 1)
	fixture.Age(removed.Name(), 30*24*time.Hour)
	fixture.Commit(removed.Remove())
	for range 3 {
		_, err := beginFor(t, open(t, fixture), writing.Intent{Operation: lake.OpAppend}).Commit(t.Context(), lake.Change{Operation: lake.OpAppend})
		check(t, err)
	}
	fixture.Clean(4)
	_, err := compact.Vacuum(t.Context(), open(t, fixture), lake.Retention{})
	if check(t, err); !slices.Contains(fixture.Names(), removed.Name()) {
		t.Error("vacuum deleted a file that was removed within the retention")
	}
}

func TestACheckpointDropsOnlyTheTokensOfEndedStreams(t *testing.T) {
	token := func(app string, updated time.Time) object {
		return object{"txn": object{"appId": app, "version": 1, "lastUpdated": updated.UnixMilli()}}
	}
	long, ended, running := time.Now().AddDate(-1, 0, 0), runtoken.NewApp(), runtoken.NewApp()
	fixture := deltatest.New(t, deltatest.Metadata(map[string]string{"delta.checkpointInterval": "1"}),
		token("job", long), token(ended, long), token(running, time.Now()))
	_, err := beginFor(t, open(t, fixture), writing.Intent{Operation: lake.OpAppend}).Commit(t.Context(), lake.Change{Operation: lake.OpAppend})
	check(t, err)
	for app, want := range map[string]bool{"job": true, ended: false, running: true} {
		_, found, err := open(t, fixture).(lake.TokenKeeper).LastToken(t.Context(), latest(t, fixture), app)
		if check(t, err); found != want {
			t.Errorf("the token of %s is kept: %t", app, found)
		}
	}
}

func TestTokensExpireAsTheTableAsks(t *testing.T) {
	aged := func(app string, age time.Duration) object {
		return object{"txn": object{"appId": app, "version": 7, "lastUpdated": time.Now().Add(-age).UnixMilli()}}
	}
	fixture := deltatest.New(t, deltatest.Metadata(map[string]string{"delta.checkpointInterval": "1", "delta.setTransactionRetentionDuration": "interval 1 hour"}),
		aged("old", 2*time.Hour), aged("reused", 2*time.Hour), aged("young", time.Minute), object{"txn": object{"appId": "undated", "version": 7}})
	expect := func(when string) {
		for app, want := range map[string]bool{"old": false, "young": true, "undated": true} {
			_, found, err := open(t, fixture).(lake.TokenKeeper).LastToken(t.Context(), latest(t, fixture), app)
			if check(t, err); found != want {
				t.Errorf("%s, the token of %s counts: %t", when, app, found)
			}
		}
	}
	expect("at first")
	change := lake.Change{Operation: lake.OpAppend, Token: lake.Token{App: "reused", Number: 1}}
	_, err := beginFor(t, open(t, fixture), writing.Intent{Operation: lake.OpAppend}).Commit(t.Context(), change)
	check(t, err)
	fixture.Commit(deltatest.Metadata(nil))
	expect("after a checkpoint, and without the property")
}
