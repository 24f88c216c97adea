package write

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/format/anchor"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/testkit/faultstore"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

var retainLittle = &lake.Retention{Period: new(time.Millisecond), Force: true}

func streamTo(t *testing.T, store storage.Store, options SessionOptions) *Session {
	t.Helper()
	session, err := (&Destination{place: writing.Place{Store: store}}).Stream(t.Context(), options)
	tabletest.Check(t, err)
	t.Cleanup(func() { _, _ = session.Close() })
	return session
}

func commitID(t *testing.T, session *Session, id int) Result {
	t.Helper()
	_, _ = fmt.Fprintf(session, "{\"id\":%d}\n", id) // Flush has any error
	total, err := session.Flush()
	tabletest.Check(t, err)
	return total
}

// vacuumRounds tells a waiting test how each round has ended.
type vacuumRounds chan error

func (r vacuumRounds) note(_ compact.VacuumResult, err error) {
	select {
	case r <- err:
	default:
	}
}

func TestVacuumSparesABatchInDoubt(t *testing.T) {
	t.Parallel()
	store, rounds := &flakyStore{Store: faultstore.Healthy(t, t.TempDir())}, make(vacuumRounds)
	session := streamTo(t, store, SessionOptions{
		Options: Options{TableFormat: lake.Iceberg}, AutoVacuum: retainLittle, Vacuumed: rounds.note,
		Stalled: func(error) {
			store.absent.Store(false)
			_, err := Write(t.Context(), store, []Input{FromReader("rival", strings.NewReader(`{"id":2}`))}, Options{})
			// The last of these rounds begins when both commits are past the retention.
			if _, _, last := <-rounds, <-rounds, <-rounds; err != nil || last != nil {
				t.Error(err, last)
			}
		},
	})
	commitID(t, session, 0)
	store.losing.Store(new(true))
	commitID(t, session, 1)
	testenv.Must(session.Close())
	expectThreeRows(t, store)
}

func TestWithoutLocksAShortRetentionIsRefusedAtOnce(t *testing.T) {
	store := struct{ storage.Store }{faultstore.Healthy(t, t.TempDir())}
	for _, table := range []string{"to be made", "that exists"} {
		_, err := (&Destination{place: writing.Place{Store: store}}).Stream(t.Context(), SessionOptions{AutoVacuum: &lake.Retention{Period: new(time.Minute)}})
		if advised := remedy.Of(err); advised == nil || advised.Remedy != remedy.ForceRetention {
			t.Errorf("a table %s: %v", table, err)
		}
		testenv.Must(Write(t.Context(), store, []Input{FromReader("rows", strings.NewReader(`{"id":1}`))}, Options{}))
	}
}

func TestATableThatWasMovedAwayIsNotVacuumed(t *testing.T) {
	t.Parallel()
	folder, rounds := filepath.Join(t.TempDir(), "table"), make(vacuumRounds)
	session := streamTo(t, testenv.Must(storage.NewLocal(folder, storage.Options{})), SessionOptions{AutoVacuum: retainLittle, Vacuumed: rounds.note})
	commitID(t, session, 0)
	tabletest.Check(t, <-rounds)
	tabletest.Check(t, os.Rename(folder, folder+".kept"))
	if _, err := <-rounds, <-rounds; !errors.Is(err, anchor.ErrAbsent) {
		t.Errorf("a round gave %v", err)
	}
}

func TestManySnapshotsAreWarnedOfOnce(t *testing.T) {
	defer func(many, each int) { manySnapshots, batchesPerCount = many, each }(manySnapshots, batchesPerCount)
	manySnapshots, batchesPerCount = 3, 2
	for format, want := range map[lake.Format]int{lake.Iceberg: 1, lake.Delta: 0} {
		session := streamTo(t, faultstore.Healthy(t, t.TempDir()), SessionOptions{Options: Options{TableFormat: format}})
		var total Result
		for id := range 8 {
			total = commitID(t, session, id)
		}
		if got := total.WarningErrors; len(got) != want || want > 0 && (remedy.Of(got[0]).Remedy != remedy.ExpireSnapshots || !strings.Contains(got[0].Error(), "4 snapshots")) {
			t.Errorf("%s: %v", format, got)
		}
	}
}

// laggingStore lets an append get in before each commit of a compaction, if one comes.
type laggingStore struct {
	storage.Store
	appended chan struct{}
}

func (s laggingStore) PutIfAbsent(ctx context.Context, name string, content io.Reader) error {
	commit := testenv.Must(io.ReadAll(content))
	// The first append to end may be the one that the compaction has built on.
	for i := 0; i < 2 && bytes.Contains(commit, []byte("OPTIMIZE")); i++ {
		select {
		case <-s.appended:
		case <-time.After(100 * time.Millisecond):
		}
	}
	return s.Store.PutIfAbsent(ctx, name, bytes.NewReader(commit))
}

func TestCompactionGetsInBetweenTheCommitsOfABusyStream(t *testing.T) {
	t.Parallel()
	store := laggingStore{faultstore.Healthy(t, t.TempDir()), make(chan struct{})}
	var compacted atomic.Bool
	session := streamTo(t, store, SessionOptions{
		Options: Options{TableFormat: lake.Delta}, AutoCompact: time.Millisecond,
		Compacted: func(result compact.Result, _ error) { compacted.Store(result.Changed()) },
	})
	for id, overtakings := 0, 0; !compacted.Load(); id++ {
		commitID(t, session, id)
		select {
		case store.appended <- struct{}{}:
			overtakings++
		default:
		}
		if overtakings > 20 {
			t.Fatalf("%d appends have overtaken the compaction", overtakings)
		}
	}
}

func TestOnlyAStreamsIcebergTableDeletesOldMetadata(t *testing.T) {
	t.Parallel()
	options := Options{TableFormat: lake.Iceberg, Properties: map[string]string{"write.metadata.previous-versions-max": "1"}}
	streamed, written := t.TempDir(), t.TempDir()
	session := streamTo(t, faultstore.Healthy(t, streamed), SessionOptions{Options: options})
	for id := range 4 {
		commitID(t, session, id)
		_, err := Write(t.Context(), faultstore.Healthy(t, written), []Input{FromReader("rows", strings.NewReader(`{"id":1}`))}, options)
		tabletest.Check(t, err)
	}
	for folder, want := range map[string]int{streamed: 2, written: 4} {
		if left := testenv.Must(filepath.Glob(filepath.Join(folder, "metadata/*.json"))); len(left) != want {
			t.Errorf("the metadata files are %q, want %d", left, want)
		}
	}
}

// The folder stays the same, as an object store's does.
func TestATableThatTookAnothersPlaceIsNotVacuumed(t *testing.T) {
	t.Parallel()
	for _, format := range []lake.Format{lake.Delta, lake.Iceberg} {
		store, options := faultstore.Healthy(t, t.TempDir()), Options{TableFormat: format, Overwrite: true}
		overwrite := func() lake.Version {
			return testenv.Must(Write(t.Context(), store, []Input{FromReader("rows", strings.NewReader(`{"id":9}`))}, options)).Version
		}
		overwrite()
		rounds, resume := make(chan error), make(chan struct{})
		session := streamTo(t, store, SessionOptions{AutoVacuum: retainLittle, Vacuumed: func(_ compact.VacuumResult, err error) {
			select {
			case rounds <- err:
				<-resume
			case <-resume:
			}
		}})
		tabletest.Check(t, <-rounds)
		for _, name := range testenv.Must(filepath.Glob(store.Location() + "/*")) {
			tabletest.Check(t, os.RemoveAll(name))
		}
		first, _ := overwrite(), overwrite()
		resume <- struct{}{}
		err := <-rounds
		close(resume)
		testenv.Must(session.Close())
		if !errors.Is(err, anchor.ErrReplaced) {
			t.Errorf("%s: a round gave %v", format, err)
		}
		_, held, err := lake.Acquire(t.Context(), testenv.Must(tables.Detect(t.Context(), store)), string(first))
		tabletest.Check(t, err)
		tabletest.Check(t, held.Close())
	}
}
