package delta_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/testkit/deltatest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// overwrittenLongAgo makes a table whose version 2 replaced the row of version 1 forty
// days ago. Its checkpoint has no tombstone for that.
func overwrittenLongAgo(t *testing.T) *deltatest.Table {
	const age = 40 * units.Day
	metadata := deltatest.Metadata(nil)
	fixture := deltatest.New(t, metadata)
	old, live := fixture.Append("a", 1), fixture.File("a", 2)
	fixture.Commit(old.RemoveAt(time.Now().Add(-age)), live.Add())
	fixture.Commit(metadata)
	fixture.Checkpoint("classic", deltatest.Protocol(nil, nil), metadata, live.Add())
	for version := range 4 {
		fixture.Age(deltatest.CommitName(version), age)
	}
	fixture.Age(old.Name(), 100*units.Day)
	return fixture
}

// batches records how a vacuum groups what it deletes from the log.
type batches struct {
	storage.Store
	seen [][]string
}

func (b *batches) DeleteAll(ctx context.Context, names []string) (failures []error) {
	if len(names) > 0 && strings.HasPrefix(names[0], "_delta_log/") {
		b.seen = append(b.seen, names)
	}
	for _, name := range names {
		failures = append(failures, b.Delete(ctx, name))
	}
	return failures
}

func TestOnlyTheCommitsAreCleanedOneAtATime(t *testing.T) {
	fixture := overwrittenLongAgo(t)
	companions := []string{fmt.Sprintf("_delta_log/%020d.checkpoint.parquet", 1), fmt.Sprintf("_delta_log/%020d.crc", 1), fmt.Sprintf("_delta_log/%020d.crc", 2)}
	for _, name := range companions {
		fixture.Write(name, nil)
	}
	store := &batches{Store: localStore(t, fixture)}
	_, err := compact.Vacuum(t.Context(), openStore(t, store), lake.Retention{})
	check(t, err)
	want := [][]string{companions, {deltatest.CommitName(0)}, {deltatest.CommitName(1)}, {deltatest.CommitName(2)}}
	if !slices.EqualFunc(store.seen, want, slices.Equal) {
		t.Errorf("deleted %q, want %q", store.seen, want)
	}
}

func TestALongRetentionKeepsItsVersionsInTheLog(t *testing.T) {
	fixture := overwrittenLongAgo(t)
	for range 2 {
		_, err := compact.Vacuum(t.Context(), open(t, fixture), lake.Retention{Period: new(90 * units.Day)})
		check(t, err)
	}
	old, err := open(t, fixture).Snapshot(t.Context(), "1")
	check(t, err)
	wantIDs(t, old, 1)
}

func TestALeaseThatWaitedForTheLogToBeCleanedHasExpired(t *testing.T) {
	fixture := overwrittenLongAgo(t)
	table := open(t, fixture)
	garbage, err := table.Garbage(t.Context(), lake.Retention{})
	check(t, err)
	check(t, garbage.Seal(t.Context()))
	leased := make(chan error, 1)
	go func() {
		held, err := table.Lease(t.Context(), "1")
		if err == nil {
			err = held.Close()
		}
		leased <- err
	}()
	for waits := false; !waits && len(leased) == 0; time.Sleep(time.Millisecond) {
		waits, err = lease.Held(table.Store(), deltatest.CommitName(1))
		check(t, err)
	}
	for _, info := range slices.Concat(garbage.Data, garbage.Other) {
		check(t, os.Remove(fixture.Path(info.Name)))
	}
	garbage.Release()
	wantError(t, <-leased, lake.ErrExpired, "cleaned")
}

func TestVacuumSparesAChangeFileThatIsCommittedMeanwhile(t *testing.T) {
	const name = "_change_data/slow.parquet"
	fixture := deltatest.New(t)
	fixture.Write(name, []byte("x"))
	fixture.Age(name, longAgo)
	plan, err := compact.PlanVacuum(t.Context(), open(t, fixture), lake.Retention{})
	check(t, err)
	defer plan.Close()
	tabletest.WantEqual(t, "files planned", []int{len(plan.Preview().Deleted)}, 1)
	fixture.Commit(object{"cdc": object{"path": name, "partitionValues": object{}, "size": 1, "dataChange": false}})
	_, err = plan.Execute(t.Context())
	if check(t, err); !slices.Contains(fixture.Names(), name) {
		t.Error("vacuum deleted the change file of the newest version")
	}
}
