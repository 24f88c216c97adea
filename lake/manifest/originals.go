package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const originalsSuffix = ".originals"

// original is a file as it was when an import took its rows.
type original struct {
	// Path is bytes, since a name need not be UTF-8.
	Path []byte `json:"path"`
	Size int64  `json:"size"`
	// Modified is in seconds: an object store states times no more finely.
	Modified int64 `json:"modified"`
}

func originalsName(transaction string) string { return logFolder + "/" + transaction + originalsSuffix }

func isOriginalsName(name string) bool {
	return path.Dir(name) == logFolder && path.Ext(name) == originalsSuffix
}

func (adopter) NoteOriginals(ctx context.Context, txn lake.Transaction, files []storage.Info) error {
	x, native := txn.(*transaction)
	if !native || !x.creates() {
		return fmt.Errorf("%w: only the first commit of a lakefs lake can take over files", lake.ErrInvalid)
	}
	originals := make([]original, len(files))
	for i, info := range files {
		originals[i] = original{[]byte(info.Name), info.Size, info.Modified.Unix()}
	}
	note, err := json.Marshal(originals)
	if err == nil {
		err = x.announce(ctx)
	}
	if err != nil {
		return err
	}
	x.mark(originalsName(x.id), finished)
	return x.table.store.PutIfAbsent(ctx, originalsName(x.id), bytes.NewReader(note))
}

func (adopter) Originals(ctx context.Context, of lake.Table) (files []storage.Info, note string, err error) {
	t, native := of.(*table)
	if !native {
		return nil, "", nil
	}
	first, err := t.readHeader(ctx, 1)
	if err != nil {
		return nil, "", err
	}
	note = originalsName(first.Transaction)
	data, err := storage.ReadAll(ctx, t.store, note)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	var originals []original
	if err := json.Unmarshal(data, &originals); err != nil {
		return nil, "", damage.InTable(t.store, note, "%v; delete it, and any files that were imported and are still there", err)
	}
	files, err = parallel.Map(ctx, originals, storage.TraitsOf(t.store).Requests, func(ctx context.Context, o original) (storage.Info, error) {
		info, err := t.store.Stat(ctx, string(o.Path))
		if errors.Is(err, fs.ErrNotExist) || err == nil && (info.Size != o.Size || info.Modified.Unix() != o.Modified) {
			return storage.Info{}, nil
		}
		return info, err
	})
	if err != nil {
		return nil, "", err
	}
	return slices.DeleteFunc(files, func(info storage.Info) bool { return info.Name == "" }), note, nil
}
