package fs_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

// remoteParts has one JSON Lines file of about each size.
func remoteParts(t *testing.T, sizes ...int) (*remoteStore, [][]byte) {
	store, parts := newRemoteStore(t.TempDir()), make([][]byte, len(sizes))
	for i, size := range sizes {
		parts[i] = rowsOf(fmt.Sprint(i), size)
	}
	store.append(slices.Concat(parts...))
	return store, parts
}

func TestRemoteHeadAndScatteredReadsFetchOneBlockEach(t *testing.T) {
	store, parts := remoteParts(t, 5*block)
	file := testenv.Must(os.Open(filesOf(store.mount(t, nil))[0]))
	defer file.Close()
	got := make([]byte, 8<<10)
	for i, offset := range []int64{0, 4*block + 5, 2*block + 9} {
		testenv.Must(file.ReadAt(got, offset))
		if fetched := store.fetched.Load(); !bytes.HasPrefix(parts[0][offset:], got) || fetched != int64(i+1)*block {
			t.Errorf("after the read at %d, %d bytes have been fetched", offset, fetched)
		}
	}
}

func TestRemoteReadingAheadRunsOnIntoTheNextFile(t *testing.T) {
	for name, build := range map[string]func(*testing.T, ...int) (*remoteStore, [][]byte){"JSON Lines": remoteParts, "Parquet": remoteNoises} {
		t.Run(name, func(t *testing.T) {
			store, parts := build(t, block+block/2, 2*block+block/2, 2*block+block/2)
			files, total := filesOf(store.mount(t, nil)), int64(len(slices.Concat(parts...)))
			first := testenv.Must(os.ReadFile(files[0]))
			if fetched := store.fetched.Load(); fetched != int64(len(first)) {
				t.Errorf("one file of %d bytes took %d", len(first), fetched)
			}
			second := testenv.Must(os.Open(files[1]))
			defer second.Close()
			await(t, "the third file is begun", func() bool { return store.fetched.Load() >= int64(len(first))+block })
			got := make([]byte, len(parts[1]))
			testenv.Must(io.ReadFull(second, got))
			await(t, "the third file is fetched before it is opened", func() bool { return store.fetched.Load() >= total })
			third := testenv.Must(os.ReadFile(files[2]))
			if !slices.EqualFunc([][]byte{first, got, third}, parts, bytes.Equal) || store.fetched.Load() != total {
				t.Errorf("the content is wrong, or %d bytes took %d", total, store.fetched.Load())
			}
		})
	}
}
