// Package stream tests streaming writes, diff and followers.
package stream

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// eachFormat runs a test for each writable format, with the place for a new table.
func eachFormat(t *testing.T, test func(t *testing.T, table, format string)) {
	t.Parallel()
	for _, format := range []string{"lakefs", "delta", "iceberg"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			test(t, newPlace(t), "--table-format="+format)
		})
	}
}

func newPlace(t *testing.T) string { return filepath.Join(t.TempDir(), "table") }

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// rows returns the JSON Lines with the ids from first to last.
func rows(first, last int) string {
	var text strings.Builder
	for id := first; id <= last; id++ {
		fmt.Fprintf(&text, "{\"id\":%d}\n", id)
	}
	return text.String()
}

func sorted(lines []string) string { return strings.Join(slices.Sorted(slices.Values(lines)), "\n") }

func try(t *testing.T, input string, args ...string) harness.Result {
	t.Helper()
	cmd := harness.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	return harness.Exec(t, cmd)
}

type written struct {
	Version string `json:"version"`
	Rows    int    `json:"rows"`
	Skipped bool   `json:"skipped"`
}

func write(t *testing.T, table, input string, flags ...string) written {
	t.Helper()
	return harness.DecodeLines[written](t, harness.Pipe(t, input, append([]string{"write", table, "--json"}, flags...)...))[0]
}

func versions(t *testing.T, table string) []written {
	t.Helper()
	return harness.DecodeLines[written](t, harness.Run(t, "log", table, "--json"))
}

func vacuum(t *testing.T, table string) {
	harness.Run(t, "vacuum", table, "--retain", "0", "--force")
}

func awaitRows(t *testing.T, table, want string) {
	t.Helper()
	harness.Eventually(t, "the table has "+want, func() bool { return try(t, "", "cat", table).Stdout == want })
}

// pause returns once every thread has stopped.
func pause(t *testing.T, p *harness.Process) {
	t.Helper()
	p.Signal(syscall.SIGSTOP)
	harness.Eventually(t, "the process stops", func() bool {
		return !slices.ContainsFunc(testenv.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Process.Pid))), func(name string) bool {
			stat, _ := os.ReadFile(name)
			return !bytes.Contains(stat, []byte(") T "))
		})
	})
}
