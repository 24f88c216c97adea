package manifest

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

func (l testLake) garbage(retain time.Duration) *lake.Garbage {
	return testenv.Must(l.Garbage(ctx, lake.Retention{Period: &retain}))
}

// collect deletes garbage as a vacuum does, and returns the data files' names.
func (l testLake) collect(garbage *lake.Garbage) (deleted []string) {
	defer garbage.Release()
	check(garbage.Seal(ctx))
	for _, info := range garbage.Data {
		deleted = append(deleted, info.Name)
	}
	for _, info := range slices.Concat(garbage.Data, garbage.Other) {
		check(l.Store().Delete(ctx, info.Name))
	}
	check(garbage.Finish(ctx))
	return deleted
}

func (l testLake) vacuum(retain time.Duration) []string { return l.collect(l.garbage(retain)) }

func wantDeleted(t *testing.T, got []string, files ...*lake.File) {
	t.Helper()
	var want []string
	for _, file := range files {
		want = append(want, file.Source)
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("deleted %q, want %q", got, want)
	}
}

func (l testLake) backdate(version int64, age time.Duration) {
	h := testenv.Must(l.Writable.(*table).readHeader(ctx, version))
	l.edit(commitName(version), h.Time.Format(time.RFC3339Nano), h.Time.Add(-age).Format(time.RFC3339Nano))
}

func TestRetentionCountsFromTheReplacement(t *testing.T) {
	l := newLake(t)
	a := l.append("a")
	b := l.replace([]*lake.File{a}, "b")
	l.replace([]*lake.File{b}, "c")
	l.backdate(1, 30*24*time.Hour)
	l.backdate(2, 8*24*time.Hour)
	l.backdate(3, 6*24*time.Hour)
	l = l.reopen()
	wantDeleted(t, l.collect(testenv.Must(l.Garbage(ctx, lake.Retention{}))), a)

	var readable []bool
	for commit, err := range l.History(ctx) {
		readable = append(readable, testenv.Must(commit, err).Readable)
	}
	if !slices.Equal(readable, []bool{true, true, true, false}) || rowsOf(testenv.Must(l.Snapshot(ctx, "2"))) != "b" {
		t.Errorf("newest first, the versions are readable: %v", readable)
	}
	_, err := l.Lease(ctx, "1")
	wantError(t, err, lake.ErrExpired, "oldest readable version is 2")
	_, err = l.Lease(ctx, "5")
	wantError(t, err, lake.ErrNoVersion, "5")

	wantDeleted(t, l.vacuum(0), b)
	before := l.latest().Version
	if wantDeleted(t, l.vacuum(0)); l.latest().Version != before {
		t.Error("a vacuum with nothing to do made a commit")
	}
}

func TestALeaseHoldsItsVersionAndLaterOnes(t *testing.T) {
	for _, takenAfterThePlan := range []bool{false, true} {
		l := newLake(t)
		a := l.append("a")
		b := l.replace([]*lake.File{a}, "b")
		c := l.replace([]*lake.File{b}, "c")
		l.replace([]*lake.File{c}, "d")
		garbage := l.garbage(0)
		lease := testenv.Must(l.reopen().Lease(ctx, "2"))
		if !takenAfterThePlan {
			garbage = l.garbage(0)
		}
		if wantDeleted(t, l.collect(garbage), a); garbage.Held != 2 {
			t.Errorf("%d files held, want 2", garbage.Held)
		}
		check(lease.Close())
		wantDeleted(t, l.vacuum(0), b, c)
	}
}

func TestALeaseTakenWhileVacuumCommitsDoesNotWaitAndHolds(t *testing.T) {
	l := newLake(t)
	a := l.append("a")
	b := l.replace([]*lake.File{a}, "b")
	c := l.replace([]*lake.File{b}, "c")
	var lease io.Closer
	paused := interceptor{l.Store(), func(_ string, put func() error) error {
		impatient, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if lease == nil {
			lease = testenv.Must(l.Lease(impatient, "2"))
		}
		return put()
	}}
	wantDeleted(t, lakeIn(struct {
		storage.Store
		storage.Locker
	}{paused, l.Store().(storage.Locker)}).vacuum(0), a)

	// The lease is now below the floor, where later vacuums must find it too.
	l.replace([]*lake.File{c}, "d")
	garbage := l.garbage(0)
	if wantDeleted(t, l.collect(garbage)); garbage.Held != 2 {
		t.Errorf("%d files held, want 2", garbage.Held)
	}
	check(lease.Close())
	wantDeleted(t, l.vacuum(0), b, c)
}

func TestAPausedWriter(t *testing.T) {
	t.Run("keeps its files while it holds its lock", func(t *testing.T) {
		l := newLake(t)
		l.append("a")
		txn := testenv.Must(l.Begin(ctx))
		defer txn.Close()
		file := stage(txn, nil, "b")
		garbage := l.garbage(0)
		if wantDeleted(t, l.collect(garbage)); garbage.Held != 1 {
			t.Errorf("%d files held, want 1", garbage.Held)
		}
		testenv.Must(txn.Commit(ctx, appendOf(file)))
		l.wantRows(t, "a b")
	})
	t.Run("without a lock is fenced off after the retention", func(t *testing.T) {
		l := lakeIn(withoutLocks{newLake(t).Store()})
		l.append("a")
		txn := testenv.Must(l.Begin(ctx))
		defer txn.Close()
		file := stage(txn, nil, "b")
		wantDeleted(t, l.vacuum(time.Hour))
		garbage := l.garbage(0)
		// The files are still there, so only the fence can stop the commit.
		check(garbage.Seal(ctx))
		l.append("c")
		_, err := txn.Commit(ctx, appendOf(file))
		wantError(t, err, lake.ErrConflict, "vacuum")
		wantDeleted(t, l.vacuum(0), file)
		l.wantRows(t, "a c")
	})
	t.Run("without a lock wins if it commits before the fence", func(t *testing.T) {
		l := lakeIn(withoutLocks{newLake(t).Store()})
		l.append("a")
		txn := testenv.Must(l.Begin(ctx))
		defer txn.Close()
		file := stage(txn, nil, "b")
		// Its commit lands at the last moment, as vacuum is putting its own.
		raced := false
		vacuum := lakeIn(interceptor{l.Store(), func(_ string, put func() error) error {
			if !raced {
				raced = true
				testenv.Must(txn.Commit(ctx, appendOf(file)))
			}
			return put()
		}})
		wantDeleted(t, vacuum.vacuum(0))
		l.wantRows(t, "a b")
	})
}

func TestARestoreAfterThePlanKeepsItsFiles(t *testing.T) {
	l := newLake(t)
	a := l.append("a")
	b := l.replace([]*lake.File{a}, "b")
	garbage := l.garbage(0)
	txn := testenv.Must(l.Begin(ctx))
	testenv.Must(txn.Commit(ctx, lake.Change{Operation: lake.OpRestore, Base: l.latest(), Add: []*lake.File{a}, Remove: []*lake.File{b}}))
	check(txn.Close())
	wantDeleted(t, l.collect(garbage))
	wantDeleted(t, l.vacuum(0), b)
	l.wantRows(t, "a")
}

func TestADamagedLakeHasNoGarbage(t *testing.T) {
	for name, harm := range map[string]func(testLake){
		"first commit unreadable": func(l testLake) { l.put(commitName(1), "{") },
		"middle commit empty":     func(l testLake) { l.put(commitName(2), "") },
		"middle commit missing":   func(l testLake) { check(os.Remove(l.path(commitName(2)))) },
		"gap after a stale hint": func(l testLake) {
			check(os.Remove(l.path(commitName(2))))
			l.put(hintName, "1")
		},
		"live file misspelt": func(l testLake) { l.edit(commitName(3), `"path":"day=1/`, `"path":"day=1/x`) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.replace([]*lake.File{l.append("a")}, "b")
			l.append("c")
			harm(l)
			table, err := adopter{}.Adopt(ctx, l.Store(), nil)
			if err == nil {
				_, err = table.Garbage(ctx, lake.Retention{Period: new(time.Duration)})
			}
			wantError(t, err, lake.ErrDamaged, l.folder)
		})
	}
}

func TestOnlyTheLakesOwnFilesAreGarbage(t *testing.T) {
	l := newLake(t)
	own := l.append("a")
	base := filepath.Base(own.Source)
	strangers := []string{
		"README", "day=1/notes.jsonl", "day=1/.hidden", "_manifest/notes.json", own.Source + ".bak",
		"backup/" + own.Source, "day=2/" + base, base, newLake(t).append("other lake").Source,
	}
	for _, name := range strangers {
		l.put(name, "{}\n")
	}
	l.replace([]*lake.File{own}, "b")
	wantDeleted(t, l.vacuum(0), own)
	for _, name := range strangers {
		if !l.has(name) {
			t.Errorf("%s is gone", name)
		}
	}
}

func TestAVacuumThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	l := newLake(t)
	// The loser of a race to create the lake tags its names with an id of its own.
	loser := testenv.Must(l.Begin(ctx))
	late := stage(loser, nil, "b")
	first := l.append("a")
	testenv.Must(loser.Commit(ctx, appendOf(late)))
	check(loser.Close())
	l.replace(l.files(), "c")
	check(l.garbage(0).Seal(ctx))
	wantDeleted(t, l.vacuum(0), first, late)
}

func TestOldCheckpointsGoAndCommitsStay(t *testing.T) {
	l := newLake(t)
	file := l.append("0")
	for i := range 220 {
		file = l.replace([]*lake.File{file}, fmt.Sprint(i))
	}
	count := func(suffix string) int { return len(testenv.Must(filepath.Glob(l.path("_manifest/*[0-9]" + suffix)))) }
	if l.vacuum(time.Hour); count(checkpointSuffix) != 3 {
		t.Fatalf("%d checkpoints are within the retention, want 3", count(checkpointSuffix))
	}
	if l.vacuum(0); count(checkpointSuffix) != 1 || count(commitSuffix) != 222 {
		t.Errorf("%d checkpoints and %d commits remain, want 1 and 222", count(checkpointSuffix), count(commitSuffix))
	}
	l.wantRows(t, "219")
}

func TestThePartsOfASlowUploadLastAsLongAsTheRetention(t *testing.T) {
	local := newLake(t)
	local.append("a")
	part, written := storage.TemporaryName(""), time.Now().Add(-2*staleTemporary)
	local.put(part, "x")
	check(os.Chtimes(local.path(part), written, written))
	remote := lakeIn(withoutLocks{local.Store()})
	for retain, want := range map[time.Duration]bool{defaultRetention: false, staleTemporary: true} {
		if doomed := slices.ContainsFunc(remote.garbage(retain).Other, func(info storage.Info) bool { return info.Name == part }); doomed != want {
			t.Errorf("with a retention of %v, the part is garbage: %v", retain, doomed)
		}
	}
}
