package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/pipeline/sweep"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	maxLockAttempts = 10
	// cleanupTimeout bounds the work that goes on after a cancellation.
	cleanupTimeout = 5 * time.Minute
)

// A transaction's full ID also has the version that it began at and its clock.
var fullID = lazy.Regexp(fmt.Sprintf(`^([0-9a-v]{%d})-(\d{1,18})-(\d{1,14})$`, idWidth))

type transaction struct {
	table *table
	id    string
	// began is the newest commit when the transaction began.
	began  *header
	lakeID string
	// clock and writer start the order key of each file with new rows.
	clock  int64
	writer string
	joined bool

	mutex    sync.Mutex
	lockName string
	lock     io.Closer
	serial   uint64
	// pieces counts the files made to replace each path.
	pieces map[string]uint64
	// files holds the names that this process has made or been told of.
	files map[string]fileState
	// shared holds those that another process may commit, so Close leaves them.
	shared map[string]bool

	// The rest belongs to Commit, which is not called concurrently.
	// seen is the newest commit known not to rule the transaction out.
	seen *header
	turn turn
}

type fileState uint8

const (
	unfinished fileState = iota + 1
	finished
	// reported files were written by another process.
	reported
	durable
	// claimed files are in a commit that has landed, or may have.
	claimed
	// borrowed files belong to an earlier version.
	borrowed
)

func (t *table) Begin(ctx context.Context) (lake.Transaction, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	return t.begin(head), nil
}

func (t *table) begin(head *header) *transaction {
	x := &transaction{
		table: t, id: randomDigits(idWidth), began: head, seen: head, writer: randomDigits(writerWidth),
		// New rows sort after all committed ones, even if the clock has stepped back.
		clock:  max(time.Now().UnixMilli(), head.Clock+1),
		pieces: map[string]uint64{}, files: map[string]fileState{}, shared: map[string]bool{},
	}
	if x.creates() {
		x.lakeID = randomDigits(idWidth)
	} else {
		x.lakeID = head.Lake[0]
	}
	return x
}

func (t *table) Join(ctx context.Context, id string) (lake.Transaction, error) {
	match := fullID().FindStringSubmatch(id)
	if match == nil {
		return nil, fmt.Errorf("%w: %q is not a transaction of a lakefs table", lake.ErrInvalid, id)
	}
	// The pattern admits only numbers that fit.
	version, _ := strconv.ParseInt(match[2], 10, 64)
	clock, _ := strconv.ParseInt(match[3], 10, 64)
	began, err := t.readHeaderIfAny(ctx, version)
	if err != nil {
		return nil, err
	}
	if began == nil {
		return nil, fmt.Errorf("%w: transaction %s began at a version that %s does not have", lake.ErrInvalid, id, t.store.Location())
	}
	x := t.begin(began)
	x.id, x.clock, x.joined = match[1], clock, true
	return x, nil
}

func (x *transaction) ID() string    { return fmt.Sprintf("%s-%d-%d", x.id, x.began.Version, x.clock) }
func (x *transaction) Key() lake.Key { return x.began.key }
func (x *transaction) creates() bool { return x.began.Version == 0 }

// announce makes and locks the file that tells vacuum that this writer is
// running. It comes before the writer's first other file.
func (x *transaction) announce(ctx context.Context) error {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	locker, hasLocks := storage.As[storage.Locker](x.table.store)
	if x.lockName != "" || !hasLocks && !x.creates() {
		return nil
	}
	var err error
	// Vacuum may remove the file before it is locked.
	for range maxLockAttempts {
		name := newLockName(x.id)
		if x.lock, err = x.makeLock(ctx, name, locker); err == nil {
			x.lockName = name
			return nil
		}
		_ = x.table.store.Delete(context.WithoutCancel(ctx), name)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, storage.ErrLocked) {
			break
		}
	}
	return err
}

func (x *transaction) makeLock(ctx context.Context, name string, locker storage.Locker) (io.Closer, error) {
	store := x.table.store
	err := store.Replace(ctx, name, nil)
	if err == nil && x.creates() {
		// Nothing else would vouch for this writer's files after a power loss.
		err = store.Sync(ctx, []string{name})
	}
	if err != nil || locker == nil {
		return nil, err
	}
	lock, err := locker.TryLock(name, storage.Shared)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil // the fence protects a writer that holds no lock
	}
	if err != nil {
		return nil, err
	}
	if _, err := store.Stat(ctx, name); err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

func (x *transaction) mark(name string, state fileState) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.files[name] = state
}

func (x *transaction) MarshalFile(file *lake.File) ([]byte, error) {
	own, err := x.table.own(file)
	if err != nil {
		return nil, err
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.shared[own.logged] = true
	return json.Marshal(own.entry())
}

func (x *transaction) UnmarshalFile(data []byte) (*lake.File, error) {
	var e entry
	var file *dataFile
	err := json.Unmarshal(data, &e)
	if err == nil {
		file, err = x.table.decodeFile(&e, partitionCache{})
	}
	if err != nil {
		return nil, fmt.Errorf("%w description of a file: %w", lake.ErrInvalid, err)
	}
	if _, owner := parseDataName(e.Path); owner != x.id || e.Path != hive.Stored(x.table.store, file.Path) || !taggedFor(x.lakeID, e.Path) {
		return nil, fmt.Errorf("%w: %q was not written to %s by transaction %s", lake.ErrInvalid, e.Path, x.table.store.Location(), x.ID())
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if x.files[e.Path] == 0 {
		x.files[e.Path], x.shared[e.Path] = reported, true
	}
	return &file.File, nil
}

func (t *table) own(file *lake.File) (*dataFile, error) {
	own, ok := file.Content.(*dataFile)
	if !ok || own.table.store.Location() != t.store.Location() {
		return nil, fmt.Errorf("%w: %q is not a file of %s", lake.ErrInvalid, file.Path, t.store.Location())
	}
	return own, nil
}

func (x *transaction) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.turn.yield(ctx, x.table)
	var unwanted []string
	unsure := false
	for name, state := range x.files {
		if state == unfinished || !x.joined && !x.shared[name] && state != claimed && state != borrowed {
			unwanted = append(unwanted, name)
		}
		unsure = unsure || state == claimed && x.seen.Transaction != x.id
	}
	clear(x.files)
	_, err := sweep.Files(ctx, x.table.store, unwanted)
	if x.lockName != "" {
		err = errors.Join(err, x.removeLock(ctx, err != nil || unsure, len(unwanted) > 0))
	}
	return err
}

// removeLock undoes announce. A creator's lock file must outlast its data files.
func (x *transaction) removeLock(ctx context.Context, filesRemain, filesRemoved bool) error {
	store, name := x.table.store, x.lockName
	if x.lockName = ""; x.lock != nil {
		defer x.lock.Close()
	}
	if x.creates() && filesRemain {
		return nil
	}
	if x.creates() && filesRemoved {
		if err := store.Sync(ctx, []string{name}); err != nil {
			return err
		}
	}
	// Vacuum removes the file if this cannot.
	if store.Delete(ctx, name) == nil && x.seen.Version == 0 {
		sweep.Folders(ctx, store, []string{name})
	}
	return nil
}
