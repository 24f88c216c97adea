package write

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/format/writing"
	"github.com/lakefs/lakefs/internal/testkit/faultstore"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/scan"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

func timesIn(t *testing.T, store storage.Store, row string) int {
	t.Helper()
	var rows strings.Builder
	latest := testenv.Must(testenv.Must(tables.Detect(t.Context(), store)).Latest(t.Context(), nil))
	if err := scan.Select(latest, lake.Filter{}).WriteJSON(t.Context(), &rows); err != nil {
		t.Fatal(err)
	}
	return strings.Count(rows.String(), row)
}

func TestABatchInDoubtIsNeverDoubledThoughItsTokenIsGone(t *testing.T) {
	const doubted = "{\"id\":2}\n"
	others := func(t *testing.T, store storage.Store, commits int) {
		for range commits {
			testenv.Must(Write(t.Context(), store, []Input{FromReader("rows", strings.NewReader(`{"id":9}`))}, Options{}))
		}
	}
	expire := func(commits int) func(*testing.T, storage.Store) {
		return func(t *testing.T, store storage.Store) {
			others(t, store, commits)
			testenv.Must(compact.Vacuum(t.Context(), testenv.Must(tables.Detect(t.Context(), store)), lake.Retention{Period: new(time.Duration(0)), Force: true}))
		}
	}
	cleanLog := func(t *testing.T, store storage.Store) {
		others(t, store, 2)
		for _, name := range testenv.Must(filepath.Glob(store.Location() + "/_delta_log/*0[01].*")) {
			if err := os.Remove(name); err != nil {
				t.Error(err)
			}
		}
	}
	forgetful := Options{TableFormat: lake.Delta, Properties: map[string]string{
		"delta.setTransactionRetentionDuration": "interval 0 seconds", "delta.checkpointInterval": "1",
	}}
	named := func(options Options) Options {
		options.Token = lake.Token{App: "job", Number: 1}
		return options
	}
	// The name of a run that began before the clock was set back.
	early := Options{Token: lake.Token{App: fmt.Sprintf("lakefs-stream-%d-%s", time.Now().Add(time.Hour).UnixMilli(), rand.Text()), Number: 1}}
	for name, c := range map[string]struct {
		options   Options
		meanwhile func(*testing.T, storage.Store)
		// unknown says, by whether the commit has landed, if the table can no longer tell.
		unknown map[bool]bool
	}{
		"native vacuum":           {Options{}, expire(2), nil},
		"native clock set back":   {early, expire(2), nil},
		"delta checkpoint":        {forgetful, expire(2), nil},
		"delta checkpoint, named": {named(forgetful), expire(2), nil},
		"delta log cleaned":       {forgetful, cleanLog, map[bool]bool{true: true, false: true}},
		"iceberg base expired":    {Options{TableFormat: lake.Iceberg}, expire(0), nil},
		"iceberg commit expired":  {Options{TableFormat: lake.Iceberg}, expire(1), map[bool]bool{true: true}},
		"iceberg history expired": {Options{TableFormat: lake.Iceberg}, expire(2), map[bool]bool{true: true, false: true}},
		"iceberg expired, named":  {named(Options{TableFormat: lake.Iceberg}), expire(2), nil},
	} {
		for _, lands := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/lands=", lands), func(t *testing.T) {
				store := &flakyStore{Store: faultstore.Healthy(t, t.TempDir())}
				session := testenv.Must((&Destination{place: writing.Place{Store: store}}).Stream(t.Context(), SessionOptions{
					Options: c.options, Stalled: func(error) {
						if store.absent.Swap(false) {
							c.meanwhile(t, store.Store)
						}
					},
				}))
				_, _ = io.WriteString(session, "{\"id\":1}\n") // Flush and Close have any error
				testenv.Must(session.Flush())
				store.losing.Store(&lands)
				_, _ = io.WriteString(session, doubted)
				total, err := session.Close()
				want := 1
				if !c.unknown[lands] {
					if err != nil || total.Rows != 2 || total.FilesAdded != 2 {
						t.Errorf("the session ended with %+v, %v", total, err)
					}
				} else if want = map[bool]int{true: 1}[lands]; !errors.Is(err, lake.ErrUncertain) || !strings.Contains(err.Error(), "rows 2 to 2") {
					t.Errorf("the session ended with %v", err)
				}
				if got := timesIn(t, store, doubted); got != want {
					t.Errorf("the table has the row %d times, want %d", got, want)
				}
			})
		}
	}
}

func TestAFailureAfterALostReplyDoesNotClaimThatNothingChanged(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "table")
	store := &flakyStore{Store: faultstore.Healthy(t, folder)}
	session := testenv.Must((&Destination{place: writing.Place{Store: store}}).Stream(t.Context(), SessionOptions{Stalled: func(error) {
		if err := errors.Join(os.Rename(folder, folder+".old"), os.Mkdir(folder, 0o777)); err != nil {
			t.Error(err)
		}
	}}))
	_, _ = io.WriteString(session, "{\"id\":1}\n") // Flush and Close have any error
	testenv.Must(session.Flush())
	store.losing.Store(new(true))
	_, _ = io.WriteString(session, "{\"id\":2}\n")
	if _, err := session.Close(); !errors.Is(err, lake.ErrUncertain) || errors.Is(err, lake.ErrConflict) || !strings.Contains(err.Error(), "1 row before that was committed") {
		t.Errorf("the session ended with %v", err)
	}
}

func TestARerunDoesNotRejectRowsAgain(t *testing.T) {
	for _, format := range []lake.Format{lake.Native, lake.Delta, lake.Iceberg} {
		for _, key := range []string{"", "id"} {
			t.Run(fmt.Sprint(format, "/upsert=", key), func(t *testing.T) {
				var rejects bytes.Buffer
				store := faultstore.Healthy(t, t.TempDir())
				for range 2 {
					session := testenv.Must((&Destination{place: writing.Place{Store: store}}).Stream(t.Context(), SessionOptions{
						Options: Options{TableFormat: format, Upsert: key, Rejects: &rejects, Token: lake.Token{App: "job", Number: 1}},
					}))
					for _, batch := range []string{"{\"id\":1}\n", "bad\n"} {
						_, _ = io.WriteString(session, batch) // Flush has any error
						testenv.Must(session.Flush())
					}
					testenv.Must(session.Close())
				}
				if got := timesIn(t, store, "\n"); got != 1 || rejects.String() != "bad\n" {
					t.Errorf("the table has %d rows, and the rejects are %q", got, &rejects)
				}
			})
		}
	}
}

// The folder stays the same, as an object store's does.
func TestASessionDoesNotGoOnInAnotherTable(t *testing.T) {
	for _, format := range []lake.Format{lake.Delta, lake.Iceberg} {
		store, options := faultstore.Healthy(t, t.TempDir()), Options{TableFormat: format}
		session := testenv.Must((&Destination{place: writing.Place{Store: store}}).Stream(t.Context(), SessionOptions{Options: options}))
		_, _ = io.WriteString(session, "{\"id\":1}\n") // Flush and Close have any error
		testenv.Must(session.Flush())
		for _, name := range testenv.Must(filepath.Glob(store.Location() + "/*")) {
			if err := os.RemoveAll(name); err != nil {
				t.Fatal(err)
			}
		}
		for range 2 {
			testenv.Must(Write(t.Context(), store, []Input{FromReader("rows", strings.NewReader(`{"id":9}`))}, options))
		}
		_, _ = io.WriteString(session, "{\"id\":2}\n")
		if _, err := session.Close(); !errors.Is(err, lake.ErrConflict) || timesIn(t, store, "\n") != 2 {
			t.Errorf("%s: the session ended with %v", format, err)
		}
	}
}

func TestRowsThatOnlyALaterAttemptFindsBadAreKeptWhole(t *testing.T) {
	var rejects bytes.Buffer
	store, options := &flakyStore{Store: faultstore.Healthy(t, t.TempDir())}, Options{TableFormat: lake.Delta}
	store.losing.Store(new(false))
	session := streamTo(t, store, SessionOptions{Options: Options{TableFormat: lake.Delta, Rejects: &rejects}, Stalled: func(error) {
		if store.absent.Swap(false) {
			testenv.Must(Write(t.Context(), store, []Input{FromReader("rival", strings.NewReader(`{"id":9}`))}, options))
		}
	}})
	_, _ = io.WriteString(session, "{\"id\":\"x\"}\nbad\n{}\n") // Close has any error
	if total, err := session.Close(); err != nil || total.RowsRejected != 2 || rejects.String() != "bad\n{\"id\":\"x\"}\nbad\n" {
		t.Errorf("the session ended with %+v, %v, and the rejects are %q", total, err, &rejects)
	}
}
