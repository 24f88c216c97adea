// Package content gives the bytes and the exact size of each file in a mount,
// whether it is stored on this machine, stored remotely or derived.
package content

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/lakefs/lakefs/fs/internal/cache"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	parquetSuffix = ".parquet"
	textSuffix    = ".jsonl"
	deriveBuffer  = 64 << 10
	// wholeFile is the cache.Key.Block of a derived file.
	wholeFile    = -1
	parquetMagic = "PAR1"
	// UnknownSize stands for a size that could not be worked out. It is too large,
	// since a reader that trusts too small a one would stop early without an error.
	UnknownSize = 1 << 40
)

// View is how a mount shows a table's files.
type View struct {
	*Shared
	// Text shows Parquet as JSON Lines.
	Text bool
	// Uniform shows all of a table's files as Parquet of one schema.
	Uniform bool
	// Remote is set where each call to the store is a request.
	Remote bool
	// Unchecked serves stored files without comparing them with their checksums.
	Unchecked bool
	// scanned is set while readers take Parquet files from their start, not by their footers.
	scanned atomic.Bool
	// readThrough is set when a file has just been read, block by block, from start to end.
	readThrough atomic.Bool
}

func (v *View) renders(file *lake.File) bool { return v.Text && file.Encoding != lake.JSONLines }

// MayDerive reports whether a file may be shown other than as it is stored.
func (v *View) MayDerive(file *lake.File) bool { return !file.Verbatim || v.Uniform || v.renders(file) }

// Path returns a file's path in the mount.
func (v *View) Path(file *lake.File) string {
	if v.renders(file) {
		return strings.TrimSuffix(file.Path, parquetSuffix) + textSuffix
	}
	return file.Path
}

// Candidates returns each File.Path that a path in the mount may stand for.
func (v *View) Candidates(path string) []string {
	if stem, ok := strings.CutSuffix(path, textSuffix); ok && v.Text {
		return []string{stem + parquetSuffix, path, stem}
	}
	return []string{path}
}

// File is a table's file as a View shows it.
type File struct {
	*lake.File
	view    *View
	facts   atomic.Pointer[facts]
	checked atomic.Pointer[checked]
	// next is the file that follows, as it is being prepared for this one's reader.
	next atomic.Pointer[File]
	// ahead is set for a file that is prepared before any reader waits for it.
	ahead bool
}

// facts is what has been learned about a file.
type facts struct {
	size    int64
	derived bool
	// recorded is set while size rests on metadata that other engines may get wrong.
	recorded bool
}

// File returns a file as the view shows it, without reading anything.
func (v *View) File(file *lake.File) *File {
	f := &File{File: file, view: v}
	if size, known := v.KnownSize(file); known {
		f.facts.Store(&facts{size: size, recorded: file.Checksum == ""})
	}
	return f
}

// KnownSize returns a file's size if the metadata is to be believed for now: it
// is backed by a checksum, or checking it would take a request.
func (v *View) KnownSize(file *lake.File) (size int64, known bool) {
	return file.Size, !v.MayDerive(file) && (file.Checksum != "" || v.Remote) && file.Size >= 0
}

// KnownSize returns the size if that takes no reading. Open may yet correct it.
func (f *File) KnownSize() (size int64, known bool) {
	if facts := f.facts.Load(); facts != nil {
		return facts.size, true
	}
	return 0, false
}

// GuessSize stands in for the size of a file that Measure has failed on. It is
// not 0, or readers would not open the file.
func (f *File) GuessSize() int64 {
	if f.view.MayDerive(f.File) {
		return UnknownSize
	}
	return max(f.Size, 1)
}

func (f *File) key(block int64) cache.Key {
	return cache.Key{Owner: f.view, Path: f.Path, Block: block}
}

// Measure makes the size known, by deriving the file if need be.
func (f *File) Measure(ctx context.Context) error {
	if _, known := f.KnownSize(); known {
		return nil
	}
	derived, err := f.isDerived(ctx)
	if err != nil {
		return err
	}
	if !derived {
		return f.measureStored(f.forFooter(ctx))
	}
	item, err := f.derive(ctx)
	if err == nil {
		item.Release()
	}
	return err
}

// Settled reports whether the file is stored as it is shown and its size needs no
// check, so that opening it can wait for the first read.
func (f *File) Settled() bool {
	facts := f.facts.Load()
	return facts != nil && !facts.derived && !facts.recorded
}

func (f *File) isDerived(ctx context.Context) (bool, error) {
	switch {
	case f.view.Uniform, f.view.renders(f.File):
		return true, nil
	case f.Verbatim:
		return false, nil
	}
	return f.Content.Misleads(f.view.keeping(f.forFooter(ctx)))
}

func (f *File) measureStored(ctx context.Context) error {
	stored, err := f.openStored(ctx)
	if err != nil {
		return err
	}
	return stored.Close()
}

// openStored opens the stored file, and checks or corrects its size.
func (f *File) openStored(ctx context.Context) (storage.File, error) {
	stored, err := f.Content.Open(f.view.keeping(ctx))
	if err != nil {
		return nil, err
	}
	if err = f.checkEnd(stored); err == nil {
		err = f.learn(stored.Size(), false)
	}
	if err != nil {
		_ = stored.Close()
		return nil, err
	}
	return stored, nil
}

// checkEnd tells a Parquet file that has been cut short from one whose size was
// recorded wrongly.
func (f *File) checkEnd(stored storage.File) error {
	if f.Encoding != lake.Parquet || stored.Size() == f.Size || f.Settled() {
		return nil
	}
	end := make([]byte, min(stored.Size(), int64(len(parquetMagic))))
	if err := f.readFull(stored, end, stored.Size()-int64(len(end))); err != nil {
		return err
	}
	if string(end) != parquetMagic {
		return f.damaged("it has %d bytes, should have %d, and does not end as Parquet does", stored.Size(), f.Size)
	}
	return nil
}

// readFull keeps an early io.EOF from passing for the end of the file.
func (f *File) readFull(stored storage.File, data []byte, offset int64) error {
	if len(data) == 0 {
		return nil
	}
	n, err := stored.ReadAt(data, offset)
	if n == len(data) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read %s: %w", f.Source, err)
}

// learn notes the true size. One that has changed is damage, since the kernel
// keeps sizes and pages for ever.
func (f *File) learn(size int64, derived bool) error {
	known := f.facts.Load()
	if known == nil || known.recorded {
		f.facts.Store(&facts{size: size, derived: derived})
	} else if known.size != size {
		return f.damaged("it has %d bytes and should have %d", size, known.size)
	}
	return nil
}

func (f *File) derive(ctx context.Context) (derivedFile, error) {
	item, err := f.view.Cache.Get(ctx, f.key(wholeFile), func(ctx context.Context, w io.Writer) error {
		memory, err := f.shareToDerive(ctx)
		if err != nil {
			return err
		}
		defer memory.release()
		buffered := bufio.NewWriterSize(memory.watch(w), deriveBuffer)
		if err := f.writeDerived(f.view.keeping(ctx), buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
	if err != nil {
		return derivedFile{}, err
	}
	derived, err := f.readRecipe(item)
	if err == nil {
		err = f.learn(derived.Size(), true)
	}
	if err != nil {
		item.Release()
	}
	return derived, err
}

// Open opens a file that has been measured. The result is a storage.OSFile or
// else Slow. Waiting ends with wait, and reads last as long as life.
func (f *File) Open(wait, life context.Context) (storage.File, error) {
	if f.facts.Load().derived {
		return f.openDerived(wait, life)
	}
	if !f.view.Remote {
		return f.openLocal(wait, life)
	}
	remote := newRemoteFile(life, f)
	if !f.Settled() {
		defer context.AfterFunc(wait, remote.cancel)()
		if _, err := remote.connect(); err != nil {
			_ = remote.Close()
			return nil, err
		}
	}
	return remote, nil
}

func (f *File) openLocal(wait, life context.Context) (storage.File, error) {
	stored, err := f.openStored(life)
	if err != nil {
		return nil, err
	}
	if direct, ok := stored.(storage.OSFile); ok {
		if err := f.checkWhole(wait, direct); err != nil {
			_ = stored.Close()
			return nil, err
		}
		return stored, nil
	}
	remote := newRemoteFile(life, f)
	remote.stored = stored
	return remote, nil
}
