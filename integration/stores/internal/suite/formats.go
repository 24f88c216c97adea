package suite

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/cloudtest"
	"github.com/lakefs/lakefs/integration/internal/corpus"
	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/integration/internal/peer"
)

//go:embed delta_rs.py
var deltaScript string

func (s suite) corpus(t *testing.T) {
	for _, format := range corpus.Formats {
		for i, table := range corpus.Tables(t, format) {
			t.Run(table.String(), func(t *testing.T) { s.checkTable(t, table, i%s.corpusStride == 0) })
		}
	}
}

// checkTable uploads a table of the corpus and checks its rows. If thorough, it
// checks them on a mount too, and a Delta table's after compaction and vacuum.
func (s suite) checkTable(t *testing.T, table *corpus.Table, thorough bool) {
	url := s.Upload(t, table.Unpack(t))
	if table.Refused() {
		harness.Fails(t, 4, "ORC", "cat", url)
		return
	}
	table.CheckRows(t, "cat", harness.Run(t, "cat", url))
	if !thorough {
		return
	}
	table.CheckTextView(t, url)
	if table.Format == "delta" && harness.Exec(t, harness.Command("compact", url)).Status != 4 {
		harness.Run(t, "vacuum", url, "--retain", "0", "--force")
		table.CheckRows(t, "cat after compact and vacuum", harness.Run(t, "cat", url))
	}
}

func (s suite) deltaRS(t *testing.T) {
	python, folder := peer.Start(t, "delta", deltaScript), filepath.Join(t.TempDir(), "table")
	python.Call(t, nil, "append_each", folder, 4)
	table := s.Upload(t, folder)
	s.Proxy(t).Break(cloudtest.BadNetwork(8))
	harness.Run(t, "compact", table)
	harness.Run(t, "vacuum", table, "--retain", "0", "--force")
	var got struct {
		Files int
		IDs   []int
	}
	python.Call(t, &got, "read", table, s.DeltaOptions())
	if got.Files != 2 || !slices.Equal(got.IDs, []int{0, 1, 2, 3}) {
		t.Errorf("delta-rs finds %+v", got)
	}
}

func (s suite) writtenDelta(t *testing.T) {
	table := s.NewTable()
	for id := range 3 {
		rows := fmt.Sprintf(`{"id":%d,"part":"a b"}`+"\n"+`{"id":%d,"part":"c"}`, id, id+10)
		harness.Pipe(t, rows, "write", table, "--table-format", "delta", "--partition-by", "part", "--property", "delta.checkpointInterval=2")
	}
	harness.Run(t, "compact", table)
	harness.Run(t, "delete", table, "--where", "id=11")
	harness.Run(t, "vacuum", table, "--retain", "0", "--force")
	var got struct {
		Files int
		IDs   []int
	}
	peer.Start(t, "delta", deltaScript).Call(t, &got, "read", table, s.DeltaOptions())
	if got.Files != 2 || !slices.Equal(got.IDs, []int{0, 1, 2, 10, 12}) {
		t.Errorf("delta-rs finds %+v", got)
	}
}
