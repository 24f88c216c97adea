package iceberg

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/format/metafile"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// headSize holds the uuid of most metadata files, which writers put near the start.
const headSize = 64 << 10

// checkOneTable refuses to guess among the metadata of two tables, as a folder has
// once its table was dropped and made again. Each numbers its files from the start,
// so it looks at the first, the last, the newest and a number that is used twice.
func (f *finder) checkOneTable(ctx context.Context, files []numbered) error {
	if len(files) < 2 {
		return nil
	}
	files = slices.SortedFunc(slices.Values(files), func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.Name, b.Name))
	})
	suspects := []numbered{files[0], files[len(files)-1], slices.MaxFunc(files, func(a, b numbered) int { return a.Modified.Compare(b.Modified) })}
	for i := range len(files) - 1 {
		if files[i].number == files[i+1].number {
			suspects = append(suspects, files[i], files[i+1])
			break
		}
	}
	uuids, firstName, firstID := map[storage.Info]string{}, "", ""
	for _, file := range suspects {
		id, known := f.uuids[file.Info]
		if _, done := uuids[file.Info]; done {
			continue
		} else if !known {
			var err error
			if id, err = readUUID(ctx, f.store, file.Name); err != nil && !metafile.IsAbsent(err) && !errors.Is(err, lake.ErrDamaged) {
				return err
			}
		}
		if uuids[file.Info] = id; firstID == "" {
			firstName, firstID = file.Name, id
		} else if id != "" && !strings.EqualFold(id, firstID) {
			return fmt.Errorf("%s holds the metadata of two tables: %s has the uuid %.40q, and %s has %.40q; %s",
				f.store.Location(), firstName, firstID, file.Name, id, giveMetadata)
		}
	}
	f.uuids = uuids
	return nil
}

// readUUID returns the uuid of the table that a metadata file describes, or "" if
// it has none. It reads no further than that.
func readUUID(ctx context.Context, store storage.Store, name string) (string, error) {
	file, err := store.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	stored := &watchedReader{Reader: storage.NewReader(file)}
	id, err := findUUID(bufio.NewReaderSize(stored, headSize))
	if stored.err != nil {
		return "", stored.err
	} else if err != nil {
		return "", damage.In(name, "%.300s", err.Error())
	}
	return id, nil
}

func findUUID(stored *bufio.Reader) (id string, err error) {
	const byteOrderMark = "\ufeff"
	var plain io.Reader = stored
	if start, _ := stored.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = stored.Discard(len(start))
	} else if bytes.HasPrefix(start, []byte(gzipMagic)) {
		if plain, err = gzip.NewReader(stored); err != nil {
			return "", err
		}
	}
	err = decodeMember(io.LimitReader(plain, maxMetadataSize), "table-uuid", &id)
	return id, err
}

// watchedReader tells a store's failure from a decoder's.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}
