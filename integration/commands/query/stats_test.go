package query

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

type shape struct {
	Key                            string
	Rows, Bytes, Files, Partitions int
	Min                            int `json:"min_bytes"`
	Median                         int `json:"median_bytes"`
	Mean                           int `json:"mean_bytes"`
	Max                            int `json:"max_bytes"`
	Small                          int `json:"small_files"`
	Opened                         int `json:"files_opened"`
}

type advised struct {
	Advice      string
	Reclaimable int `json:"reclaimable_bytes"`
}

// rowOfSize returns a row that takes exactly size bytes.
func rowOfSize(key string, size int) string {
	return fmt.Sprintf(`{"k":%q,"pad":%q}`+"\n", key, strings.Repeat("x", size-len(key)-18))
}

func TestStatsShowWhatTheMeanHides(t *testing.T) {
	table := filepath.Join(t.TempDir(), "lake")
	for _, size := range []int{100, 200, 300, 400, 99_000} {
		harness.Pipe(t, rowOfSize("a", size), "write", table, "--partition-by", "k")
	}
	want := shape{Rows: 5, Bytes: 100_000, Files: 5, Partitions: 1, Min: 100, Median: 300, Mean: 20_000, Max: 99_000, Small: 3}
	if got := harness.JSON[shape](t, "stats", table, "--small", "400"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, want := range []string{"median 300B", "0B to 1KiB", "█", "k=a", "advice: compact"} {
		if out := harness.Run(t, "stats", table); !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	harness.Run(t, "compact", table)
	if got := harness.JSON[advised](t, "stats", table); got != (advised{Reclaimable: 100_000}) {
		t.Errorf("after compaction: %+v", got)
	}
}

func TestAdviceNamesABadKey(t *testing.T) {
	var fine strings.Builder
	for i := range 120 {
		fine.WriteString(rowOfSize(fmt.Sprint(i), 50))
	}
	for want, rows := range map[string]string{
		"too fine":             fine.String(),
		"dwarfs the rest: k=b": rowOfSize("a", 50) + rowOfSize("b", 5000) + rowOfSize("c", 50),
	} {
		table := filepath.Join(t.TempDir(), "lake")
		harness.Pipe(t, rows, "write", table, "--partition-by", "k")
		if got := harness.JSON[advised](t, "stats", table).Advice; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTriedKeysForetellRepartition(t *testing.T) {
	for _, key := range []string{"pad", "day,pad", ""} {
		table := weekLake(t)
		const query = "pad=xx"
		tried := harness.JSON[shape](t, "stats", table, "--try-key", key, "--where", query, "--memory", "1KiB")
		harness.Run(t, "repartition", table, "--by", key)
		actual := harness.JSON[shape](t, "stats", table)
		actual.Key, actual.Opened = key, len(listFiles(t, table, "--where", query))
		if tried != actual {
			t.Errorf("foretold %+v, got %+v", tried, actual)
		}
	}
}

func TestTriedBucketsAndTruncationsForetellRepartition(t *testing.T) {
	var rows strings.Builder
	for id := range 40 {
		fmt.Fprintf(&rows, `{"id":%d,"name":"%dx"}`+"\n", id, id%5)
	}
	table := filepath.Join(t.TempDir(), "table")
	harness.Pipe(t, rows.String(), "write", table, "--table-format", "iceberg")
	const key, query = "b=bucket(3,id),n=truncate(1,name)", "b=1 AND n != 2"
	trial := harness.Exec(t, harness.Command("stats", table, "--json", "--try-key", key, "--where", query))
	if trial.Stderr != "" {
		t.Fatalf("the trial says %q", trial.Stderr)
	}
	tried := harness.DecodeLines[shape](t, trial.Stdout)[0]
	harness.Run(t, "repartition", table, "--by", key)
	partitions, opened := harness.JSON[shape](t, "stats", table).Partitions, len(listFiles(t, table, "--where", query))
	if tried.Partitions != partitions || tried.Opened != opened || opened == 0 {
		t.Errorf("foretold %+v, got %d partitions and %d files opened", tried, partitions, opened)
	}
	harness.Fails(t, 2, `no column "idd"`, "stats", table, "--try-key", "b=bucket(3,idd)")
	harness.Fails(t, 2, "a native lake has no schema", "stats", weekLake(t), "--try-key", "b=bucket(3,day)")
}

func TestTriedKeysOnFlights(t *testing.T) {
	table := filepath.Join(t.TempDir(), "lake")
	harness.Run(t, "write", table, testenv.Shared(t, "data/flights.jsonl.gz"))
	got := harness.DecodeLines[shape](t, harness.Run(t, "stats", table, "--json", "--where", "day=2001-02-14",
		"--try-key", "day=date(date)", "--try-key", "day=date(date),origin", "--try-key", "origin"))
	if len(got) != 3 || got[0].Partitions != 90 || got[0].Opened != 1 || got[1].Partitions != 6901 || got[2].Partitions != 220 {
		t.Errorf("got %+v", got)
	}
	if commits := harness.Lines(harness.Run(t, "log", table)); len(commits) != 1 {
		t.Errorf("the trial committed: %v", commits)
	}
}
