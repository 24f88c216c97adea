package input

import (
	"bufio"
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
)

// peekUntil is peek for an input that may be slow to come: it waits only until the
// head is enough. A failure comes when the text has been read up to it.
func peekUntil(r io.Reader, enough func(head []byte) bool) *text {
	head := make([]byte, 0, headBytes)
	for len(head) == 0 || len(head) < headBytes && !enough(head) {
		n, err := r.Read(head[len(head):headBytes])
		if head = head[:len(head)+n]; err != nil {
			return &text{Reader: io.MultiReader(bytes.NewReader(head), failed{err}), head: head, whole: true, live: true, failure: err}
		}
	}
	return &text{Reader: io.MultiReader(bytes.NewReader(head), r), head: head, live: true}
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }

// peekAt looks at the start of what a text is decoded into.
func (t *text) peekAt(decoded io.Reader) (*text, error) {
	if t.live {
		return peekUntil(decoded, showsEncoding), nil
	}
	return peek(decoded)
}

// gzipMembers reads joined gzip files. Package gzip would keep the end of each
// until the next begins.
type gzipMembers struct {
	source *bufio.Reader
	member gzip.Reader
	open   bool
}

func (g *gzipMembers) Read(buffer []byte) (n int, err error) {
	for n == 0 && err == nil && len(buffer) > 0 {
		if !g.open {
			if err := g.member.Reset(g.source); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
		}
		n, err = g.member.Read(buffer)
		if g.open = err != io.EOF; !g.open { //nolint:errorlint // a failure that wraps io.EOF is not the end
			err = nil
		}
	}
	return n, err
}
