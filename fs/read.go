package fs

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/lakefs/lakefs/fs/internal/conn"
	"github.com/lakefs/lakefs/fs/internal/content"
	"github.com/lakefs/lakefs/lake/storage"
)

// spliceSize is the least read for which saving a copy is worth a third system call.
const spliceSize = 32 << 10

func (s *sharedFile) open(ctx context.Context) (_ storage.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err = ctx.Err(); s.stored == nil && err == nil {
		s.stored, err = s.file.Open(ctx, ctx)
	}
	return s.stored, err
}

// Read never answers short before the end of the file, since the kernel would
// take that for the end.
func (t *tableView) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	open := t.files.get(in.Fh)
	stored, err := open.shared.open(t.ctx)
	if err != nil {
		return nil, t.log.fail(open.node.name(), err)
	}
	offset, n := int64(in.Offset), 0
	data := buffer[:max(min(int64(in.Size), stored.Size()-offset), 0)]
	replied := false
	// splice answers straight from a file, if that has all of a large read.
	splice := func(file *os.File, offset int64, size int) bool {
		replied = size == len(data) && size >= spliceSize && t.kernel.ReplyFrom(in.Unique, file, offset, size)
		return replied
	}
	switch stored := stored.(type) {
	case storage.OSFile:
		if !splice(stored.OS(), offset, len(data)) {
			n, err = stored.ReadAt(data, offset)
		}
	case content.Lender:
		err = t.whileReading(in.Pid, func(ctx context.Context) (err error) {
			n, err = stored.Lend(ctx, data, offset, splice)
			return err
		})
	case content.Slow:
		err = t.whileReading(in.Pid, func(ctx context.Context) (err error) {
			n, err = stored.ReadUntil(ctx, data, offset)
			return err
		})
	default:
		n, err = stored.ReadAt(data, offset)
	}
	if replied {
		return nil, conn.Replied
	}
	if n < len(data) {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, t.log.fail(open.node.name(), err)
	}
	return fuse.ReadResultData(data), fuse.OK
}
