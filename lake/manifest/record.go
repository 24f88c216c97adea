package manifest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	// Each file has the lowest format version that describes it, so that older
	// releases refuse only what they would misread.
	plainFormat  = 1
	erasedFormat = 2
	newestFormat = erasedFormat

	headerBuffer = 4 * units.KiB
	// remoteBuffer keeps the requests for a large record few.
	remoteBuffer = 1 * units.MiB
)

// A record is the content of a log file: a commit, a checkpoint or a span.
type record struct {
	*header
	name    string
	removed []string
	added   []*dataFile
}

// header is a record's first line. A commit's header carries all that the next
// append needs to know. Checkpoints and spans have only the first four fields
// and the Transaction of their version's commit.
type header struct {
	Format  int   `json:"format"`
	Version int64 `json:"version"`
	Added   int   `json:"added"`
	Removed int   `json:"removed"`

	Time       time.Time         `json:"time,omitzero"`
	Operation  lake.Operation    `json:"operation,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Key        string            `json:"key,omitempty"`
	// Rows is nil in the commits of the first release.
	Rows *rowCounts `json:"rows,omitzero"`
	// Lake holds the lake's id, then those of writers that raced to create it.
	Lake        []string `json:"lake,omitempty"`
	Transaction string   `json:"transaction,omitempty"`
	// Clock is the greatest clock reading in any order key so far.
	Clock int64 `json:"clock,omitzero"`
	// Floor is the oldest version that vacuum has not expired.
	Floor int64 `json:"floor,omitzero"`
	// Fence names transactions that may never commit.
	Fence []string `json:"fence,omitempty"`
	// Checkpoint is the newest version whose writer set out to checkpoint it,
	// and Backlog counts the lines of the commits since.
	Checkpoint int64 `json:"checkpoint,omitzero"`
	Backlog    int64 `json:"backlog,omitzero"`
	// Erased is set once vacuum has taken this commit's own lines out. It names
	// the base: this commit or a later one, which adds every file of its version.
	Erased int64 `json:"erased,omitzero"`
	// Erasing marks a base before which some commits may not be erased yet.
	Erasing bool `json:"erasing,omitzero"`
	tokenFields

	key lake.Key
}

// readHeader reads only the first line of a commit that must exist.
func (t *table) readHeader(ctx context.Context, version int64) (*header, error) {
	h, err := t.readHeaderIfAny(ctx, version)
	if h == nil && err == nil {
		err = t.missingCommit(version)
	}
	return h, err
}

func (t *table) readHeaderIfAny(ctx context.Context, version int64) (*header, error) {
	h, err := readFile(ctx, t, commitName(version), headerBuffer, (*recordReader).header)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return h, err
}

// readFile reads a log file, and starts again if it failed because an eraser
// replaced the file meanwhile.
func readFile[T any](ctx context.Context, t *table, name string, buffer int64, read func(*recordReader) (*T, error)) (*T, error) {
	const maxReplacements = 3 // twice as a base, and once as a stub
	for attempt := 0; ; attempt++ {
		in, err := t.openRecord(ctx, name, buffer)
		if err != nil {
			return nil, err
		}
		result, err := read(in)
		if _ = in.file.Close(); err == nil || attempt == maxReplacements || !in.mayBeReplaced(ctx, err) {
			return result, err
		}
	}
}

// mayBeReplaced reports whether a failure to read may be an eraser's doing. A disk
// then shows a file cut short, and an object store fails the request.
func (in *recordReader) mayBeReplaced(ctx context.Context, failure error) bool {
	if errors.Is(failure, lake.ErrDamaged) {
		return true
	}
	info, err := in.table.store.Stat(ctx, in.name)
	return err == nil && info.Size != in.file.Size()
}

func (t *table) readCommit(ctx context.Context, version int64) (*record, error) {
	r, err := t.readRecord(ctx, commitName(version))
	if errors.Is(err, fs.ErrNotExist) {
		err = t.missingCommit(version)
	}
	return r, err
}

// readCommits yields the commits after one version, up to another.
func (t *table) readCommits(ctx context.Context, after, last int64) iter.Seq2[*record, error] {
	return readAhead(ctx, t.store, last-after, func(ctx context.Context, i int64) (*record, error) { return t.readCommit(ctx, after+1+i) })
}

func (t *table) missingCommit(version int64) error {
	return damage.InTable(t.store, commitName(version), "the commit is missing; put it back from a backup")
}

func (t *table) readRecord(ctx context.Context, name string) (*record, error) {
	var buffer int64 = headerBuffer
	if storage.TraitsOf(t.store).Remote {
		buffer = remoteBuffer
	}
	return readFile(ctx, t, name, buffer, (*recordReader).record)
}

func (in *recordReader) record() (r *record, err error) {
	r = &record{name: in.name}
	if r.header, err = in.header(); err != nil {
		return nil, err
	}
	if err := in.actions(r); err != nil {
		return nil, err
	}
	if len(r.added) != r.Added || len(r.removed) != r.Removed {
		return nil, damage.InTable(in.table.store, in.name, "it adds %d files and removes %d, but its first line says %d and %d; put it back from a backup",
			len(r.added), len(r.removed), r.Added, r.Removed)
	}
	return r, nil
}

type recordReader struct {
	table   *table
	name    string
	file    storage.File
	source  io.Reader
	decoder *jsontext.Decoder
	// failure tells a store's error from a fault in the content.
	failure error
}

func (t *table) openRecord(ctx context.Context, name string, buffer int64) (*recordReader, error) {
	file, err := t.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	in := &recordReader{table: t, name: name, file: file}
	in.source = bufio.NewReaderSize(storage.NewReader(file), int(min(buffer, file.Size())))
	in.decoder = jsontext.NewDecoder(in)
	return in, nil
}

func (in *recordReader) Read(data []byte) (int, error) {
	n, err := in.source.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		in.failure = err
	}
	return n, err
}

func (in *recordReader) explain(line int, err error) error {
	if in.failure != nil {
		return in.failure
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the file is empty")
	}
	return damage.InTable(in.table.store, in.name, "line %d: %v; put it back from a backup", line, err)
}

func (in *recordReader) header() (*header, error) {
	raw, err := in.decoder.ReadValue()
	// The format is read alone first, since a newer one may change the rest.
	var stamp struct {
		Format int `json:"format"`
	}
	if err == nil {
		err = json.Unmarshal(raw, &stamp)
	}
	if err != nil {
		return nil, in.explain(1, err)
	}
	if stamp.Format > newestFormat {
		return nil, fmt.Errorf("%w: %s/%s has format version %d, and this lakefs reads up to %d; upgrade lakefs",
			lake.ErrUnsupported, in.table.store.Location(), in.name, stamp.Format, newestFormat)
	}
	h := new(header)
	if err = json.Unmarshal(raw, h); err == nil {
		err = h.check(in.name)
	}
	if err != nil {
		return nil, in.explain(1, err)
	}
	return h, nil
}

func (h *header) check(name string) (err error) {
	version, suffix := parseLogName(name)
	switch {
	case h.Format < 1:
		return errors.New("no format version")
	case h.Version != version:
		return fmt.Errorf("it says that it is version %d", h.Version)
	case h.Floor < 0 || h.Floor > version || h.Checkpoint < 0 || h.Checkpoint > version:
		return errors.New("its floor or checkpoint is not an earlier version")
	case h.TokensAt < 0 || h.TokensAt > version:
		return errors.New("its tokens are not at an earlier version")
	case h.Erased != 0 && h.Erased < version:
		return errors.New("its base is an earlier version")
	case suffix == commitSuffix && len(h.Lake) == 0:
		return errors.New("no lake id")
	}
	h.key, err = lake.ParseKey(h.Key)
	return err
}

// put creates the record's file if its name is free.
func (t *table) put(ctx context.Context, r *record) error {
	r.Format, r.Added, r.Removed = plainFormat, len(r.added), len(r.removed)
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(r.encode(writer)) }()
	return t.store.PutIfAbsent(ctx, r.name, reader)
}

func (r *record) encode(w io.Writer) error {
	out := bufio.NewWriterSize(w, 32*units.KiB)
	encoder := jsontext.NewEncoder(out, json.Deterministic(true))
	// Parameters are for people, so bytes that are not UTF-8 need not fail a commit.
	line, err := json.Marshal(r.header, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = encoder.WriteValue(line)
	}
	for i := 0; err == nil && i < len(r.removed); i++ {
		err = json.MarshalEncode(encoder, action{Remove: r.removed[i]})
	}
	for i := 0; err == nil && i < len(r.added); i++ {
		err = json.MarshalEncode(encoder, action{Add: r.added[i].entry()})
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// readAhead yields read(0) to read(count-1) in order, running several at once.
// The window opens gradually, since many loops end early.
func readAhead[T any](ctx context.Context, store storage.Store, count int64, read func(ctx context.Context, i int64) (T, error)) iter.Seq2[T, error] {
	const firstWindow = 16
	return parallel.Ahead[T]{
		Count: int(count), Window: storage.TraitsOf(store).Requests,
		Read:  func(ctx context.Context, i int) (T, error) { return read(ctx, int64(i)) },
		Early: func(i, turn int) bool { return i < firstWindow+2*turn },
	}.All(ctx)
}
