package content

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/lakefs/lakefs/fs/internal/cache"
	"github.com/lakefs/lakefs/internal/pipeline/prefetch"
	"github.com/lakefs/lakefs/lake/storage"
)

// blockSize is the size of one ranged request.
const blockSize = 4 << 20

// errAbandoned tells other readers of a block that the one fetching it has gone.
var errAbandoned = errors.New("abandoned")

var blockBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Slow is an open file whose reads may wait for a network.
type Slow interface {
	// ReadUntil is ReadAt, but gives up when wait ends.
	ReadUntil(wait context.Context, data []byte, offset int64) (int, error)
}

// Borrower is offered the stretch of a local file that holds a piece of a read, and
// reports whether it took the bytes from there. The file is open only during the call.
type Borrower func(file *os.File, offset int64, size int) bool

// Lender is a Slow file that can spare its reader a copy.
type Lender interface {
	// Lend is ReadUntil, but leaves out of data the pieces that were borrowed.
	Lend(wait context.Context, data []byte, offset int64, borrow Borrower) (int, error)
}

// remoteFile reads a stored file through the cache, in blocks. Of a file that is
// read by ranges, the blocks hold only what is needed.
type remoteFile struct {
	file *File
	// ctx ends when the file is closed, and life with the mount.
	life, ctx context.Context
	cancel    context.CancelFunc

	connecting sync.Mutex
	stored     storage.File

	window  window
	streams streams
	sequel  sequel
}

func newRemoteFile(life context.Context, file *File) *remoteFile {
	ctx, cancel := context.WithCancel(life)
	return &remoteFile{file: file, life: life, ctx: ctx, cancel: cancel, window: window{position: -1}}
}

// connect opens the stored file on first need, so that cached blocks cost no request.
func (r *remoteFile) connect() (_ storage.File, err error) {
	r.connecting.Lock()
	defer r.connecting.Unlock()
	if err = r.ctx.Err(); r.stored == nil && err == nil {
		ctx := r.ctx
		if r.file.ByRanges() {
			ctx = prefetch.Exactly(ctx, r.file.footerRange())
		}
		r.stored, err = r.file.openStored(ctx)
	}
	return r.stored, err
}

func (r *remoteFile) Size() int64 {
	size, _ := r.file.KnownSize()
	return size
}

func (r *remoteFile) ReadAt(data []byte, offset int64) (int, error) {
	return r.ReadUntil(r.ctx, data, offset)
}

func (r *remoteFile) ReadUntil(wait context.Context, data []byte, offset int64) (int, error) {
	return r.Lend(wait, data, offset, func(*os.File, int64, int) bool { return false })
}

func (r *remoteFile) Lend(wait context.Context, data []byte, offset int64, borrow Borrower) (n int, err error) {
	hold := r.holdBlock
	if r.file.ByRanges() {
		hold = r.holdRange
		r.request(offset, offset+int64(len(data)))
	}
	for n < len(data) && err == nil {
		if offset >= r.Size() {
			return n, io.EOF
		}
		size := int(min(int64(len(data)-n), blockSize-offset%blockSize, r.Size()-offset))
		var item *cache.Item
		if item, err = hold(wait, prefetch.Range{Offset: offset, Length: int64(size)}); err == nil {
			if !borrow(item.File(), offset%blockSize, size) {
				size, err = item.File().ReadAt(data[n:n+size], offset%blockSize)
			}
			item.Release()
			n, offset = n+size, offset+int64(size)
		} else if errors.Is(err, errAbandoned) {
			err = r.ctx.Err()
		}
	}
	return n, err
}

// holdBlock returns the block that has a piece, which the caller releases.
func (r *remoteFile) holdBlock(wait context.Context, piece prefetch.Range) (*cache.Item, error) {
	block := piece.Offset / blockSize
	item := r.reserve(block)
	r.readAhead(piece.Offset)
	err := item.Wait(wait)
	if err == nil {
		err = r.file.checkBlock(block, item.Sum())
	}
	if err != nil {
		item.Release()
		return nil, err
	}
	return item, nil
}

// warm puts in the cache what readers of the table's other files have begun with.
func (r *remoteFile) warm() {
	if r.file.ByRanges() && !r.file.view.scanned.Load() {
		r.warmRange(r.file.footerRange())
	} else {
		r.warmBlock(0)
	}
}

func (r *remoteFile) warmBlock(block int64) {
	if r.file.ByRanges() {
		r.warmRange(prefetch.Range{Offset: block * blockSize, Length: blockSize})
		return
	}
	item := r.reserve(block)
	_ = item.Wait(r.ctx)
	item.Release()
}

func (r *remoteFile) reserve(block int64) *cache.Item {
	return r.file.view.Cache.Reserve(r.file.key(block), func(_ context.Context, w io.Writer) error {
		return r.fetch(w, block*blockSize, min(blockSize, r.Size()-block*blockSize))
	})
}

// fetch writes at most a block of the stored file.
func (r *remoteFile) fetch(w io.Writer, offset, size int64) (err error) {
	defer func() {
		if err != nil && r.ctx.Err() != nil {
			err = errAbandoned
		}
	}()
	stored, err := r.connect()
	if err != nil {
		return err
	}
	memory, err := r.file.waitFor(r.ctx, r.file.view.fetching, size)
	if err != nil {
		return err
	}
	defer memory.release()
	// A keeper works on whole blocks.
	if copier, ok := stored.(prefetch.Copier); ok && r.file.view.Keeper == nil {
		return copier.CopyRange(w, offset, size)
	}
	var data []byte
	if size > blockSize/4 {
		buffer := blockBuffers.Get().(*[blockSize]byte)
		defer blockBuffers.Put(buffer)
		data = buffer[:size]
	} else {
		data = make([]byte, size)
	}
	if err := r.file.readFull(stored, data, offset); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func (r *remoteFile) Close() error {
	r.window.close()
	r.sequel.close()
	r.cancel()
	r.connecting.Lock()
	defer r.connecting.Unlock()
	if r.stored == nil {
		return nil
	}
	return r.stored.Close()
}
