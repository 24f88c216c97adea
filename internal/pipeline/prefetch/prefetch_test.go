package prefetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const delay = 30 * time.Millisecond

// distant is a store whose every request takes a delay of a test's own clock.
type distant struct {
	storage.Store
	content map[string][]byte

	mutex sync.Mutex
	opens int
}

func (d *distant) Open(ctx context.Context, name string) (storage.File, error) {
	return Open(ctx, d, name, func(_ context.Context, name string) (storage.File, error) {
		d.mutex.Lock()
		d.opens++
		d.mutex.Unlock()
		if time.Sleep(delay); d.content[name] == nil {
			return nil, fs.ErrNotExist
		}
		return distantFile{inMemory{bytes.NewReader(d.content[name])}}, nil
	})
}

type distantFile struct{ inMemory }

func (f distantFile) ReadAt(data []byte, offset int64) (int, error) {
	if offset > 0 {
		time.Sleep(delay)
	}
	return f.inMemory.ReadAt(data, offset)
}

func newDistant(count, size int) (*distant, []*lake.File) {
	store, files, random := &distant{content: map[string][]byte{}}, make([]*lake.File, count), rand.NewChaCha8([32]byte{})
	for i := range files {
		files[i] = &lake.File{Source: fmt.Sprint(i), Size: int64(size)}
		store.content[files[i].Source] = make([]byte, size)
		_, _ = random.Read(store.content[files[i].Source])
	}
	return store, files
}

func (d *distant) wantContent(ctx context.Context, t *testing.T, name string) {
	t.Helper()
	file, err := d.Open(ctx, name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var got bytes.Buffer
	if _, err := io.CopyBuffer(struct{ io.Writer }{&got}, storage.NewReader(file), make([]byte, 100_001)); err != nil || !bytes.Equal(got.Bytes(), d.content[name]) {
		t.Fatalf("%s: %d bytes, %v", name, got.Len(), err)
	}
}

func TestRounds(t *testing.T) {
	for name, c := range map[string]struct {
		count, size, stride int
		memory              int64
		// The reading takes between so many delays, and so many opens.
		least, most, opens int
	}{
		"small files overlap":           {1000, 100, 1, 0, 16, 30, 1000},
		"memory bounds the overlap":     {100, 7 << 10, 1, 16 * 32 << 10, 25, 40, 100},
		"no memory, no overlap":         {10, 100, 1, 16, 10, 10, 10},
		"files passed over make room":   {4000, 100, 2, 16 * 600 << 10, 60, 100, 4000},
		"a large file's pieces overlap": {1, 25 << 20, 1, 0, 3, 6, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, files := newDistant(c.count, c.size)
				ctx, stop := Expect(t.Context(), files, c.memory)
				start := time.Now()
				for i := 0; i < len(files); i += c.stride {
					store.wantContent(ctx, t, files[i].Source)
				}
				rounds := int(time.Since(start) / delay)
				if stop(); rounds < c.least || rounds > c.most || store.opens != c.opens {
					t.Errorf("%d delays and %d opens", rounds, store.opens)
				}
			})
		})
	}
}

func TestFilesThatWaitTheirTurnLeaveRoomForTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, files := newDistant(4, 0)
		content := make([]byte, 30<<20)
		for _, file := range files {
			file.Size, store.content[file.Source] = int64(len(content)), content
		}
		ctx, stop := Expect(t.Context(), files, 0)
		defer stop()
		var first storage.File
		for i, expected := range files {
			file, err := store.Open(ctx, expected.Source)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			if i == 0 {
				first = file
			} else if _, err := io.CopyN(io.Discard, storage.NewReader(file), 1<<20); err != nil {
				t.Fatal(err)
			}
		}
		start := time.Now()
		n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, storage.NewReader(first), make([]byte, streamAfter))
		if rounds := time.Since(start) / delay; n != files[0].Size || err != nil || rounds > 3 {
			t.Errorf("%d bytes took %d delays: %v", n, rounds, err)
		}
	})
}

func TestSeveralReadersFetchNothingTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers, each = 10, 200
		store, files := newDistant(readers*each, 10)
		ctx, stop := Expect(t.Context(), files, 0)
		for i := range files {
			store.wantContent(ctx, t, files[i%readers*each+i/readers].Source)
		}
		if stop(); store.opens != len(files) {
			t.Errorf("%d opens", store.opens)
		}
	})
}

func TestWhatTheTableSaysMayBeWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, files := newDistant(5, 5000)
		files[1].Size, files[2].Size = 1, 9000
		delete(store.content, "3")
		ctx, stop := Expect(t.Context(), files, 0)
		defer stop()
		for _, name := range []string{"0", "1", "2", "4", "2"} {
			store.wantContent(ctx, t, name)
		}
		if _, err := store.Open(ctx, "3"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the missing file: %v", err)
		}
	})
}

func TestAnotherStoreGetsItsOwnBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, files := newDistant(2, 10)
		other := &distant{content: map[string][]byte{"1": []byte("other")}}
		ctx, stop := Expect(t.Context(), files, 0)
		defer stop()
		store.wantContent(ctx, t, "0")
		other.wantContent(ctx, t, "1")
	})
}
