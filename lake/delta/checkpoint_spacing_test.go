package delta_test

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakefs/lakefs/internal/testkit/faultstore"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/write"
)

// listCounter counts listings.
type listCounter struct {
	storage.Store
	listings int
}

func (s *listCounter) List(ctx context.Context, folder string, depth storage.Depth) iter.Seq2[storage.Info, error] {
	s.listings++
	return s.Store.List(ctx, folder, depth)
}

func TestOneWritersLargeCheckpointsAreSpacedAndListNoLog(t *testing.T) {
	const tombstones = 1500
	for interval, want := range map[string][]int{"": {10, 30, 50}, "10": {10, 20, 30, 40, 50}} {
		folder := t.TempDir()
		logFile := func(version int, suffix string) string {
			return filepath.Join(folder, "_delta_log", fmt.Sprintf("%020d.%s", version, suffix))
		}
		row := func() []write.Input { return []write.Input{write.FromReader("rows", strings.NewReader(`{"id":1}`))} }
		store, options := &listCounter{Store: faultstore.Healthy(t, folder)}, write.Options{TableFormat: lake.Delta}
		if interval != "" {
			options.Properties = map[string]string{"delta.checkpointInterval": interval}
		}
		testenv.Must(write.Write(t.Context(), store, row(), options))
		var removes []byte
		for i := range tombstones {
			removes = fmt.Appendf(removes, `{"remove":{"path":"%d.parquet","deletionTimestamp":%d,"dataChange":false}}`+"\n", i, int64(1)<<50)
		}
		tabletest.Check(t, os.WriteFile(logFile(1, "json"), removes, fs.ModePerm))

		destination := write.Destination{Table: openStore(t, store)}
		var got []int
		for version := 2; version <= 50; version++ {
			if store.listings = 0; version == 41 {
				tabletest.Check(t, os.Remove(logFile(got[len(got)-1], "checkpoint.parquet")))
			}
			testenv.Must(destination.Write(t.Context(), row(), write.Options{}))
			if version > 10 && version <= 40 && store.listings > 0 {
				t.Errorf("commit %d listed the log", version)
			}
			if actions, err := parquet.ReadFile[struct {
				Remove *struct {
					Path string `parquet:"path,optional"`
				} `parquet:"remove"`
			}](logFile(version, "checkpoint.parquet")); err == nil {
				// Beside the tombstones, it has the protocol, the metadata and a file for each write.
				if got = append(got, version); len(actions) != tombstones+2+version {
					t.Errorf("checkpoint %d has %d actions", version, len(actions))
				}
			}
		}
		tabletest.WantEqual(t, "checkpoints at the interval "+interval, got, want...)
	}
}
