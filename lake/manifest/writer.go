package manifest

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

func (x *transaction) Create(ctx context.Context, spec lake.FileSpec) (lake.FileWriter, error) {
	name, err := x.reserve(ctx, spec)
	if err != nil {
		return nil, err
	}
	stored, err := x.table.store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return &fileWriter{transaction: x, name: name, spec: spec, stored: stored}, nil
}

func (adopter) Link(ctx context.Context, txn lake.Transaction, source string, spec lake.FileSpec, summary lake.Summary) (*lake.File, error) {
	x, native := txn.(*transaction)
	if !native {
		return nil, fmt.Errorf("%w: linking files into a table that is not a lakefs lake", lake.ErrUnsupported)
	}
	linker, canLink := storage.As[storage.Linker](x.table.store)
	if !canLink {
		return nil, fmt.Errorf("%w: linking files in %s", lake.ErrUnsupported, x.table.store.Location())
	}
	name, err := x.reserve(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := linker.Link(ctx, source, name); err != nil {
		return nil, err
	}
	stored, err := x.table.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	var sum tally
	if err := eachBlock(ctx, stored, func(block []byte) error { sum.add(block); return nil }); err != nil {
		return nil, err
	}
	return x.finish(name, spec, summary, sum)
}

// reserve names a new file, which Close removes unless it is committed.
func (x *transaction) reserve(ctx context.Context, spec lake.FileSpec) (string, error) {
	if err := x.announce(ctx); err != nil {
		return "", err
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	order, folder := x.nextOrder(spec.Replaces), spec.Partition.Folder()
	if folder != "" {
		folder = hive.Stored(x.table.store, folder+"/")
	}
	for {
		if name := newDataName(x.lakeID, folder, order, x.id); x.files[name] == 0 {
			x.files[name] = unfinished
			return name, nil
		}
	}
}

// nextOrder returns a file's order key. A rewrite takes the key of the file that
// it replaces; if it makes several files, they count up in the key's last part.
func (x *transaction) nextOrder(replaces *lake.File) string {
	if replaces != nil {
		if order, _ := parseDataName(replaces.Path); order != "" {
			piece, _ := strconv.ParseUint(order[placeWidth:], base, 64) // parseDataName has checked it
			piece = min(piece+x.pieces[replaces.Path], 1<<(digitBits*pieceWidth)-1)
			x.pieces[replaces.Path]++
			return order[:placeWidth] + digits(piece, pieceWidth)
		}
	}
	x.serial++
	return digits(uint64(x.clock), clockWidth) + x.writer + digits(x.serial-1, serialWidth) + digits(0, pieceWidth)
}

// finish checks that what a file holds is what its encoder says, and describes it.
func (x *transaction) finish(name string, spec lake.FileSpec, summary lake.Summary, sum tally) (*lake.File, error) {
	partition := spec.Partition
	if summary.Partition != nil {
		partition = summary.Partition
	}
	switch {
	case sum.unended:
		return nil, fmt.Errorf("the new file %s does not end in a newline", name)
	case sum.rows != summary.Rows:
		return nil, fmt.Errorf("the new file %s has %d lines for %d rows", name, sum.rows, summary.Rows)
	case partition.Folder() != spec.Partition.Folder():
		return nil, fmt.Errorf("the new file %s holds rows of %s", name, partition.Folder())
	}
	stats, _ := summary.Stats.(jsonrow.Stats)
	e := &entry{
		Path: name, Size: sum.size, Rows: sum.rows, Checksum: sum.checksum(), Modified: now(),
		Clustering: spec.Clustering, Stats: stats,
	}
	x.mark(name, finished)
	return &x.table.newFile(e, partition, path.Join(partition.Folder(), path.Base(name))).File, nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

type fileWriter struct {
	transaction *transaction
	name        string
	spec        lake.FileSpec
	stored      storage.Writer
	sum         tally
	failure     error
}

func (w *fileWriter) Write(data []byte) (int, error) {
	if w.failure != nil {
		return 0, w.failure
	}
	var n int
	n, w.failure = w.stored.Write(data)
	w.sum.add(data[:n])
	return n, w.failure
}

func (w *fileWriter) Finish(summary lake.Summary) (*lake.File, error) {
	if w.failure == nil {
		w.failure = w.stored.Close()
	}
	if w.failure != nil {
		w.Abort()
		return nil, w.failure
	}
	return w.transaction.finish(w.name, w.spec, summary, w.sum)
}

func (w *fileWriter) Abort() { w.stored.Abort() }
