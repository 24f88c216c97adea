package rowchanges

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/harness"
)

// kinds has the flags that make each kind of table with a schema.
var kinds = map[string][]string{
	"delta":                {"--table-format", "delta"},
	"delta with a feed":    {"--table-format", "delta", "--property", "delta.enableChangeDataFeed=true"},
	"delta with vectors":   {"--table-format", "delta", "--property", "delta.enableDeletionVectors=true"},
	"iceberg":              {"--table-format", "iceberg"},
	"iceberg with lineage": {"--table-format", "iceberg", "--property", "format-version=3"},
	"iceberg with vectors": {
		"--table-format", "iceberg", "--property", "format-version=3",
		"--property", "write.delete.mode=merge-on-read", "--property", "write.merge.mode=merge-on-read",
	},
}

func tagged(tag string, day int, ids ...int) string {
	var text strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&text, `{"id":%d,"day":%d,"tag":"%s%[1]d"}`+"\n", id, day, tag)
	}
	return text.String()
}

// eachKind runs a test on tables that have ids 1 to 6 in two files of day 1, and 7 and 8 in one of day 2.
func eachKind(t *testing.T, test func(t *testing.T, table string, vectors bool)) {
	for name, flags := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			table := filepath.Join(t.TempDir(), "table")
			write(t, table, tagged("old", 1, 1, 2, 3)+tagged("old", 2, 7, 8), append([]string{"--partition-by", "day"}, flags...)...)
			write(t, table, tagged("old", 1, 4, 5, 6))
			test(t, table, strings.HasSuffix(name, "vectors"))
		})
	}
}

func wantSorted(t *testing.T, table, rows string) {
	t.Helper()
	want(t, "rows", fmt.Sprint(harness.SortedLines(harness.Run(t, "cat", table))), fmt.Sprint(harness.SortedLines(rows)))
}

func TestTypedDeleteRefusesTextForANumber(t *testing.T) {
	for _, format := range []string{"delta", "iceberg"} {
		table, rows := filepath.Join(t.TempDir(), "table"), tagged("old", 1, 1, 2)
		write(t, table, rows, "--table-format", format)
		harness.Fails(t, 2, `"id" holds numbers, but '1' is text`, "delete", table, "--where", "id != '1'")
		wantSorted(t, table, rows)
	}
}

func TestTypedDeleteTouchesOnlyWhatItMust(t *testing.T) {
	eachKind(t, func(t *testing.T, table string, vectors bool) {
		expected := result{RowsDeleted: 3, FilesRemoved: 2, FilesAdded: 1}
		if vectors {
			expected.FilesAdded = 0
		}
		for _, flags := range [][]string{{"--dry-run"}, nil} {
			got := harness.JSON[result](t, append([]string{"delete", table, "--where", "id=2 OR day=2"}, flags...)...)
			got.Version = ""
			want(t, "delete", got, expected)
		}
		wantSorted(t, table, tagged("old", 1, 1, 3, 4, 5, 6))
		// The position of this row counts the one that has gone.
		last := harness.JSON[result](t, "delete", table, "--where", "id=3")
		wantSorted(t, table, tagged("old", 1, 1, 4, 5, 6))
		want(t, "an idle delete", harness.JSON[result](t, "delete", table, "--where", "id=3"), result{Version: last.Version})

		harness.Fails(t, 2, `no column "di"`, "delete", table, "--where", "di IS NULL")
		harness.Fails(t, 2, `no column "di"`, "write", table, "--overwrite", "--where", "di IS NULL")
		harness.Fails(t, 2, `no column "di"`, "write", table, "--upsert", "id,di")
	})
}

func TestTypedUpsertOverwriteAndRestore(t *testing.T) {
	eachKind(t, func(t *testing.T, table string, _ bool) {
		// Two new rows match one stored row, and the last lies in another partition.
		upsert := write(t, table, tagged("lost", 1, 2, 9)+tagged("new", 2, 9, 2, 8), "--upsert", "id")
		upserted := tagged("old", 1, 1, 3, 4, 5, 6) + tagged("old", 2, 7) + tagged("new", 2, 2, 8, 9)
		wantSorted(t, table, upserted)
		harness.Fails(t, 1, `no value for "id"`, "write", table, inputFile(t, `{"day":1}`), "--upsert", "id")

		harness.Fails(t, 1, "line 2: the row does not match", "write", table, inputFile(t, tagged("x", 1, 5, 1)), "--overwrite", "--where", "day=1 AND id>3")
		write(t, table, tagged("over", 1, 10), "--overwrite", "--where", "day=1 AND id>2")
		wantSorted(t, table, tagged("old", 1, 1)+tagged("over", 1, 10)+tagged("old", 2, 7)+tagged("new", 2, 2, 8, 9))
		write(t, table, tagged("only", 3, 11), "--overwrite")
		wantSorted(t, table, tagged("only", 3, 11))
		harness.Run(t, "restore", table, "--to", upsert.Version)
		wantSorted(t, table, upserted)
		harness.Run(t, "repartition", table, "--by", "tag")
		wantSorted(t, table, upserted)
	})
}

func TestATypedUpsertSpills(t *testing.T) {
	const count = 60_000
	var all, even, odd []int
	for id := 10; id < count; id += 2 {
		all, even, odd = append(all, id, id+1), append(even, id), append(odd, id+1)
	}
	eachKind(t, func(t *testing.T, table string, _ bool) {
		write(t, table, tagged("old", 1, all...), "--overwrite")
		write(t, table, tagged("lost", 1, even...)+tagged("new", 2, even...), "--upsert", "id", "--memory", "1MiB")
		wantSorted(t, table, tagged("old", 1, odd...)+tagged("new", 2, even...))
	})
}

func TestDeletedRowsLeaveEveryDataFile(t *testing.T) {
	eachKind(t, func(t *testing.T, table string, _ bool) {
		ids := make([]int, 500)
		for i := range ids {
			ids[i] = 100 + i
		}
		write(t, table, tagged("many", 3, ids...)+tagged("secret", 3, 99))
		harness.Run(t, "delete", table, "--where", "id=99")
		// Every Parquet file is read, whether the table names it or not.
		stored := func() string {
			lake := filepath.Join(t.TempDir(), "lake")
			return harness.Shell(t, table, `find . -name '*.parquet' -not -path './_delta_log/*' -print0 | xargs -0 lakefs write -q "$1" && lakefs cat "$1"`, lake)
		}
		want(t, "stored before", strings.Contains(stored(), "secret"), true)
		harness.Run(t, "compact", table)
		harness.Run(t, "vacuum", table, "--retain", "0", "--force")
		want(t, "stored afterwards", strings.Contains(stored(), "secret"), false)
		want(t, "rows", harness.Run(t, "cat", table, "--count"), "508\n")
	})
}
