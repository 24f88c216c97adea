package fs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/fs"
	"github.com/lakefs/lakefs/internal/testkit/deltatest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
	"github.com/lakefs/lakefs/lake/write"
)

// remoteStore hides a local store's locks and descriptors, as an object store
// has none, and counts the requests for data files.
type remoteStore struct {
	storage.Store
	requests, fetched atomic.Int64
	down              atomic.Bool
	// gate, if set, is called before each read of a data file.
	gate func(offset int64)
	// stall, if set, takes the place of each Open.
	stall atomic.Pointer[func(context.Context) error]
}

// block is the most that the mount asks for at once.
const block = 4 << 20

var errOutage = errors.New("connection refused")

func (s *remoteStore) request(name string) error {
	if strings.Contains(name, "=") {
		s.requests.Add(1)
	}
	if s.down.Load() {
		return errOutage
	}
	return nil
}

func (s *remoteStore) Stat(ctx context.Context, name string) (storage.Info, error) {
	if err := s.request(name); err != nil {
		return storage.Info{}, err
	}
	return s.Store.Stat(ctx, name)
}

func (s *remoteStore) Open(ctx context.Context, name string) (storage.File, error) {
	if stall := s.stall.Load(); stall != nil {
		return nil, (*stall)(ctx)
	}
	if err := s.request(name); err != nil {
		return nil, err
	}
	file, err := s.Store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return remoteFile{file, s, name}, nil
}

type remoteFile struct {
	storage.File
	store *remoteStore
	name  string
}

func (f remoteFile) ReadAt(data []byte, offset int64) (int, error) {
	if err := f.store.request(f.name); err != nil {
		// Half an answer must not pass for the end of the file.
		n, _ := f.File.ReadAt(data[:len(data)/2], offset)
		return n, io.EOF
	}
	if strings.Contains(f.name, "=") {
		f.store.fetched.Add(int64(len(data)))
		if f.store.gate != nil {
			f.store.gate(offset)
		}
	}
	return f.File.ReadAt(data, offset)
}

func newRemoteStore(folder string) *remoteStore {
	return &remoteStore{Store: testenv.Must(storage.NewLocal(folder, storage.Options{}))}
}

func (s *remoteStore) append(rows []byte) {
	inputs := []write.Input{write.FromReader("rows", bytes.NewReader(rows))}
	testenv.Must(write.Write(context.Background(), s.Store, inputs, write.Options{Key: testenv.Must(lake.ParseKey("part"))}))
}

func (s *remoteStore) mount(t *testing.T, adjust func(*fs.Options)) string {
	t.Helper()
	return mountTable(t, testenv.Must(tables.Detect(t.Context(), s)), adjust)
}

func mountTable(t *testing.T, table lake.Table, adjust func(*fs.Options)) string {
	t.Helper()
	if err := unix.Access("/dev/fuse", unix.R_OK|unix.W_OK); err != nil {
		testenv.Missing(t, "FUSE is not usable: %v", err)
	}
	options := fs.DefaultOptions()
	options.Logf = nil
	if adjust != nil {
		adjust(&options)
	}
	server := testenv.Must(fs.MountTemporary(t.Context(), table, options))
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server.Folder()
}

func rowsOf(part string, size int) []byte {
	var rows []byte
	for len(rows) < size {
		rows = fmt.Appendf(rows, `{"part":%q,"at":%d,"pad":"%0900d"}`+"\n", part, len(rows), 0)
	}
	return rows
}

func filesOf(mount string) []string { return testenv.Must(filepath.Glob(mount + "/*/*")) }

func TestRemoteListingsAndSizesCostNoRequestForAFile(t *testing.T) {
	native := newRemoteStore(t.TempDir())
	native.append(append(rowsOf("a", 100), rowsOf("b", 5000)...))
	delta := deltatest.New(t)
	delta.Append("a", 1)
	delta.Append("b", 2, 3)
	for _, store := range []*remoteStore{native, newRemoteStore(delta.Root)} {
		files := filesOf(store.mount(t, nil))
		var sizes []int64
		for _, file := range files {
			sizes = append(sizes, testenv.Must(os.Stat(file)).Size())
		}
		if requests := store.requests.Load(); len(files) != 2 || requests != 0 {
			t.Fatalf("%d files took %d requests", len(files), requests)
		}
		for i, file := range files {
			if content := testenv.Must(os.ReadFile(file)); int64(len(content)) != sizes[i] {
				t.Errorf("%s: read %d bytes of %d", file, len(content), sizes[i])
			}
		}
	}
}

func TestRemoteWrongSizeIsCorrectedOnOpening(t *testing.T) {
	for _, recorded := range []int{0, 10, 1 << 20} {
		table := deltatest.New(t)
		file := table.File("a", 1, 2, 3)
		table.Commit(file.With("size", recorded).Add())
		want := testenv.Must(os.ReadFile(table.Path(file.Name())))
		path := filesOf(newRemoteStore(table.Root).mount(t, nil))[0]
		testenv.Must(os.Stat(path))

		// Unlike read, sendfile trusts the size that the kernel has.
		source, copied := testenv.Must(unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)), testenv.Must(os.Create(filepath.Join(t.TempDir(), "copy")))
		testenv.Must(unix.Sendfile(int(copied.Fd()), source, nil, 1<<20))
		_ = errors.Join(unix.Close(source), copied.Close())
		if got := testenv.Must(os.ReadFile(copied.Name())); !bytes.Equal(got, want) || testenv.Must(os.Stat(path)).Size() != int64(len(want)) {
			t.Errorf("recorded as %d: got %d bytes, want %d", recorded, len(got), len(want))
		}
	}
}

func TestRemoteReadsRunAheadInParallel(t *testing.T) {
	store, rows := newRemoteStore(t.TempDir()), rowsOf("a", 18<<20)
	store.append(rows)
	// The second range is answered only once a later one has been asked for.
	later := make(chan struct{}, 100)
	store.gate = func(offset int64) {
		if offset > block {
			later <- struct{}{}
		}
		if offset != block {
			return
		}
		select {
		case <-later:
		case <-time.After(time.Minute):
			t.Error("nothing was read ahead")
		}
	}
	mount := store.mount(t, nil)
	for _, path := range []string{filesOf(mount)[0], filesOf(mount + "/.versions/1")[0]} {
		if got := testenv.Must(os.ReadFile(path)); !bytes.Equal(got, rows) || store.fetched.Load() != int64(len(rows)) {
			t.Errorf("%s: read %d bytes of %d, and fetched %d", path, len(got), len(rows), store.fetched.Load())
		}
	}
}

func TestRemoteFileLargerThanTheCache(t *testing.T) {
	store, rows := newRemoteStore(t.TempDir()), rowsOf("a", 10<<20)
	store.append(rows)
	file := testenv.Must(os.Open(filesOf(store.mount(t, func(o *fs.Options) { o.CacheSize = 1 << 20 }))[0]))
	defer file.Close()
	tail := make([]byte, 100)
	testenv.Must(file.ReadAt(tail, int64(len(rows)-len(tail))))
	if !bytes.HasSuffix(rows, tail) || store.fetched.Load() > int64(len(rows))/2 {
		t.Errorf("the tail is %q, and took %d bytes", tail, store.fetched.Load())
	}
	if got := testenv.Must(io.ReadAll(file)); !bytes.Equal(got, rows) || store.fetched.Load() > 2*int64(len(rows)) {
		t.Errorf("read %d bytes of %d, and fetched %d", len(got), len(rows), store.fetched.Load())
	}
}

func TestRemoteOutageGivesEIOAndPasses(t *testing.T) {
	store, rows := newRemoteStore(t.TempDir()), rowsOf("a", 10<<20)
	store.append(append(rowsOf("b", 100), rows...))
	mount := store.mount(t, func(o *fs.Options) { o.Refresh = 0 })
	file := testenv.Must(os.Open(filesOf(mount)[0]))
	defer file.Close()
	testenv.Must(file.Read(make([]byte, 100)))

	store.down.Store(true)
	if _, err := io.ReadAll(file); !errors.Is(err, syscall.EIO) {
		t.Errorf("an open file gives %v", err)
	}
	if _, err := os.ReadFile(filesOf(mount)[1]); !errors.Is(err, syscall.EIO) {
		t.Errorf("a listed file gives %v", err)
	}
	store.down.Store(false)
	testenv.Must(file.Seek(0, io.SeekStart))
	if !bytes.Equal(testenv.Must(io.ReadAll(file)), rows) || !bytes.Equal(testenv.Must(os.ReadFile(filesOf(mount)[1])), rowsOf("b", 100)) {
		t.Error("wrong content after the outage")
	}
}

func TestRemoteCommitsAppearByRefresh(t *testing.T) {
	store := newRemoteStore(t.TempDir())
	store.append(rowsOf("a", 1))
	every := func(interval time.Duration) string {
		return store.mount(t, func(o *fs.Options) { o.Refresh = interval }) + "/.versions/current"
	}
	always, often, seldom := every(0), every(10*time.Millisecond), every(time.Hour)
	store.append(rowsOf("a", 1))
	if testenv.Must(os.Readlink(always)) != "2" || testenv.Must(os.Readlink(seldom)) != "1" {
		t.Error("a reader must look for commits exactly when there is no interval")
	}
	await(t, "the commit appears", func() bool { return testenv.Must(os.Readlink(often)) == "2" })
}

func TestRemoteFilesReadInOrderAreFetchedAhead(t *testing.T) {
	const count = 40
	store := newRemoteStore(t.TempDir())
	var rows, got []byte
	for i := range count {
		rows = append(rows, rowsOf(fmt.Sprintf("%02d", i), 1)...)
	}
	store.append(rows)
	each := int64(len(rows) / count)
	for i, path := range filesOf(store.mount(t, nil)) {
		got = append(got, testenv.Must(os.ReadFile(path))...)
		if i == 0 && store.fetched.Load() != each {
			t.Errorf("one file of %d bytes took %d", each, store.fetched.Load())
		}
		if i == 1 {
			await(t, "a third file is fetched", func() bool { return store.fetched.Load() > 2*each })
		}
	}
	if !bytes.Equal(got, rows) || store.fetched.Load() != int64(len(rows)) {
		t.Errorf("read %d bytes of %d, and fetched %d", len(got), len(rows), store.fetched.Load())
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
