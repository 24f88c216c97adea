package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/lakefs/lakefs/internal/units"
)

const (
	// batchSize is about how much of a record one goroutine decodes.
	batchSize = 64 * units.KiB
	// maxLine is far above any line that a writer makes.
	maxLine = 256 * units.MiB
)

var batchTexts = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// action is any line after the header.
type action struct {
	Add    *entry `json:"add,omitzero"`
	Remove string `json:"remove,omitempty"`
}

// A batch is consecutive actions, up to the first that could not be decoded.
type batch struct {
	removed []string
	added   []*dataFile
	err     error
}

// actions reads all that follows the header. Decoding is most of the time that it
// takes to open a lake, so a large record is shared among the processors.
func (in *recordReader) actions(r *record) error {
	text := bufio.NewScanner(io.MultiReader(bytes.NewReader(in.decoder.UnreadBuffer()), in))
	text.Buffer(make([]byte, min(in.file.Size(), 2*batchSize)), maxLine)
	text.Split(splitBatches)
	var batches []*batch
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	for text.Scan() {
		b, lines := new(batch), batchTexts.Get().(*bytes.Buffer)
		lines.Reset()
		lines.Write(text.Bytes())
		batches = append(batches, b)
		decoders.Go(func() error {
			defer batchTexts.Put(lines)
			b.err = b.decode(in.table, lines)
			return nil
		})
	}
	_ = decoders.Wait()
	for _, b := range append(batches, &batch{err: text.Err()}) {
		r.removed, r.added = append(r.removed, b.removed...), append(r.added, b.added...)
		if b.err != nil {
			return in.explain(2+len(r.removed)+len(r.added), b.err)
		}
	}
	return nil
}

// splitBatches cuts before a brace that starts a line, which begins an action even
// in a record that jq has indented.
func splitBatches(data []byte, atEOF bool) (advance int, lines []byte, err error) {
	if atEOF {
		advance = len(data)
	} else if len(data) >= batchSize {
		advance = bytes.LastIndex(data, []byte("\n{")) + 1
	}
	if advance > 0 {
		lines = data[:advance]
	}
	return advance, lines, nil
}

func (b *batch) decode(t *table, lines *bytes.Buffer) error {
	decoder, known := jsontext.NewDecoder(lines), partitionCache{}
	for {
		var a action
		switch err := json.UnmarshalDecode(decoder, &a); {
		case err == io.EOF: //nolint:errorlint // only the bare value means a clean end
			return nil
		case err != nil:
			return err
		case a.Add != nil && a.Remove == "":
			file, err := t.decodeFile(a.Add, known)
			if err != nil {
				return err
			}
			b.added = append(b.added, file)
		case a.Add == nil && a.Remove != "":
			b.removed = append(b.removed, a.Remove)
		default:
			return errors.New(`expected either "add" or "remove"`)
		}
	}
}
