package changes_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/testkit/huditest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/changes"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
	"github.com/lakefs/lakefs/lake/write"
)

// Before table version 8, Hudi orders writes by when they began.
func TestALateHudiWriteIsSeenBesideACompaction(t *testing.T) {
	fixture := huditest.New(t, 6, "MERGE_ON_READ", []huditest.Column{{Name: "id", Type: "string"}})
	first := fixture.Begin()
	first.Base("a", `{"id":"a"}`)
	first.Commit()
	slow, quick := fixture.Begin(), fixture.Begin()
	quick.Log("a", quick.Rows(`{"id":"quick"}`))
	quick.Commit()
	table := must(tables.Open(t.Context(), fixture.Root, storage.Options{}))
	follower := must(changes.Follow(t.Context(), table, "", changes.Options{}))
	defer follower.Close()

	slow.Base("b", `{"id":"slow"}`)
	slow.Commit()
	compaction := fixture.BeginCompaction("a")
	compaction.Base("a", `{"id":"a"}`, `{"id":"quick"}`)
	compaction.Commit()
	var inserted strings.Builder
	err := follower.Until(t.Context(), must(table.Latest(t.Context(), nil)))
	for err == nil {
		var diff *changes.Diff
		if diff, err = follower.Next(t.Context()); err == nil {
			err = diff.WriteInserted(t.Context(), &inserted)
		}
	}
	if want := "{\"id\":\"slow\"}\n"; !errors.Is(err, io.EOF) || inserted.String() != want {
		t.Errorf("the follower gave %q (%v), want %q", &inserted, err, want)
	}
}

// The folder stays the same, as an object store's does.
func TestAFollowerThatIsBehindGivesNoRowOfAnotherTable(t *testing.T) {
	for _, format := range []lake.Format{lake.Native, lake.Delta, lake.Iceberg} {
		folder := t.TempDir()
		store := must(storage.NewLocal(folder, storage.Options{}))
		fill := func() (versions []lake.Version) {
			for range 4 {
				inputs := []write.Input{write.FromReader("rows", strings.NewReader(`{"id":1}`))}
				versions = append(versions, must(write.Write(t.Context(), store, inputs, write.Options{TableFormat: format})).Version)
			}
			return versions
		}
		first := fill()[0]
		follower := must(changes.Follow(t.Context(), must(tables.Detect(t.Context(), store)), string(first), changes.Options{}))
		must(follower.Next(t.Context()))
		for _, name := range must(filepath.Glob(folder + "/*")) {
			if err := os.RemoveAll(name); err != nil {
				t.Fatal(err)
			}
		}
		fill()
		if diff, err := follower.Next(t.Context()); !errors.Is(err, lake.ErrConflict) && !errors.Is(err, lake.ErrExpired) {
			t.Errorf("%s: the follower gave %+v, %v", format, diff, err)
		}
		_ = follower.Close()
	}
}

func TestAFollowerFromTheEmptyTableHoldsItsPlace(t *testing.T) {
	for _, format := range []lake.Format{lake.Native, lake.Iceberg} {
		store := must(storage.NewLocal(t.TempDir(), storage.Options{}))
		for _, row := range []string{`{"id":1}`, `{"id":2}`, `{"id":3}`} {
			inputs := []write.Input{write.FromReader("rows", strings.NewReader(row))}
			must(write.Write(t.Context(), store, inputs, write.Options{TableFormat: format, Overwrite: true}))
		}
		follower := must(changes.Follow(t.Context(), must(tables.Detect(t.Context(), store)), "0", changes.Options{}))
		var inserted strings.Builder
		for range 3 {
			diff := must(follower.Next(t.Context()))
			must(compact.Vacuum(t.Context(), must(tables.Detect(t.Context(), store)), lake.Retention{Period: new(time.Duration(0)), Force: true}))
			if err := diff.WriteInserted(t.Context(), &inserted); err != nil {
				t.Fatalf("%s: %v", format, err)
			}
		}
		if _ = follower.Close(); strings.Count(inserted.String(), "\n") != 3 {
			t.Errorf("%s: the follower gave %q", format, &inserted)
		}
	}
}
