package suite

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/integration/internal/cloudtest"
	"github.com/lakefs/lakefs/integration/internal/harness"
)

// Weather is how a stream's store or catalog fails. Each call replaces the last.
type Weather interface {
	// Flaky fails some requests of every kind.
	Flaky()
	// Outage begins with the next commit, whose reply is lost.
	Outage(lands bool)
	Calm()
}

type proxyWeather struct{ *cloudtest.Proxy }

func (p proxyWeather) Flaky() { p.Break(cloudtest.BadNetwork(8)) }
func (p proxyWeather) Calm()  { p.Break(nil) }

func (p proxyWeather) Outage(lands bool) {
	var begun bool
	p.Break(func(r *http.Request) cloudtest.Fault {
		if begun {
			return cloudtest.Deny // which no client waits to try again
		}
		if begun = puts(".json")(r); !begun {
			return cloudtest.None
		} else if lands {
			return cloudtest.DropReply
		}
		return cloudtest.DropRequest
	})
}

func (s suite) streams(t *testing.T) {
	for _, format := range []string{"lakefs", "delta", "iceberg"} {
		t.Run(format, func(t *testing.T) {
			Stream(t, s.NewTable(), format, proxyWeather{s.Proxy(t)})
		})
	}
}

func numbered(first, last int) (rows string) {
	for id := first; id <= last; id++ {
		rows += fmt.Sprintf(`{"id":%d}`+"\n", id)
	}
	return rows
}

// Stream makes a table by a stream that meets each failure, and checks it, its
// follower and its changes.
func Stream(t *testing.T, table, format string, weather Weather) {
	write := []string{"write", table, "--table-format", format, "--commit-every", "10ms", "--json"}
	writer, sent := harness.Start(t, write...), 0
	send := func() {
		sent++
		writer.Send(numbered(sent, sent))
	}
	awaitCommit := func() {
		harness.Eventually(t, "a commit", func() bool { return strings.Count(writer.Out.String(), "\n") == sent })
	}
	outage := func(lands bool) {
		weather.Outage(lands)
		stalls := strings.Count(writer.Err.String(), "holding")
		send()
		harness.Eventually(t, "a warning", func() bool { return strings.Count(writer.Err.String(), "holding") > stalls })
		time.Sleep(50 * time.Millisecond) // for a retry to fail too
		weather.Calm()
		awaitCommit()
	}
	for _, lands := range []bool{true, true, false} {
		outage(lands)
	}
	type report struct {
		Version string `json:"version"`
		Rows    int    `json:"rows"`
	}
	first := harness.DecodeLines[report](t, writer.Out.String())[0].Version
	follower := harness.Start(t, "cat", table, "--since", first, "--follow")
	follower.Out.Await(t, numbered(sent, sent))

	weather.Flaky()
	for range 3 {
		send()
		awaitCommit()
	}
	_ = writer.In.Close()
	status := writer.Status()
	if reports := harness.DecodeLines[report](t, writer.Out.String()); status != 0 || slices.ContainsFunc(reports, func(r report) bool { return r.Rows != 1 }) {
		t.Errorf("the writer exited %d after the commits %v", status, reports)
	}
	harness.Run(t, "compact", table)
	for _, more := range []int{1, 2} {
		harness.Pipe(t, numbered(sent+1, sent+more), append(write, "--txn", "job:1")...)
	}
	sent += 2
	follower.Out.Await(t, numbered(sent, sent))
	if got := follower.Out.String(); got != numbered(2, sent) {
		t.Errorf("the follower printed %s", got)
	}

	weather.Calm()
	WantRows(t, table, numbered(1, sent))
	harness.Run(t, "delete", table, "--where", "id=1")
	if got, want := harness.Run(t, "diff", table, first, "--where", "id<3"), `{"change":"delete","row":{"id":1}}`+"\n"+`{"change":"insert","row":{"id":2}}`+"\n"; got != want {
		t.Errorf("diff printed %s", got)
	}
}
