package iceberg_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/write"
)

// forgetful makes a table that keeps two metadata files, at its second version.
func forgetful(t *testing.T) (table lake.Table, path func(name string) string) {
	properties := map[string]string{"write.metadata.previous-versions-max": "1", "write.metadata.delete-after-commit.enabled": "true"}
	table = mustCreate(t, write.Options{Properties: properties}, rows(1)...)
	appendEach(t, table, 2)
	return table, func(name string) string { return filepath.Join(table.Store().Location(), name) }
}

func appendEach(t *testing.T, table lake.Table, ids ...int) {
	for _, id := range ids {
		mustWrite(t, table, write.Options{}, rows(id)...)
	}
}

// watchedMetadata calls a function before each metadata file is opened.
type watchedMetadata struct {
	storage.Store
	opening func(name string)
}

func (s watchedMetadata) Open(ctx context.Context, name string) (storage.File, error) {
	if strings.HasSuffix(name, ".metadata.json") {
		s.opening(name)
	}
	return s.Store.Open(ctx, name)
}

func TestCommitsDeleteOldMetadataAndDoNotReadTheirOwn(t *testing.T) {
	made, path := forgetful(t)
	var opened []string
	appendEach(t, openStore(t, watchedMetadata{made.Store(), func(name string) { opened = append(opened, name) }}), 3, 4, 5)
	tabletest.WantEqual(t, "opened", opened, "metadata/v2.metadata.json")
	tabletest.WantEqual(t, "left", testenv.Must(filepath.Glob(path("metadata/*.json"))), path("metadata/v4.metadata.json"), path("metadata/v5.metadata.json"))
	history := tabletest.History(t, made)
	tabletest.WantRows(t, testenv.Must(made.Snapshot(t.Context(), history[4])), rows(1)...)
}

func TestAReaderWhoseMetadataIsDeletedTakesTheNewer(t *testing.T) {
	table, _ := forgetful(t)
	reader := openStore(t, watchedMetadata{table.Store(), func(name string) {
		if name == "metadata/v2.metadata.json" {
			appendEach(t, table, 3, 4)
		}
	}})
	tabletest.WantRows(t, tabletest.Latest(t, reader, nil), rows(1, 2, 3, 4)...)
}

func TestASlowWriterThatTakesADeletedVersionsNameLosesNoRows(t *testing.T) {
	const base = "metadata/v2.metadata.json"
	for name, meanwhile := range map[string]func(path func(string) string) error{
		"its base is gone": func(func(string) string) error { return nil },
		"its base was left behind": func(path func(string) string) error {
			return os.Rename(path("kept"), path(base))
		},
		"the slow winner of that name has set the hint to it": func(path func(string) string) error {
			return os.WriteFile(path(hint), []byte("3"), 0o600)
		},
		"other slow writers have taken its base's name, and set the hint back": func(path func(string) string) error {
			tabletest.Check(t, os.WriteFile(path(hint), []byte("1"), 0o600))
			return os.WriteFile(path(base), append(testenv.Must(os.ReadFile(path("kept"))), '\n'), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			table, path := forgetful(t)
			tabletest.Check(t, os.Link(path(base), path("kept")))
			appendEach(t, openStore(t, &overtaken{table.Store(), func() {
				appendEach(t, table, 3, 4, 5, 6)
				tabletest.Check(t, meanwhile(path))
			}}), 7)
			tabletest.WantRows(t, tabletest.Latest(t, openStore(t, table.Store()), nil), rows(1, 2, 3, 4, 5, 6, 7)...)
		})
	}
}

// A writer that stalls between its commit and its hint sets the hint back, and the file
// that it names may have been left behind by the deleting.
func TestAHintAtAVersionLeftBehindLosesNoRows(t *testing.T) {
	const old = "metadata/v2.metadata.json"
	for _, writer := range []string{"stalled", "busy", "new"} {
		t.Run(writer, func(t *testing.T) {
			stalled, path := forgetful(t)
			tabletest.Latest(t, stalled, nil)
			tabletest.Check(t, os.Link(path(old), path("kept")))
			busy := openStore(t, stalled.Store())
			appendEach(t, busy, 3, 4, 5, 6)
			tabletest.Check(t, os.Rename(path("kept"), path(old)))
			tabletest.Check(t, os.WriteFile(path(hint), []byte("2"), 0o600))
			tabletest.WantRows(t, tabletest.Latest(t, openStore(t, busy.Store()), nil), rows(1, 2, 3, 4, 5, 6)...)

			appendEach(t, map[string]lake.Table{"stalled": stalled, "busy": busy, "new": openStore(t, busy.Store())}[writer], 7)
			tabletest.WantRows(t, tabletest.Latest(t, openStore(t, busy.Store()), nil), rows(1, 2, 3, 4, 5, 6, 7)...)
		})
	}
}

// keptMetadata refuses to delete the metadata files that it is told to keep.
type keptMetadata struct {
	storage.Store
	kept []string
}

func (s keptMetadata) Delete(ctx context.Context, name string) error {
	if slices.Contains(s.kept, name) {
		return os.ErrPermission
	}
	return s.Store.Delete(ctx, name)
}

func TestFailedDeletesLeaveNoGapForAHintToStopAt(t *testing.T) {
	table, path := forgetful(t)
	appendEach(t, openStore(t, keptMetadata{table.Store(), []string{"metadata/v1.metadata.json", "metadata/v2.metadata.json"}}), 3, 4, 5, 6)
	tabletest.Check(t, os.WriteFile(path(hint), []byte("2"), 0o600))
	healthy := openStore(t, table.Store())
	appendEach(t, healthy, 7)
	tabletest.WantRows(t, tabletest.Latest(t, healthy, nil), rows(1, 2, 3, 4, 5, 6, 7)...)
	tabletest.WantEqual(t, "left", testenv.Must(filepath.Glob(path("metadata/*.json"))), path("metadata/v6.metadata.json"), path("metadata/v7.metadata.json"))
}
