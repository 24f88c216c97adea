package fs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lakefs/lakefs/fs"
	"github.com/lakefs/lakefs/internal/testkit/deltatest"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

// watchedStore is told of each file that has been opened.
type watchedStore struct {
	storage.Store
	opened func(name string)
}

func (s watchedStore) Open(ctx context.Context, name string) (storage.File, error) {
	file, err := s.Store.Open(ctx, name)
	if err == nil {
		s.opened(name)
	}
	return file, err
}

// stallingStore never answers a read of a file in a "slow" partition.
type stallingStore struct {
	storage.Store
	waiting *atomic.Int32
}

type stalledFile struct {
	storage.File
	ctx     context.Context
	waiting *atomic.Int32
}

func (s stallingStore) Open(ctx context.Context, name string) (storage.File, error) {
	file, err := s.Store.Open(ctx, name)
	if err == nil && strings.Contains(name, "slow") {
		file = stalledFile{file, ctx, s.waiting}
	}
	return file, err
}

func (f stalledFile) ReadAt([]byte, int64) (int, error) {
	f.waiting.Add(1)
	defer f.waiting.Add(-1)
	<-f.ctx.Done()
	return 0, f.ctx.Err()
}

func TestStalledObjectsHoldUpNoOthersAndEndWithTheirReaders(t *testing.T) {
	const stalled = 70
	for _, text := range []bool{false, true} {
		table := deltatest.New(t)
		adds := []deltatest.Object{table.File("well", 1).Add()}
		for i := range stalled {
			file := table.File(fmt.Sprint("slow", i), 1)
			if text {
				// Two of these would take the whole budget.
				file = file.With("size", 1<<30)
			}
			adds = append(adds, file.Add())
		}
		table.Commit(adds...)
		var waiting atomic.Int32
		store := &remoteStore{Store: stallingStore{newRemoteStore(table.Root).Store, &waiting}}
		files := filesOf(store.mount(t, func(o *fs.Options) { o.AsJSONLines, o.CacheSize = text, 0 }))
		var readers []*exec.Cmd
		for _, file := range files[:stalled] {
			readers = append(readers, exec.Command("cat", file))
			testenv.Must(0, readers[len(readers)-1].Start())
		}
		await(t, "every reader has stalled", func() bool { return waiting.Load() >= stalled })
		if len(testenv.Must(os.ReadFile(files[stalled]))) == 0 {
			t.Error("the healthy file is empty")
		}
		for _, reader := range readers {
			_ = errors.Join(reader.Process.Kill(), reader.Wait())
		}
		await(t, "the requests are given up", func() bool { return waiting.Load() == 0 })
	}
}

// largeTable is a table's first version with files whose rows are slow to render.
type largeTable struct {
	lake.Table
	snapshot      *lake.Snapshot
	running, peak atomic.Int32
}

func (l *largeTable) Latest(context.Context, *lake.Snapshot) (*lake.Snapshot, error) {
	return l.snapshot, nil
}

type slowContent struct {
	lake.Content
	table *largeTable
}

func (c slowContent) WriteJSON(_ context.Context, w io.Writer) error {
	running := c.table.running.Add(1)
	defer c.table.running.Add(-1)
	for peak := c.table.peak.Load(); running > peak; peak = c.table.peak.Load() {
		c.table.peak.CompareAndSwap(peak, running)
	}
	time.Sleep(20 * time.Millisecond)
	_, err := io.WriteString(w, "{}\n")
	return err
}

func TestRenderingWaitsForMemory(t *testing.T) {
	allowed := max(runtime.GOMAXPROCS(0), 2)
	table := &largeTable{Table: testenv.Must(tables.Open(t.Context(), deltatest.New(t).Root, storage.Options{}))}
	var files []*lake.File
	for i := range 10 * allowed {
		files = append(files, &lake.File{Path: fmt.Sprintf("k=v/%d.parquet", i), Size: 1 << 30, Encoding: lake.Parquet, Content: slowContent{table: table}})
	}
	table.snapshot = &lake.Snapshot{Version: "0", Files: lake.NewFileSet(files)}
	var readers sync.WaitGroup
	for _, path := range filesOf(mountTable(t, table, func(o *fs.Options) { o.AsJSONLines = true })) {
		readers.Go(func() {
			if size := testenv.Must(os.Stat(path)).Size(); size != 3 {
				t.Errorf("%s has %d bytes", path, size)
			}
		})
	}
	readers.Wait()
	if peak := int(table.peak.Load()); peak < 1 || peak > allowed {
		t.Errorf("%d files were rendered at once, want at most %d", peak, allowed)
	}
}

func TestRemoteRequestsFollowCommitsWhileVersionsExpire(t *testing.T) {
	const commits = 12
	table := deltatest.New(t)
	var reads atomic.Int32
	store := &remoteStore{Store: watchedStore{newRemoteStore(table.Root).Store, func(name string) {
		if strings.HasPrefix(name, "_delta_log") {
			reads.Add(1)
		}
	}}}
	mount := store.mount(t, func(o *fs.Options) { o.Linger, o.Refresh = 0, 0 })
	var open []*os.File
	for i := range commits {
		file := table.File(fmt.Sprint(i), 1)
		actions := []deltatest.Object{file.Add()}
		if i > 0 {
			actions = append(actions, deltatest.File(table.Actions(i, "add")[0]).Remove())
		}
		table.Commit(actions...)
		name := testenv.Must(exec.Command("find", mount, "-type", "f").Output())
		open = append(open, testenv.Must(os.Open(strings.TrimSpace(string(name)))))
	}
	before := reads.Load()
	for _, file := range open[:commits-1] {
		_ = file.Close()
		await(t, "a version expires", func() bool { _, err := os.Stat(file.Name()); return err != nil })
	}
	_ = open[commits-1].Close()
	if more := reads.Load() - before; more > 1 {
		t.Errorf("the expiry of %d versions read the log %d times", commits-1, more)
	}
}

func flipByte(path string, offset int) {
	content := testenv.Must(os.ReadFile(path))
	content[offset] ^= 1
	testenv.Must(0, os.WriteFile(path, content, 0o666))
}

func TestARemoteFileWithAFlippedBitCannotBeReadWhole(t *testing.T) {
	store, rows := newRemoteStore(t.TempDir()), rowsOf("a", 9<<20)
	store.append(rows)
	stored := testenv.Must(filepath.Glob(store.Location() + "/part=a/*"))[0]
	flipByte(stored, 100)
	var logged atomic.Value
	path := filesOf(store.mount(t, func(o *fs.Options) {
		o.Logf = func(format string, args ...any) { logged.Store(fmt.Sprintf(format, args...)) }
	}))[0]
	for range 2 {
		if _, err := os.ReadFile(path); !errors.Is(err, syscall.EIO) {
			t.Errorf("got %v", err)
		}
	}
	if message := fmt.Sprint(logged.Load()); strings.Count(message, filepath.Base(path)) != 1 {
		t.Errorf("the file is not named once in %q", message)
	}
	flipByte(stored, 100)
	await(t, "the mended file can be read", func() bool {
		got, err := os.ReadFile(path)
		if err == nil && !bytes.Equal(got, rows) {
			t.Fatal("damaged bytes were kept")
		}
		return err == nil
	})
}

func TestAFailedStatNeverUnderstatesASizeAndPasses(t *testing.T) {
	table := deltatest.New(t)
	table.Append("a", make([]int, 1000)...)
	store := newRemoteStore(table.Root)
	path := filesOf(store.mount(t, func(o *fs.Options) { o.AsJSONLines = true }))[0]
	store.down.Store(true)
	guess := testenv.Must(os.Stat(path)).Size()
	if _, err := os.Open(path); !errors.Is(err, syscall.EIO) {
		t.Errorf("the open gave %v", err)
	}
	store.down.Store(false)
	size, text := testenv.Must(os.Stat(path)).Size(), testenv.Must(os.ReadFile(path))
	if size != int64(len(text)) || guess < size || bytes.Count(text, []byte("\n")) != 1000 {
		t.Errorf("%d bytes were shown as %d, then as %d", len(text), guess, size)
	}
}

// polledTable is a local table whose commits only a server could tell of.
type polledTable struct{ lake.Table }

func (polledTable) Polled() bool { return true }

func TestNoReaderWaitsForACatalog(t *testing.T) {
	table := deltatest.New(t)
	mount := mountTable(t, polledTable{testenv.Must(tables.Open(t.Context(), table.Root, storage.Options{}))}, func(o *fs.Options) { o.Refresh = time.Hour })
	table.Append("a", 1)
	if version := testenv.Must(os.Readlink(mount + "/.versions/current")); version != "0" {
		t.Errorf("a reader looked for commits, and found version %s", version)
	}
}
