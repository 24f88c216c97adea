package stream

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

func TestRowsAreCommittedAsTheyCome(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		writer := harness.Start(t, "write", table, format, "--commit-every", "10ms", "--json")
		writer.Send(rows(1, 1) + `{"id"`)
		awaitRows(t, table, rows(1, 1))
		writer.Send(":2}\n\n")
		awaitRows(t, table, rows(1, 2))
		writer.Send("\n")
		time.Sleep(100 * time.Millisecond)
		_ = writer.In.Close()
		expect(t, "status", writer.Status(), 0)
		expect(t, "commits, of which a quiet stream makes none", len(versions(t, table)), 2)
		expect(t, "lines printed", len(harness.DecodeLines[written](t, writer.Out.String())), 2)
	})
}

func TestEveryFormStreams(t *testing.T) {
	t.Parallel()
	member := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		testenv.Must(io.WriteString(w, text))
		_ = w.Close()
		return packed.String()
	}
	type flusher = interface {
		io.Writer
		Flush() error
	}
	flushed := func(open func(io.Writer) flusher) (parts []string) {
		var packed bytes.Buffer
		w := open(&packed)
		for _, text := range []string{"id,a\n1,x\n", "2,\"y\nz\"\n"} {
			testenv.Must(io.WriteString(w, text))
			_ = w.Flush()
			parts = append(parts, string(packed.Next(packed.Len())))
		}
		return parts
	}
	const first, second = `{"id":1,"a":"x"}` + "\n", `{"id":2,"a":"y\nz"}` + "\n"
	for name, parts := range map[string][]string{
		"csv":          {"id,a\r\n1,x\r\n", "2,\"y\nz\"\r\n"},
		"array":        {`[{"id":1,"a":"x"}`, `,{"id":2,"a":"y\nz"}`},
		"pretty":       {"{\n \"id\": 1,\n \"a\": \"x\"\n}\n", "{\n \"id\": 2,\n \"a\": \"y\\nz\"\n}\n"},
		"gzip members": {member(first), member(second)},
		"gzip":         flushed(func(w io.Writer) flusher { return gzip.NewWriter(w) }),
		"zstd":         flushed(func(w io.Writer) flusher { return testenv.Must(zstd.NewWriter(w)) }),
	} {
		for _, format := range []string{"lakefs", "delta"} {
			t.Run(name+"/"+format, func(t *testing.T) {
				t.Parallel()
				table := newPlace(t)
				writer := harness.Start(t, "write", table, "--table-format", format, "--commit-every", "10ms")
				writer.Send(parts[0])
				awaitRows(t, table, first)
				writer.Send(parts[1])
				awaitRows(t, table, first+second)
			})
		}
	}
}

func TestASignalCommitsTheWholeRows(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
			writer := harness.Start(t, "write", table, format, "--commit-every", "1h")
			// More than a pipe holds, so the writer has read the rows and is past its start.
			writer.Send(rows(10*i+1, 10*i+10) + `{"id":` + strings.Repeat(" ", 1<<20))
			writer.Signal(signal)
			expect(t, "status", writer.Status(), 0)
			expect(t, "rows", harness.Run(t, "cat", table), rows(1, 10*i+10))
		}
	})
}

func TestASignalSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	// More than a pipe holds, so the writer has read what comes before.
	padding := strings.Repeat(" ", 1<<20)
	for name, c := range map[string]struct{ input, rows, warning string }{
		"whole but for its newline": {rows(1, 1) + `{"id":2}`, rows(1, 2), ""},
		"jsonl":                     {rows(1, 1) + `{"id":2`, rows(1, 1), "from line 2 on"},
		"array":                     {"[{\"id\":1},\n{\"id\":2", rows(1, 1), "from line 2 on"},
		"csv":                       {"id,a\n1,x\n2,y", rows(1, 1), "from line 3 on"},
		"csv with an open quote":    {"id,a\n1,x\n2,\"y\n3,z\n", rows(1, 1), "from line 3 on"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			table := newPlace(t)
			writer := harness.Start(t, "write", table, "--commit-every", "10ms")
			writer.Send(c.input + padding)
			writer.Out.Await(t, "wrote")
			writer.Signal(syscall.SIGTERM)
			expect(t, "status", writer.Status(), 0)
			expect(t, "rows", harness.Run(t, "cat", table, "--columns", "id"), c.rows)
			expect(t, "it warns", strings.Contains(writer.Err.String(), "left out"), c.warning != "")
			mentions(t, writer.Err.String(), c.warning)
		})
	}
}

func TestEveryWholeRowOfACutGzipStreamIsCommitted(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testenv.Must(io.WriteString(w, "id,a\n"))
	for id := range 9000 {
		testenv.Must(fmt.Fprintf(w, "%d,%d\n", id, id*id))
	}
	_ = w.Close()
	cut, table := packed.String()[:packed.Len()*9/10], newPlace(t)
	text, _ := io.ReadAll(testenv.Must(gzip.NewReader(strings.NewReader(cut))))
	mentions(t, try(t, cut, "write", table, "--commit-every", "1h").Stderr, "cut short")
	expect(t, "rows", harness.Run(t, "cat", table, "--count"), fmt.Sprintln(bytes.Count(text, []byte("\n"))-1))
}

func TestAFullFileIsCommittedEarly(t *testing.T) {
	t.Parallel()
	table := newPlace(t)
	writer := harness.Start(t, "write", table, "--commit-every", "1h", "--target-size", "1KiB")
	writer.Send(rows(1, 200))
	awaitRows(t, table, rows(1, 200))
}

func TestABadRow(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		got := try(t, rows(1, 3)+"\n{oops\n"+rows(4, 5), "write", table, format, "--commit-every", "1h")
		expect(t, "status", got.Status, 1)
		mentions(t, got.Stderr, "line 5", "3 rows before that line were committed", "--rejects")
		expect(t, "times that the commit is told of", strings.Count(got.Stderr, " committed"), 1)
		expect(t, "rows", harness.Run(t, "cat", table), rows(1, 3))

		mentions(t, try(t, "{oops\n", "write", newPlace(t), format, "--commit-every", "1h").Stderr, "line 1")

		table, rejects := newPlace(t), filepath.Join(t.TempDir(), "bad")
		writer := harness.Start(t, "write", table, format, "--format", "jsonl", "--commit-every", "10ms", "--rejects", rejects)
		writer.Send("oops\n")
		writer.Err.Await(t, "line 1")
		writer.Send(rows(1, 1))
		awaitRows(t, table, rows(1, 1))
		commits := len(versions(t, table))
		writer.Send("[]\n")
		writer.Err.Await(t, "line 3")
		expect(t, "commits after a batch of bad rows", len(versions(t, table)), commits)
		writer.Send(rows(2, 2))
		awaitRows(t, table, rows(1, 2))
		expect(t, "rejects", string(testenv.Must(os.ReadFile(rejects))), "oops\n[]\n")
	})
}

func TestABadCSVRowIsFoundByItsLine(t *testing.T) {
	t.Parallel()
	table := newPlace(t)
	got := try(t, "id,a\n1,\"x\ny\"\n\n2,b\n3,c,d\n4,e\n", "write", table, "--commit-every", "1h", "--format", "csv")
	mentions(t, got.Stderr, "line 6", "2 rows before")
	expect(t, "rows", harness.Run(t, "cat", table, "--columns", "id"), rows(1, 2))
}

func TestAStreamUpserts(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		writer := harness.Start(t, "write", table, format, "--commit-every", "10ms", "--upsert", "id")
		for _, row := range []string{`{"id":1,"v":"a"}` + "\n", `{"id":1,"v":"b"}` + "\n"} {
			writer.Send(`{"id":1,"v":"old"}` + "\n" + row)
			awaitRows(t, table, row)
		}
	})
}

func TestABatchIsWrittenOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		write(t, table, rows(1, 1), format, "--txn", "a:b:0")
		write(t, table, rows(2, 2), "--txn", "other:7")
		for id := 3; id <= 12; id++ {
			write(t, table, rows(id, id))
		}
		harness.Run(t, "compact", table)
		vacuum(t, table)
		for _, token := range []string{"a:b:0", "other:7", "other:6"} {
			expect(t, token+" skipped", write(t, table, rows(99, 99), "--txn", token).Skipped, true)
		}
		expect(t, "the next batch skipped", write(t, table, rows(13, 13), "--txn", "other:8").Skipped, false)
		expect(t, "rows", harness.Run(t, "cat", table), rows(1, 13))
	})
}

// The released binary copies the header's members that it knows, and no others.
func TestAWriterThatKnowsNoTokensLosesNone(t *testing.T) {
	t.Parallel()
	table := newPlace(t)
	write(t, table, rows(1, 1))
	write(t, table, rows(2, 2), "--txn", "app:5")
	write(t, table, rows(3, 3))
	harness.Shell(t, table, `grep -q tokens_at _manifest/*3.json; sed -i 's/,"tokens_at":2//' _manifest/*3.json`)
	write(t, table, rows(4, 4))
	expect(t, "skipped", write(t, table, rows(2, 2), "--txn", "app:5").Skipped, true)
}

func TestKillLeavesWholeCommitsAndTheStreamResumes(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		const total = 20_000
		args := []string{"write", table, format, "--commit-every", "5ms", "--txn", "log:1", "--target-size", "16KiB"}
		for round := range 3 {
			writer := harness.Start(t, args...)
			go func() {
				for id := 1; id < total; id += 100 {
					_, _ = io.WriteString(writer.In, rows(id, id+99))
					time.Sleep(time.Millisecond)
				}
			}()
			harness.Eventually(t, "a commit", func() bool {
				return writer.Out.String() != "" || try(t, "", "cat", table, "--count").Stdout == fmt.Sprintln(total)
			})
			time.Sleep(time.Duration(3*round) * time.Millisecond)
			writer.Signal(syscall.SIGKILL)
			writer.Status()
			got := harness.Lines(harness.Run(t, "cat", table))
			expect(t, "rows after a kill", sorted(got), sorted(harness.Lines(rows(1, len(got)))))
		}
		// Two at once, whose batches end at different rows.
		rival := harness.Start(t, args...)
		go func() {
			_, _ = io.WriteString(rival.In, rows(1, total))
			_ = rival.In.Close()
		}()
		harness.Pipe(t, rows(1, total), args[:7]...)
		expect(t, "status", rival.Status(), 0)
		expect(t, "rows", sorted(harness.Lines(harness.Run(t, "cat", table))), sorted(harness.Lines(rows(1, total))))
		harness.Run(t, "verify", table)
	})
}

func TestAnAbsentTableHoldsTheStreamBack(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		writer := harness.Start(t, "write", table, format, "--commit-every", "10ms")
		writer.Send(rows(1, 1))
		writer.Out.Await(t, "wrote 1 row")
		writer.Send(rows(2, 3))
		writer.Out.Await(t, "wrote 2 rows")
		harness.Shell(t, "", `mv "$1" "$1.away"`, table)
		writer.Send(rows(4, 5))
		writer.Err.Await(t, "holding the input back")
		harness.Shell(t, "", `mv -T "$1.away" "$1"`, table)
		awaitRows(t, table, rows(1, 5))

		harness.Shell(t, "", `mv "$1" "$1.old"`, table)
		write(t, table, rows(9, 9), format)
		writer.Send(rows(6, 6))
		expect(t, "status once the table is replaced", writer.Status(), 3)
	})
}

func TestAutoCompactKeepsFilesFew(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		writer := harness.Start(t, "write", table, format, "--commit-every", "5ms", "--auto-compact", "30ms")
		for id := 1; id <= 8; id++ {
			writer.Send(rows(id, id))
			harness.Eventually(t, "a commit", func() bool { return strings.Count(writer.Out.String(), "\n") == id })
		}
		harness.Eventually(t, "few files", func() bool { return len(harness.Lines(harness.Run(t, "ls", table, "--json"))) <= 3 })
		expect(t, "rows", sorted(harness.Lines(harness.Run(t, "cat", table))), sorted(harness.Lines(rows(1, 8))))
	})
}

func TestMistakesAreRefused(t *testing.T) {
	t.Parallel()
	table := newPlace(t)
	write(t, table, rows(1, 1))
	for cause, args := range map[string][]string{
		"above zero":           {"write", table, "--commit-every", "0"},
		"cannot be combined":   {"write", table, "--commit-every", "1s", "--overwrite"},
		"needs --commit-every": {"write", table, "--auto-compact"},
		"--auto-vacuum needs":  {"write", table, "--auto-vacuum", "1h"},
		"retention of":         {"write", table, "--commit-every", "1s", "--auto-vacuum", "0"},
		"needs that flag":      {"write", table, "--commit-every", "1s", "--force"},
		"loader:42":            {"write", table, "--txn", "loader"},
		"has no end":           {"diff", table, "1", "1", "--follow"},
		"only JSON Lines":      {"cat", table, "--follow", "--format", "csv"},
		"nope":                 {"cat", table, "--since", "0", "--columns", "nope"},
	} {
		harness.Fails(t, 2, cause, args...)
	}
}

func TestThePageRunsAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "jq")
	harness.NeedFUSE(t)
	python := testenv.Peer(t, "delta", "python")
	page, folder := string(testenv.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "log-to-duckdb.md")))), t.TempDir()
	var script, want string
	for _, block := range strings.Split(page, "```")[1:] {
		if commands, ok := strings.CutPrefix(block, "sh\n"); ok {
			script += commands
		} else if printed, ok := strings.CutPrefix(block, "text\n"); ok {
			want += printed
		}
	}
	// A page that hangs is ended, with all that it has started.
	got := harness.Shell(t, folder, `PATH="$1:$PATH"; timeout -k 5 60 bash -euc "trap 'kill \$(jobs -p) 2>/dev/null || true' EXIT; $2"`, filepath.Dir(python), script)
	expect(t, "what the page's commands print", got, strings.TrimSpace(want))
}

func TestAColumnThatStartsAsNullsIsWarnedOfOnce(t *testing.T) {
	t.Parallel()
	const warning = `only nulls so far in "late", "user.age", so`
	for _, format := range []string{"--table-format=delta", "--table-format=iceberg"} {
		table, row := newPlace(t), `{"id":1,"late":null,"named":null,"user":{"age":null}}`+"\n"
		writer := harness.Start(t, "write", table, format, "--commit-every", "10ms", "--types", "named:long", "--add-columns")
		writer.Send(row)
		awaitRows(t, table, row)
		writer.Send(row)
		_ = writer.In.Close()
		expect(t, "status", writer.Status(), 0)
		mentions(t, writer.Err.String(), warning, "--types")
		expect(t, "warnings", strings.Count(writer.Err.String(), "only nulls"), 1)

		mentions(t, try(t, "id,late\n1,\n", "write", newPlace(t), format, "--commit-every", "1h").Stderr, `only nulls so far in "late"`)
		expect(t, "a single write warns", strings.Contains(try(t, row, "write", newPlace(t), format).Stderr, "only nulls"), false)
	}
}
