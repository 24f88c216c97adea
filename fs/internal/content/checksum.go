package content

import (
	"context"
	"fmt"
	"hash/crc32"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	checksumPrefix = "crc32c:"
	// checkBuffer fits in a processor's cache, so the copy is summed from there.
	checkBuffer = 128 << 10
	// checkAheadSize is the least size of a local file that is checked ahead of its reader.
	checkAheadSize = 1 << 20
	maxCheckers    = 8
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	checkBuffers = sync.Pool{New: func() any { return new([checkBuffer]byte) }}
)

// checked is what is known of whether a file's bytes match its checksum.
type checked struct {
	// turn is full while a local file is being checked, and guards soundAt, the
	// file's change time when it last passed.
	turn    chan struct{}
	soundAt unix.Timespec

	mu sync.Mutex
	// blocks has the sum of each block of a remote file that readers have been given.
	blocks map[int64]uint32
	damage error
}

func (f *File) checks() *checked {
	if f.checked.Load() == nil {
		f.checked.CompareAndSwap(nil, &checked{turn: make(chan struct{}, 1)})
	}
	return f.checked.Load()
}

func (v *View) checksum(recorded string) (sum uint32, ok bool) {
	digits, ok := strings.CutPrefix(recorded, checksumPrefix)
	if !ok || v.Unchecked {
		return 0, false
	}
	number, err := strconv.ParseUint(digits, 16, 32)
	return uint32(number), err == nil
}

func (f *File) damaged(format string, args ...any) error {
	if f.Source == f.view.Path(f.File) {
		return damage.Errorf(format, args...) // the mount's log starts with that name
	}
	return damage.In(f.Source, format, args...)
}

func (f *File) compare(sum, want uint32) error {
	if sum != want {
		return f.damaged("its checksum is %s%08x, and should be %s", checksumPrefix, sum, f.Checksum)
	}
	return nil
}

// checkWhole reads a local file before its reader does, since the kernel may then
// serve it without asking. A large one is read again only if it has changed.
func (f *File) checkWhole(ctx context.Context, stored storage.OSFile) error {
	want, ok := f.view.checksum(f.Checksum)
	if !ok {
		return nil
	}
	if stored.Size() <= checkBuffer {
		return f.checkSum(ctx, stored, want)
	}
	c := f.checks()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(stored.OS().Fd()), &stat); err != nil {
		return fmt.Errorf("stat %s: %w", f.Source, err)
	}
	if stat.Ctim != c.soundAt {
		if err := f.checkSum(ctx, stored, want); err != nil {
			return err
		}
		c.soundAt = stat.Ctim
	}
	return nil
}

// checkSum uses every processor while a reader waits, and one while it works.
func (f *File) checkSum(ctx context.Context, stored storage.File, want uint32) error {
	sums := make([]uint32, max(blocksIn(stored.Size()), 1))
	sumBlock := func(_ context.Context, block int) error {
		buffer := checkBuffers.Get().(*[checkBuffer]byte)
		defer checkBuffers.Put(buffer)
		offset := int64(block) * blockSize
		for end := min(offset+blockSize, stored.Size()); offset < end; offset += checkBuffer {
			data := buffer[:min(checkBuffer, end-offset)]
			if err := f.readFull(stored, data, offset); err != nil {
				return err
			}
			sums[block] = crc32.Update(sums[block], castagnoli, data)
		}
		return nil
	}
	var err error
	switch {
	case len(sums) == 1:
		err = sumBlock(ctx, 0)
	case f.ahead:
		err = parallel.Each(ctx, len(sums), 1, sumBlock)
	default:
		err = parallel.Each(ctx, len(sums), min(runtime.GOMAXPROCS(0), maxCheckers), sumBlock)
	}
	if err != nil {
		return err
	}
	return f.compare(sumOfBlocks(stored.Size(), func(block int64) uint32 { return sums[block] }), want)
}

// checkBlock notes a block of a remote file before a reader gets any of it. The
// block that completes the file is refused if the whole is wrong, and then so is
// every other, so no reader gets all of a damaged file.
func (f *File) checkBlock(block int64, sum uint32) error {
	want, ok := f.view.checksum(f.Checksum)
	if !ok {
		return nil
	}
	c := f.checks()
	c.mu.Lock()
	defer c.mu.Unlock()
	before, seen := c.blocks[block]
	switch {
	case c.damage != nil, seen && before == sum:
		return c.damage
	case seen:
		c.damage = f.damaged("it has changed while being read")
	default:
		if c.blocks == nil {
			c.blocks = map[int64]uint32{}
		}
		if c.blocks[block] = sum; int64(len(c.blocks)) == blocksIn(f.Size) {
			c.damage = f.compare(sumOfBlocks(f.Size, func(block int64) uint32 { return c.blocks[block] }), want)
		}
	}
	return c.damage
}

// Retry gives a file that was found damaged another chance, as it may have been
// put right. Nobody may be reading it. If Retry reports true, the caller must
// discard whatever it has kept of the file.
func (f *File) Retry() bool {
	c := f.checked.Load()
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.damage == nil {
		return false
	}
	for block := range blocksIn(f.Size) {
		f.view.Cache.Drop(f.key(block))
	}
	c.blocks, c.damage = nil, nil
	return true
}

func blocksIn(size int64) int64 { return (size + blockSize - 1) / blockSize }

// sumOfBlocks gives the CRC-32C of a file from those of its blocks: appending n
// bytes multiplies the sum so far by x to the power 8n.
func sumOfBlocks(size int64, sumOf func(block int64) uint32) uint32 {
	const xToThe8 = 1 << (31 - 8)
	sum := sumOf(0)
	for block := int64(1); block < blocksIn(size); block++ {
		square := uint32(xToThe8)
		for n := min(blockSize, size-block*blockSize); n > 0; n >>= 1 {
			if n&1 != 0 {
				sum = multiply(sum, square)
			}
			square = multiply(square, square)
		}
		sum ^= sumOf(block)
	}
	return sum
}

// multiply multiplies polynomials modulo Castagnoli's. The top bit is x to the power 0.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.Castagnoli*(b&1)
	}
	return product
}
