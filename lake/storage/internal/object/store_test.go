package object

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakefs/lakefs/lake/storage"
)

func TestDoubledSlashes(t *testing.T) {
	for _, c := range []struct{ root, key, location, name string }{
		{"t", "t/data//f", "data//f", "data/f"},
		{"t", "t/data/f", "data//f", "data/f"}, // as Hadoop writes it
		{"t", "t//data/f", "fake://b/t//data/f", "data/f"},
		{"t", "t//data/f", ".//data/f", "data/f"},
		{"w//t", "w//t/f", "fake://b/w//t/f", "f"},
		{"w//t", "w/t/f", "fake://b/w//t/f", "f"},
	} {
		service := new(fake)
		service.set(c.key, "rows")
		store := service.open(t, c.root, nil)
		name, err := store.Resolve(c.location)
		if name != c.name || err != nil {
			t.Fatalf("%+v: resolved to %q, %v", c, name, err)
		}
		if content, err := storage.ReadAll(t.Context(), store, name); string(content) != "rows" {
			t.Errorf("%+v: read %q, %v", c, content, err)
		}
		var listed []string
		for info := range store.List(t.Context(), "", storage.Descendants) {
			listed = append(listed, info.Name)
		}
		if !slices.Equal(listed, []string{name}) {
			t.Errorf("%+v: listed %q", c, listed)
		}
		if err := store.Delete(t.Context(), name); err != nil || len(service.objects) > 0 {
			t.Errorf("%+v: %v, and %q are left", c, err, slices.Collect(maps.Keys(service.objects)))
		}
	}
}

func TestAKeyBesideTheTableIsNeverItsFile(t *testing.T) {
	service := new(fake)
	service.set("w//t/f", "another table's")
	service.set("w/t/g", "ours")
	store := service.open(t, "w/t", nil)
	name, _ := store.Resolve("fake://b/w//t/f")
	if err := store.Delete(t.Context(), name); err != nil || len(service.objects) != 2 {
		t.Errorf("%v, and %d objects are left", err, len(service.objects))
	}
}

func TestAReplacedObjectIsNotReadAsTheOld(t *testing.T) {
	service := new(fake)
	service.set("t/f", strings.Repeat("x", 2*firstWindow))
	file, err := service.open(t, "t", nil).Open(t.Context(), "f")
	if err != nil {
		t.Fatal(err)
	}
	service.objects["t/f"] = stored{make([]byte, 2*firstWindow), "other"}
	if _, err := file.ReadAt(make([]byte, 1), firstWindow+1); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("got %v", err)
	}
}

func TestPartsHaveOneSizeUntilTheyMustGrow(t *testing.T) {
	var total int64
	for sent := range 10_000 {
		if size := partSize(sent); total < 64<<30 && size != partSize(0) || size > 5<<30 {
			t.Fatalf("part %d has %d bytes", sent+1, size)
		}
		total += int64(partSize(sent))
	}
	if total < 1<<40 {
		t.Errorf("a file can have only %d bytes", total)
	}
}

func TestPartsInFlightFollowTheMemory(t *testing.T) {
	for memory, want := range map[int64]int64{64 << 20: 1, 256 << 20: 3} {
		synctest.Test(t, func(t *testing.T) {
			var inFlight atomic.Int64
			config := (&fake{before: func(_ context.Context, op, _ string) error {
				if op == "send" {
					inFlight.Add(1)
					time.Sleep(time.Second)
					inFlight.Add(-1)
				}
				return nil
			}}).config("t", nil)
			config.Options.Memory = memory
			store, _ := Open(t.Context(), config)
			writer, _ := store.Create(t.Context(), "f")
			closed := make(chan error)
			go func() {
				_, _ = writer.Write(make([]byte, 5*firstPartSize))
				closed <- writer.Close()
			}()
			if synctest.Wait(); inFlight.Load() != want {
				t.Errorf("%d parts in flight with %d bytes of memory", inFlight.Load(), memory)
			}
			if err := <-closed; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAnAbortWaitsForItsPartsButNotForEver(t *testing.T) {
	for takes, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: cleanUpTimeout} {
		synctest.Test(t, func(t *testing.T) {
			store := (&fake{before: func(ctx context.Context, op, _ string) error {
				if op == "send" {
					return sleep(ctx, takes)
				}
				return nil
			}}).open(t, "t", nil)
			writer, _ := store.Create(t.Context(), "f")
			_, _ = writer.Write(make([]byte, firstPartSize+1))
			start := time.Now()
			if writer.Abort(); time.Since(start) != want {
				t.Errorf("a part of %v held it up for %v", takes, time.Since(start))
			}
		})
	}
}

// blankFirst starts each listing with a page that has nothing, as a service may.
type blankFirst struct{ *fake }

func (b blankFirst) List(ctx context.Context, query Query) (Page, error) {
	if query.Token == "" {
		return Page{Next: "more"}, nil
	}
	return b.fake.List(ctx, query)
}

func TestOnlyAPrefixKnownToHaveNothingIsEmpty(t *testing.T) {
	f := new(fake)
	f.set("used/file", "")
	for _, c := range []struct {
		root    string
		service Service
		want    bool
	}{{"use", f, true}, {"used", f, false}, {"used", blankFirst{f}, false}} {
		s := f.open(t, c.root, nil).(*store)
		s.Service = c.service
		if got, err := s.IsEmpty(t.Context()); got != c.want || err != nil {
			t.Errorf("%s in %T: got %v, %v", c.root, c.service, got, err)
		}
	}
}
