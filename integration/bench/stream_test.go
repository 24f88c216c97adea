package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

var streamedFormats = []string{"lakefs", "delta", "iceberg"}

// A time of at most 1.25 is a throughput of at least 0.8.
func BenchmarkStream(b *testing.B) {
	orders := ordersFile(b, 1)
	for _, format := range streamedFormats {
		write := func(flags ...string) func() cost {
			return func() cost {
				return inNewFolder(b, func(table string) cost {
					args := []string{"write", table, orders, orders, "--partition-by", "day", "--table-format", format}
					// In a table that exists, neither has types to infer.
					appendRows(b, table, func(w io.Writer) error { return writeOrders(w, 0, 100) }, args[4:]...)
					return measure(b, harness.Command(append(args, flags...)...))
				})
			}
		}
		compare(b, format+": write --commit-every 1s of orders twice / one write", 1.25, write("--commit-every", "1s"), write())
	}
}

// talker is a running lakefs that takes lines and prints lines.
type talker struct {
	server harness.Server
	in     io.WriteCloser
	out    *bufio.Reader
}

func talkTo(b *testing.B, args ...string) *talker {
	cmd := harness.Command(args...)
	cmd.Stderr = os.Stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_, _ = in.Close(), out.Close()
		_ = cmd.Wait()
	})
	return &talker{harness.Server{Cmd: cmd}, in, bufio.NewReader(out)}
}

func (t *talker) awaitLine(b *testing.B) {
	if _, err := t.out.ReadString('\n'); err != nil {
		b.Fatal(err)
	}
}

// commit returns how long a streaming writer takes over one row.
func (t *talker) commit(b *testing.B, id int) time.Duration {
	began := time.Now()
	if err := writeOrders(t.in, id, 1); err != nil {
		b.Fatal(err)
	}
	t.awaitLine(b)
	return time.Since(began)
}

func BenchmarkFollow(b *testing.B) {
	for _, format := range streamedFormats {
		table := filepath.Join(b.TempDir(), "table")
		writer := talkTo(b, "write", table, "--table-format", format, "--commit-every", "1ms")
		writer.commit(b, 0)
		follower := talkTo(b, "cat", table, "--follow")
		follower.awaitLine(b)
		var waits []time.Duration
		for id := 1; id <= 100; id++ {
			writer.commit(b, id)
			committed := time.Now()
			follower.awaitLine(b)
			waits = append(waits, time.Since(committed))
		}
		slices.Sort(waits)
		report(b, format+": ms from a commit to its row, at worst", waits[len(waits)-1].Seconds()*1000, 100, fmt.Sprint("median ", waits[len(waits)/2]))
	}
}

// Each figure of the last fifth of the commits is compared with that of the second.
func BenchmarkLongStream(b *testing.B) {
	const parts = 5
	each := max(setting("LAKEFS_BENCH_COMMITS", 10_000)/parts, 1)
	for _, stream := range []struct {
		name  string
		flags []string
	}{
		{"lakefs", nil},
		{"delta", []string{"--table-format=delta"}},
		{"iceberg", []string{"--table-format=iceberg", "--auto-vacuum=2s"}},
		// Each commit must write out every snapshot that has not expired.
		{"iceberg-unvacuumed", []string{"--table-format=iceberg"}},
	} {
		b.Run(stream.name, func(b *testing.B) {
			s := &longStream{folder: filepath.Join(b.TempDir(), "table")}
			s.writer = talkTo(b, append([]string{"write", s.folder, "--commit-every", "1ms", "--auto-compact"}, stream.flags...)...)
			var figures [parts]streamFigures
			for part := range figures {
				figures[part] = s.run(b, part*each, each)
			}
			early, late := figures[1], figures[parts-1]
			grew := func(what string, early, late float64, more string) {
				report(b, fmt.Sprintf("%s: %s, late / early in %d commits", stream.name, what, parts*each), late/early, 1.5, fmt.Sprintf("%.1f / %.1f%s", late, early, more))
			}
			grew("MiB", early.memory, late.memory, "")
			grew("descriptors", early.descriptors, late.descriptors, "")
			// Files pile up for the second between compactions, so their number follows the machine's pace.
			grew("live files at one pace", early.files, late.files*early.pace/late.pace, fmt.Sprintf("; in fact %.1f, at %.0f / %.0f commits a second", late.files, late.pace, early.pace))
			grew("median ms a commit", early.millis, late.millis, "")
			grew("CPU ms a commit", early.cpuMillis, late.cpuMillis, "; "+harness.Shell(b, "", `du -sh --apparent-size "$1" 2>/dev/null | cut -f1`, s.folder)+" on disk")
		})
	}
}

type streamFigures struct{ memory, descriptors, files, pace, millis, cpuMillis float64 }

// longStream counts a stream's live files by following its table, since a command
// would stop the stream for longer the longer the history is.
type longStream struct {
	folder string
	writer *talker
	table  lake.Table
	latest *lake.Snapshot
}

func (s *longStream) run(b *testing.B, first, commits int) (f streamFigures) {
	const samples = 50
	times, began, cpu, taken := make([]time.Duration, commits), time.Now(), s.writer.server.CPU(b), 0.0
	for i := range times {
		if times[i] = s.writer.commit(b, first+i); i%max(commits/samples, 1) > 0 {
			continue
		}
		if s.table == nil {
			s.table = testenv.Must(tables.Open(b.Context(), s.folder, storage.Options{}))
		}
		s.latest = testenv.Must(s.table.Latest(b.Context(), s.latest))
		f.files += float64(s.latest.Files.Len())
		f.descriptors += float64(len(s.writer.server.Descriptors()))
		f.memory += float64(s.writer.server.Memory(b, "VmRSS")) / (1 << 20)
		taken++
	}
	f.files, f.descriptors, f.memory = f.files/taken, f.descriptors/taken, f.memory/taken
	f.pace, f.cpuMillis = float64(commits)/time.Since(began).Seconds(), (s.writer.server.CPU(b)-cpu).Seconds()*1000/float64(commits)
	slices.Sort(times)
	f.millis = times[commits/2].Seconds() * 1000
	return f
}

func BenchmarkDiff(b *testing.B) {
	for what, table := range map[string]string{"lakefs": copyOf(b, ordersLake(b, 1)), "delta": copyOf(b, ordersDelta(b))} {
		before := fmt.Sprint(harness.DecodeLines[map[string]any](b, harness.Run(b, "log", table, "--json"))[0]["version"])
		harness.Run(b, "delete", table, "--where", "id = 1000")
		compare(b, what+": diff across a one-row delete in orders / cat", 0.1,
			func() cost { return measure(b, harness.Command("diff", table, before)) },
			func() cost { return measure(b, harness.Command("cat", table)) })
	}
}
