package stream

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

type change struct {
	Change  string         `json:"change"`
	Version string         `json:"version"`
	Row     jsontext.Value `json:"row"`
}

// apply returns rows as the lines of a diff leave them. It fails on a change that is not net.
func apply(t *testing.T, rows []string, changes []change) []string {
	t.Helper()
	rows, kinds := slices.Clone(rows), map[string]string{}
	for _, c := range changes {
		row := string(c.Row)
		i := slices.Index(rows, row)
		switch seen := kinds[c.Version+row]; {
		case seen != "" && seen != c.Change:
			t.Fatalf("%s is both inserted and deleted", row)
		case c.Change == "insert":
			rows = append(rows, row)
		case i < 0:
			t.Fatalf("%s is deleted, and is not there", row)
		default:
			rows = slices.Delete(rows, i, i+1)
		}
		kinds[c.Version+row] = c.Change
	}
	return rows
}

func diff(t *testing.T, args ...string) []change {
	t.Helper()
	return harness.DecodeLines[change](t, harness.Run(t, append([]string{"diff"}, args...)...))
}

// history is a table, and the rows that a model gives each of its versions.
type history struct {
	versions []string
	rows     [][]string
	inserted []string
}

func (h *history) step(t *testing.T, random *rand.Rand, table string, flags []string) {
	var rows, fresh []string
	if len(h.rows) > 0 {
		rows = slices.Clone(h.rows[len(h.rows)-1])
	}
	remove := func(id int) {
		rows = slices.DeleteFunc(rows, func(row string) bool { return strings.HasPrefix(row, fmt.Sprintf(`{"id":%d,`, id)) })
	}
	ids := random.Perm(30)[:8]
	for _, id := range ids {
		fresh = append(fresh, fmt.Sprintf(`{"id":%d,"p":"p%d","q":"q%d","step":%d}`, id, id%3, id%2, len(h.rows)))
	}
	// Each kind of commit comes once, and then any.
	kind := random.IntN(5)
	if len(h.rows) < 6 {
		kind = max(len(h.rows)-1, 0)
	}
	switch kind {
	case 0:
		fresh = append(fresh, fresh[:2]...)
		write(t, table, strings.Join(fresh, "\n"), flags...)
	case 1:
		for _, id := range ids {
			remove(id)
		}
		write(t, table, strings.Join(fresh, "\n"), "--upsert", "id")
	case 2:
		fresh = nil
		remove(ids[0])
		remove(ids[1])
		harness.Run(t, "delete", table, "--where", fmt.Sprintf("id IN (%d, %d)", ids[0], ids[1]))
	case 3:
		fresh = nil
		harness.Run(t, "compact", table)
	case 4:
		fresh = nil
		harness.Run(t, "repartition", table, "--by", []string{"p", "q", "q,p"}[random.IntN(3)])
	}
	h.versions, h.rows, h.inserted = append(h.versions, versions(t, table)[0].Version), append(h.rows, append(rows, fresh...)), append(h.inserted, fresh...)
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed, flags := range [][]string{
		{"--table-format=lakefs"}, {"--table-format=delta"}, {"--table-format=iceberg"},
		{"--table-format=delta", "--property=delta.enableDeletionVectors=true"}, {"--table-format=iceberg", "--property=format-version=3"},
	} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			t.Parallel()
			table, random, h := newPlace(t), rand.New(rand.NewPCG(uint64(seed), 1)), new(history)
			h.step(t, random, table, append(flags, "--partition-by=p"))
			follower, differ := harness.Start(t, "cat", table, "--at", h.versions[0], "--follow"), harness.Start(t, "diff", table, h.versions[0], "--follow")
			for range 13 {
				h.step(t, random, table, nil)
			}
			for n := range 30 {
				from, to := random.IntN(len(h.rows)), random.IntN(len(h.rows))
				// With so little memory, every row that differs is spilled.
				changes := diff(t, table, h.versions[from], h.versions[to], "--memory", []string{"512MiB", "512MiB", "1KiB"}[n%3])
				expect(t, fmt.Sprint("step ", from, " changed to ", to), sorted(apply(t, h.rows[from], changes)), sorted(h.rows[to]))
				if n%5 == 0 {
					expect(t, "count", harness.Run(t, "diff", table, h.versions[from], h.versions[to], "--count"), fmt.Sprintln(len(changes)))
					want := slices.DeleteFunc(changes, func(c change) bool { return !strings.Contains(string(c.Row), `"q1"`) })
					expect(t, "changes that match", len(diff(t, table, h.versions[from], h.versions[to], "--where", "q=q1")), len(want))
				}
			}
			const last = `{"id":99,"p":"p0","q":"q0","step":99}`
			write(t, table, last)
			follower.Out.Await(t, last)
			differ.Out.Await(t, last)
			followed := harness.Lines(follower.Out.String())
			expect(t, "followed", sorted(followed), sorted(append(h.inserted, last)))
			stepOf := func(row string) (step int) {
				testenv.Must(fmt.Sscanf(row[strings.Index(row, "step"):], `step":%d`, &step))
				return step
			}
			expect(t, "in the order of commits", slices.IsSortedFunc(followed, func(a, b string) int { return stepOf(a) - stepOf(b) }), true)
			expect(t, "since", sorted(harness.Lines(harness.Run(t, "cat", table, "--since", h.versions[0]))), sorted(followed[len(h.rows[0]):]))
			expect(t, "followed changes", sorted(apply(t, h.rows[0], harness.DecodeLines[change](t, differ.Out.String()))),
				sorted(append(h.rows[len(h.rows)-1], last)))
		})
	}
}

func TestACompactionIsNotRead(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		dataFiles := func() []string {
			return harness.Lines(harness.Shell(t, "", `find "$1" -name '*.jsonl' -o -name '*.parquet'`, table))
		}
		first := write(t, table, rows(1, 100), format).Version
		spoilt := dataFiles()
		second := write(t, table, rows(101, 101)).Version
		before := dataFiles()
		harness.Run(t, "compact", table)
		compacted := versions(t, table)[0].Version
		spoilt = append(spoilt, slices.DeleteFunc(dataFiles(), func(name string) bool { return slices.Contains(before, name) })...)
		write(t, table, rows(102, 102))
		for _, name := range spoilt {
			harness.Shell(t, "", `rm -f "$1"; echo spoilt > "$1"`, name)
		}
		expect(t, "changes of the compaction", len(diff(t, table, second, compacted)), 0)
		expect(t, "changes around it", sorted(apply(t, nil, diff(t, table, first))), sorted(harness.Lines(rows(101, 102))))
		expect(t, "rows since", harness.Run(t, "cat", table, "--since", first), rows(101, 102))
		expect(t, "their count", harness.Run(t, "cat", table, "--since", first, "--count"), "2\n")
		expect(t, "as CSV", harness.Run(t, "cat", table, "--since", first, "--format", "csv", "--limit", "1"), "id\n101\n")
	})
}

func TestANewColumnChangesNoRow(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"delta", "iceberg"} {
		table := newPlace(t)
		first := write(t, table, rows(1, 3), "--table-format", format).Version
		last := write(t, table, `{"id":4,"b":"x"}`, "--add-columns").Version
		expect(t, format+" backwards", harness.Run(t, "diff", table, last, first), `{"change":"delete","row":{"id":4,"b":"x"}}`+"\n")
		harness.Run(t, "delete", table, "--where", "id=2")
		expect(t, format, harness.Run(t, "diff", table, first),
			`{"change":"delete","row":{"id":2,"b":null}}`+"\n"+`{"change":"insert","row":{"id":4,"b":"x"}}`+"\n")
		expect(t, format+" since", harness.Run(t, "cat", table, "--since", first, "--columns", "b"), `{"b":"x"}`+"\n")
	}
}

func TestRowsAreComparedWholeAndShownInPart(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		first := write(t, table, `{"id":1,"v":1}`+"\n"+`{"id":2,"v":1}`+"\n"+`{"id":3,"v":1}`, format).Version
		write(t, table, `{"id":2,"v":2}`+"\n"+`{"id":3,"v":2}`, "--upsert", "id")
		expect(t, "rows", harness.Run(t, "cat", table, "--since", first, "--columns", "id", "--where", "id<3", "--follow", "--limit", "1"), rows(2, 2))
	})
}

func TestAFollowerHoldsItsPlaceAndSaysWhereItStopped(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		first := write(t, table, rows(1, 1), format).Version
		follower := harness.Start(t, "cat", table, "--follow")
		follower.Out.Await(t, rows(1, 1))
		pause(t, follower)
		write(t, table, rows(2, 2))
		write(t, table, rows(3, 3))
		harness.Run(t, "compact", table)
		vacuum(t, table)
		last := write(t, table, rows(4, 4)).Version
		follower.Signal(syscall.SIGCONT)
		follower.Out.Await(t, rows(1, 4))
		harness.Eventually(t, "the follower lets vacuum have what it has printed", func() bool {
			vacuum(t, table)
			return try(t, "", "cat", table, "--at", first).Status != 0
		})
		follower.Signal(syscall.SIGTERM)
		follower.Status()
		mentions(t, follower.Err.String(), "--since ")
		_, resume, _ := strings.Cut(follower.Err.String(), "--since ")
		write(t, table, rows(5, 5))
		expect(t, "rows after "+last, harness.Run(t, "cat", table, "--since", strings.Fields(resume)[0]), rows(5, 5))
	})
}

func TestAVacuumedVersionIsAnError(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		first := write(t, table, `{"id":1,"a":1}`, format, "--partition-by", "id").Version
		write(t, table, rows(2, 2))
		write(t, table, rows(2, 2))
		harness.Run(t, "compact", table)
		vacuum(t, table)
		for _, more := range [][]string{nil, {"--follow"}} {
			got := try(t, "", append([]string{"cat", table, "--since", first}, more...)...)
			expect(t, "status", got.Status, 1)
			expect(t, "it says so: "+got.Stderr, strings.Contains(got.Stderr, "expired") || strings.Contains(got.Stderr, "no such version"), true)
		}
	})
}

func TestAReplacedTableEndsAFollower(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		first := write(t, table, rows(1, 1), format).Version
		follower := harness.Start(t, "cat", table, "--follow")
		follower.Out.Await(t, rows(1, 1))
		pause(t, follower)
		harness.Shell(t, "", `mv "$1" "$1.old"`, table)
		for id := 7; id <= 9; id++ {
			write(t, table, rows(id, id), format)
		}
		follower.Signal(syscall.SIGCONT)
		expect(t, "status", follower.Status(), 3)
		mentions(t, follower.Err.String(), "replaced", "stopped at version "+first)
		expect(t, "rows", follower.Out.String(), rows(1, 1))
	})
}

func TestARollbackEndsAFollower(t *testing.T) {
	t.Parallel()
	table := newPlace(t)
	first := write(t, table, rows(1, 1), "--table-format", "iceberg").Version
	write(t, table, rows(2, 2))
	follower := harness.Start(t, "cat", table, "--follow")
	follower.Out.Await(t, rows(1, 2))
	harness.Run(t, "restore", table, "--to", first)
	expect(t, "status", follower.Status(), 3)
	mentions(t, follower.Err.String(), "rolled back")
}

func TestAnIdleFollowerEndsWithItsPipe(t *testing.T) {
	t.Parallel()
	table := newPlace(t)
	write(t, table, rows(1, 1))
	reader, writer, _ := os.Pipe()
	var stderr harness.Printed
	follower := harness.Command("cat", table, "--follow")
	follower.Stdout, follower.Stderr = writer, &stderr
	expect(t, "start", follower.Start(), nil)
	_ = writer.Close()
	expect(t, "row", testenv.Must(bufio.NewReader(reader).ReadString('\n')), rows(1, 1))
	_ = reader.Close()
	expect(t, "end", follower.Wait(), nil)
	expect(t, "words", stderr.String(), "")
}
