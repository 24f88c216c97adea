package suite

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/cloudtest"
	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/lake/storage"
)

// latency counts the requests that a command has under way together, which a slow
// machine only adds to. How long it takes is for the benchmarks.
func (s suite) latency(t *testing.T) {
	const partitions, want = 60, 20
	table, proxy := s.NewTable(), s.Proxy(t)
	var rows string
	for i := range partitions {
		rows += fmt.Sprintf(`{"part":%d}`+"\n", i)
	}
	proxy.Break(func(r *http.Request) cloudtest.Fault {
		if strings.Contains(r.URL.Path, ".hoodie") {
			t.Errorf("an empty prefix was searched for %s", r.URL.Path)
		}
		return cloudtest.None
	})
	harness.Pipe(t, rows, "write", table, "--partition-by", "part")
	proxy.Break(func(r *http.Request) cloudtest.Fault {
		if strings.Contains(r.URL.Path, "part=") || bytes.Contains(startOfBody(r), []byte("part=")) {
			return cloudtest.Slow
		}
		return cloudtest.None
	})
	for _, command := range []string{"write", "cat", "verify", "compact"} {
		proxy.TakeCounts()
		if harness.Pipe(t, rows, command, table); proxy.TakeCounts().MostAtOnce < want {
			t.Errorf("%s never had %d requests under way", command, want)
		}
	}
	folder := t.TempDir()
	harness.Shell(t, folder, `for i in $(seq "$1"); do mkdir part=$i; echo '{}' >part=$i/old.jsonl; done`, fmt.Sprint(partitions))
	plain := s.Upload(t, folder)
	proxy.TakeCounts()
	if harness.Run(t, "import", plain, "--dry-run"); proxy.TakeCounts().MostAtOnce < want {
		t.Errorf("import never had %d requests under way", want)
	}
	store := Open(t, table, nil)
	for i := range 5 {
		if err := Upload(t, store, fmt.Sprint(storage.TemporaryName(""), "-part=", i), nil); err != nil {
			t.Fatal(err)
		}
	}
	proxy.Break(func(r *http.Request) cloudtest.Fault {
		if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "part=") {
			t.Errorf("vacuum deleted %s by itself", r.URL.Path)
		}
		return cloudtest.None
	})
	harness.Run(t, "vacuum", table, "--retain", "0", "--force")
	if left := s.storedKeys(t, table, "part="); len(left) != partitions {
		t.Errorf("%d data files are left", len(left))
	}
	WantRows(t, table, rows+rows)
}
