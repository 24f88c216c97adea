package object

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/lakefs/lakefs/internal/pipeline/prefetch"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

// cutting ends each reply after so many bytes, and counts what it is asked and sends.
type cutting struct {
	*fake
	most           int64
	requests, sent int64
}

func (c *cutting) Get(ctx context.Context, from Object, offset, length int64) (Content, error) {
	content, err := c.fake.Get(ctx, from, offset, length)
	c.requests, c.sent = c.requests+1, c.sent+min(content.Length, c.most)
	content.Body = io.NopCloser(io.LimitReader(content.Body, c.most))
	return content, err
}

func openToCopy(t *testing.T, most int64) (prefetch.Copier, *cutting, []byte) {
	service, content := &cutting{fake: new(fake), most: most}, make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	service.set("t/f", string(content))
	config := service.config("t", nil)
	config.Service = service
	return testenv.Must(testenv.Must(Open(t.Context(), config)).Open(t.Context(), "f")).(prefetch.Copier), service, content
}

func TestACopyFetchesEachByteOnceThoughRepliesAreCut(t *testing.T) {
	for most, requests := range map[int64]int64{1 << 20: 2, 300_001: 5} {
		synctest.Test(t, func(t *testing.T) {
			file, service, content := openToCopy(t, most)
			var got bytes.Buffer
			err := errors.Join(file.CopyRange(&got, 0, 7), file.CopyRange(&got, 7, int64(len(content))-7))
			if err != nil || !bytes.Equal(got.Bytes(), content) || service.sent != int64(len(content)) || service.requests != requests {
				t.Errorf("%v: got %d bytes, of %d sent for %d requests", err, got.Len(), service.sent, service.requests)
			}
		})
	}
}

type fullDisk struct{}

func (fullDisk) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	return 0, syscall.ENOSPC
}

func TestACopyThatFallsShortFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const offset, size = 2 * firstWindow, 2 * copyBuffer
		file, service, content := openToCopy(t, 1<<20)
		if err := file.CopyRange(fullDisk{}, offset, size); !errors.Is(err, syscall.ENOSPC) || service.requests != 2 {
			t.Errorf("to a full disk: %v, after %d requests", err, service.requests)
		}
		if err := file.CopyRange(io.Discard, offset, int64(len(content))); err == nil || service.requests != 2 {
			t.Errorf("past the end: %v, after %d requests", err, service.requests)
		}
		service.most = 0
		if err := file.CopyRange(io.Discard, offset, size); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("of empty replies: %v", err)
		}
		service.most, service.objects["t/f"] = size, stored{content, "other"}
		if err := file.CopyRange(io.Discard, offset, size); err == nil || !strings.Contains(err.Error(), "replaced") {
			t.Errorf("of a replaced object: %v", err)
		}
	})
}
