package fs_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/lakefs/lakefs/fs"
	"github.com/lakefs/lakefs/internal/testkit/deltatest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/tables"
)

// remoteNoise has one file that the mount takes for Parquet.
func remoteNoise(t *testing.T, size int) (*remoteStore, []byte) {
	store, contents := remoteNoises(t, size)
	return store, contents[0]
}

func remoteNoises(t *testing.T, sizes ...int) (*remoteStore, [][]byte) {
	table, contents, random := deltatest.New(t), make([][]byte, len(sizes)), rand.NewChaCha8([32]byte{})
	for i, size := range sizes {
		contents[i] = make([]byte, size)
		_, _ = random.Read(contents[i])
		file := table.File(strconv.Itoa(i), 1)
		table.Write(file.Name(), contents[i])
		table.Commit(file.With("size", size).Add())
	}
	return newRemoteStore(table.Root), contents
}

func TestRemoteParquetIsRightAtAnyOffsetInASmallCache(t *testing.T) {
	store, content := remoteNoise(t, 9<<20+5)
	file := testenv.Must(os.Open(filesOf(store.mount(t, func(o *fs.Options) { o.CacheSize = 2 << 20 }))[0]))
	defer file.Close()
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 40 {
				offset := random.IntN(len(content))
				got := make([]byte, min(1<<random.IntN(21)+random.IntN(99), len(content)-offset))
				if _, err := file.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, content[offset:offset+len(got)]) {
					t.Errorf("%d bytes from %d are wrong: %v", len(got), offset, err)
				}
			}
		})
	}
	readers.Wait()
}

func TestRemoteParquetIsFetchedInFewRequestsAndOnce(t *testing.T) {
	for _, c := range []struct{ offset, size, step, requests int }{{0, 12 << 20, 32 << 10, 5}, {4, 5 << 20, 5 << 20, 12}, {1 << 20, 1 << 20, 4 << 10, 30}} {
		store, content := remoteNoise(t, 12<<20)
		file := testenv.Must(os.Open(filesOf(store.mount(t, nil))[0]))
		defer file.Close()
		got := make([]byte, c.size)
		for done := 0; done < c.size; done += c.step {
			testenv.Must(file.ReadAt(got[done:done+c.step], int64(c.offset+done)))
		}
		fetched, requests := int(store.fetched.Load()), int(store.requests.Load())
		if !bytes.Equal(got, content[c.offset:][:c.size]) || fetched > min(2*c.size, len(content)) || requests > c.requests {
			t.Errorf("%+v: fetched %d bytes in %d requests", c, fetched, requests)
		}
	}
}

func TestRemoteParquetOutagePasses(t *testing.T) {
	store, content := remoteNoise(t, 1<<20)
	file := testenv.Must(os.Open(filesOf(store.mount(t, nil))[0]))
	defer file.Close()
	store.down.Store(true)
	if _, err := file.ReadAt(make([]byte, 1000), 5000); !errors.Is(err, syscall.EIO) {
		t.Errorf("a read gives %v", err)
	}
	store.down.Store(false)
	if !bytes.Equal(testenv.Must(io.ReadAll(file)), content) {
		t.Error("wrong content after the outage")
	}
}

func TestACacheFolderInsideTheMountIsRefused(t *testing.T) {
	folder, options := t.TempDir(), fs.DefaultOptions()
	options.CacheDir = filepath.Join(folder, "cache")
	store, _ := remoteNoise(t, 100)
	server, err := fs.Mount(t.Context(), testenv.Must(tables.Detect(t.Context(), store)), folder, options)
	if err == nil {
		_ = server.Close()
	}
	if !errors.Is(err, lake.ErrInvalid) {
		t.Errorf("mounting gives %v", err)
	}
}
