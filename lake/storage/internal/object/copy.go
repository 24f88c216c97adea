package object

import (
	"context"
	"io"
	"sync"
)

// copyBuffer fits in a processor's cache.
const copyBuffer = 256 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}

// CopyRange implements prefetch.Copier, in one request and without a keeper. A retry
// goes on from where the last attempt was cut off.
func (f *file) CopyRange(w io.Writer, offset, size int64) error {
	if offset < 0 || offset+size > f.size {
		return f.store.explain("read", f.object, io.ErrUnexpectedEOF)
	}
	end, early := offset+size, f.inWindow(offset, size)
	_, writeErr := w.Write(early)
	if offset += int64(len(early)); offset == end || writeErr != nil {
		return writeErr
	}
	err := f.store.do(f.ctx, reading, func(ctx context.Context) error {
		if offset == end || writeErr != nil {
			return nil // the connection broke after the last byte that was wanted
		}
		content, _, err := f.request(ctx, offset, end-offset)
		if err != nil {
			return err
		}
		defer content.Body.Close()
		buffer := copyBuffers.Get().(*[copyBuffer]byte)
		defer copyBuffers.Put(buffer)
		for offset < end && err == nil && writeErr == nil {
			var n int
			n, err = io.ReadFull(content.Body, buffer[:min(copyBuffer-offset%copyBuffer, end-offset)])
			_, writeErr = w.Write(buffer[:n])
			offset += int64(n)
		}
		return err
	})
	if writeErr != nil {
		return writeErr
	}
	return f.store.explain("read", f.object, err)
}

// inWindow returns as much of the start of a range as has been fetched already.
func (f *file) inWindow(offset, size int64) []byte {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	from := offset - f.windowStart
	if from < 0 || from > int64(len(f.window)) {
		return nil
	}
	return f.window[from:min(from+size, int64(len(f.window)))]
}
