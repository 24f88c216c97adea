package catalog_test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"

	"github.com/lakefs/lakefs/integration/stores/internal/suite"
	"github.com/lakefs/lakefs/internal/testkit/catalogtest"
)

type weather struct{ *catalogtest.Server }

func (w weather) Calm() { w.SetHook(nil) }

func (w weather) Outage(lands bool) {
	isCommit := func(r *http.Request) bool { return r.Method == http.MethodPost && path.Base(r.URL.Path) != "tables" }
	w.FailWhen(isCommit, catalogtest.Fault{Served: lands, Outage: true})
}

// Flaky answers 503 to every other commit, after making it, and to a few other requests.
func (w weather) Flaky() {
	var commits, others atomic.Int64
	w.SetHook(func(reply http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.Method == http.MethodPost && commits.Add(1)%2 == 1:
			next.ServeHTTP(httptest.NewRecorder(), r)
		case r.Method == http.MethodPost || others.Add(1)%7 != 0:
			next.ServeHTTP(reply, r)
			return
		}
		catalogtest.Reply(reply, http.StatusServiceUnavailable, "busy")
	})
}

func TestAStreamOutlastsTheCatalogsFailures(t *testing.T) {
	server := start(t)
	server.AddNamespace("sales.eu", catalogtest.Namespace{Folder: t.TempDir()})
	suite.Stream(t, url, "iceberg", weather{server})
}
