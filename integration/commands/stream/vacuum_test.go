package stream

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lakefs/lakefs/integration/internal/harness"
)

func TestAutoVacuumDeletesWhatNoFollowerNeeds(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		// No --force is needed: the retention becomes the new table's own.
		writer := harness.Start(t, "write", table, format, "--commit-every", "5ms", "--upsert", "id", "--auto-vacuum", "1ms")
		var sent string
		var stored []string
		replace := func() {
			row := fmt.Sprintf(`{"id":1,"n":%d}`+"\n", len(stored))
			writer.Send(row)
			sent += row
			awaitRows(t, table, row)
			stored = append(stored, harness.DecodeLines[struct{ Source string }](t, harness.Run(t, "ls", table, "--json"))[0].Source)
		}
		awaitGone := func(name string) {
			harness.Eventually(t, name+" is deleted", func() bool {
				_, err := os.Stat(filepath.Join(table, name))
				return os.IsNotExist(err)
			})
		}
		replace()
		follower := harness.Start(t, "cat", table, "--follow")
		follower.Out.Await(t, sent)
		replace()
		follower.Out.Await(t, sent)
		awaitGone(stored[0])

		pause(t, follower)
		replace()
		replace()
		time.Sleep(500 * time.Millisecond) // for some rounds of vacuum
		follower.Signal(syscall.SIGCONT)
		follower.Out.Await(t, sent)
		awaitGone(stored[2])
		_ = writer.In.Close()
		expect(t, "status", writer.Status(), 0)
		expect(t, "warnings", writer.Err.String(), "")
	})
}

func TestAutoVacuumKeepsToATablesOwnRetentionUnlessForced(t *testing.T) {
	eachFormat(t, func(t *testing.T, table, format string) {
		write(t, table, rows(1, 1), format)
		args := []string{"write", table, "--commit-every", "1s", "--auto-vacuum", "1h"}
		if !strings.HasSuffix(format, "lakefs") {
			refused := try(t, rows(2, 2), args...)
			expect(t, "status", refused.Status, 2)
			mentions(t, refused.Stderr, "less than the table's", "--force")
			args = append(args, "--force")
		}
		expect(t, "status", try(t, rows(2, 2), args...).Status, 0)
		expect(t, "rows", harness.Run(t, "cat", table), rows(1, 2))
	})
}
