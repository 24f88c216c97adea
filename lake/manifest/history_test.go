package manifest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

func TestALakeThatWasReplacedWhileInUse(t *testing.T) {
	for _, commits := range []int{0, 1, 3, 5} {
		old := newLake(t)
		for range 3 {
			old.append("old")
		}
		known, txn := old.latest(), testenv.Must(old.Begin(ctx))
		for _, name := range testenv.Must(filepath.Glob(old.path("*"))) {
			check(os.RemoveAll(name))
		}
		l := old.reopen()
		for range commits {
			l.append("new")
		}
		_, err := old.Latest(ctx, known)
		wantError(t, err, lake.ErrConflict, "removed or replaced")
		_, err = txn.Commit(ctx, appendOf(stage(txn, nil, "late")))
		wantError(t, err, lake.ErrConflict, "removed or replaced")
		check(txn.Close())
		l.wantRows(t, strings.TrimSpace(strings.Repeat("new ", commits)))
	}
}

// probed runs a function before the next Stat.
type probed struct {
	storage.Store
	before func()
}

func (s *probed) Stat(ctx context.Context, name string) (storage.Info, error) {
	if before := s.before; before != nil {
		s.before = nil
		before()
	}
	return s.Store.Stat(ctx, name)
}

func TestALakeThatIsReplacedWhileItsHeadIsSought(t *testing.T) {
	l := newLake(t)
	l.append("old")
	store := &probed{Store: l.Store()}
	reader := lakeIn(store)
	known := reader.latest()
	store.before = func() {
		for _, name := range testenv.Must(filepath.Glob(l.path("*"))) {
			check(os.RemoveAll(name))
		}
		l.reopen().append("new")
		l.reopen().append("newer")
	}
	_, err := reader.Latest(ctx, known)
	wantError(t, err, lake.ErrConflict, "removed or replaced")
}

func TestShortcutsOfAnotherHistoryAreIgnored(t *testing.T) {
	for suffix, commit := range map[string]func(l testLake, row string){
		spanSuffix:       func(l testLake, row string) { l.append(row) },
		checkpointSuffix: func(l testLake, row string) { l.replace(l.files(), row) },
	} {
		l := newLake(t)
		l.append("first")
		last := int64(1)
		for ; !l.has(logName(last, suffix)); last++ {
			commit(l, "old")
		}
		check(os.Remove(l.path(commitName(last))))
		commit(l.reopen(), "new")
		l.reopen().vacuum(0)
		if rows := rowsOf(l.reopen().latest()); !strings.HasSuffix(rows, "new") {
			t.Errorf("with an old %s the rows are %q", suffix, rows)
		}
	}
}

func TestTheFilesOfALostCommitAreNotGarbage(t *testing.T) {
	l := newLake(t)
	l.append("a")
	lost := l.append("b")
	check(os.Remove(l.path(commitName(2))))
	if notes := l.reopen().latest().Notes; len(notes) != 1 || !strings.Contains(notes[0], "names version 2") {
		t.Errorf("a reader is told %q", notes)
	}
	_, err := l.reopen().Garbage(ctx, lake.Retention{Period: new(time.Duration)})
	wantError(t, err, lake.ErrDamaged, "delete the hint")
	check(os.Remove(l.path(hintName)))
	wantDeleted(t, l.reopen().vacuum(0), lost)
}

func TestALiveFileBehindALinkIsNotGarbage(t *testing.T) {
	l := newLake(t)
	_, writer := parseDataName(l.append("a").Source)
	// The writer was killed just after its commit.
	l.put(newLockName(writer), "")
	check(os.Rename(l.path("day=1"), l.path("day=moved")))
	check(os.Symlink("day=moved", l.path("day=1")))
	wantDeleted(t, l.vacuum(0))
	l.wantRows(t, "a")
}
