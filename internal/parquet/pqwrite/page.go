package pqwrite

import (
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/lakefs/lakefs/lake"
)

// page is a finished page with its header.
type page struct {
	stored       []byte
	uncompressed int
}

// packer compresses pages. Packers are shared, since a leaf needs one only for moments.
type packer struct {
	codec         Codec
	body, scratch []byte
}

var packers = sync.Pool{New: func() any { return new(packer) }}

// An encoder takes megabytes, so a page has one only while it is compressed, and
// not while it waits for a processor.
var encoders = sync.Pool{New: func() any {
	// The options are constant and valid. The page's own checksum makes the frame's needless.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(4*pageBytes), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
		zstd.WithAllLitEntropyCompression(true))
	return encoder
}}

func newPacker(codec Codec) *packer {
	p := packers.Get().(*packer)
	p.codec = codec
	return p
}

func (p *packer) release() { packers.Put(p) }

// compress leaves its result in p.scratch.
func (p *packer) compress(body []byte) (err error) {
	if p.codec.library == nil {
		encoder := encoders.Get().(*zstd.Encoder)
		p.scratch = encoder.EncodeAll(body, p.scratch[:0])
		encoders.Put(encoder)
	} else {
		p.scratch, err = p.codec.library.Encode(p.scratch[:0], body)
	}
	return err
}

func (p *packer) pack(header pageHeader, body []byte) (page, error) {
	if err := p.compress(body); err != nil {
		return page{}, err
	}
	if max(len(body), len(p.scratch)) > math.MaxInt32 {
		return page{}, fmt.Errorf("%w: one row has more than 2 GiB in a column", lake.ErrUnsupported)
	}
	header.UncompressedSize, header.CompressedSize = int32(len(body)), int32(len(p.scratch))
	header.Checksum = int32(crc32.ChecksumIEEE(p.scratch))
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	return page{slices.Concat(encoded, p.scratch), len(encoded) + len(body)}, err
}

// pendingPage is a page that may still be being compressed.
type pendingPage struct {
	page
	err  error
	done sync.WaitGroup
}

// crew has a slot for each page that may be compressed in the background.
type crew chan struct{}

// pack packs the packer's body, in the background if a slot is free, and then
// releases the packer.
func (c crew) pack(p *packer, header pageHeader) *pendingPage {
	pending := new(pendingPage)
	work := func() {
		pending.page, pending.err = p.pack(header, p.body)
		p.release()
	}
	select {
	case c <- struct{}{}:
		pending.done.Go(func() { work(); <-c })
	default:
		work()
	}
	return pending
}

// output is the file being written.
type output struct {
	writer io.Writer
	offset int64
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.writer.Write(data)
	o.offset += int64(n)
	return n, err
}

func (o *output) writePage(p page, meta *chunkMetadata) error {
	meta.CompressedSize += int64(len(p.stored))
	meta.UncompressedSize += int64(p.uncompressed)
	_, err := o.Write(p.stored)
	return err
}
