package iceberg

import (
	"context"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/lake/storage"
)

// annexed is the store of a table whose catalog has its data or its manifests
// written outside its location. A file in such an annex is named by its whole path
// or URL. Other tables may share an annex, so it is never listed.
type annexed struct {
	storage.Store
	annexes []storage.Store
}

// lockingAnnexed is annexed for a table whose folders all have locks.
type lockingAnnexed struct{ *annexed }

// openWithAnnexes opens the store for a table's location, and for its write paths.
func openWithAnnexes(m *metadata, open func(location string) (storage.Store, error)) (storage.Store, error) {
	home, err := open(m.Location)
	if err != nil {
		return nil, err
	}
	a := &annexed{Store: home}
	for _, folder := range []string{m.dataPath(), m.metadataPath()} {
		if _, inside := nameIn(home, folder+"/file"); inside || !isOutside(folder) {
			continue
		}
		annex, err := open(folder)
		if err != nil {
			return nil, err
		}
		a.annexes = append(a.annexes, annex)
	}
	switch {
	case a.annexes == nil:
		return home, nil
	case storage.HasLocks(home) && !slices.ContainsFunc(a.annexes, func(s storage.Store) bool { return !storage.HasLocks(s) }):
		return lockingAnnexed{a}, nil
	}
	return a, nil
}

func nameIn(store storage.Store, location string) (string, bool) {
	name, err := store.Resolve(location)
	return name, err == nil && !isOutside(name)
}

// owns reports whether lakefs may write and delete a file of a table's store.
func owns(store storage.Store, name string) bool {
	if a, ok := store.(interface {
		route(string) (storage.Store, string)
	}); ok {
		_, name = a.route(name)
	}
	return !isOutside(name)
}

// route returns the store that has a file, and the file's name there.
func (a *annexed) route(name string) (storage.Store, string) {
	if isOutside(name) {
		for _, annex := range a.annexes {
			if inner, ok := nameIn(annex, name); ok {
				return annex, inner
			}
		}
	}
	return a.Store, name
}

func (a *annexed) Traits() storage.Traits {
	traits := storage.TraitsOf(a.Store)
	for _, annex := range a.annexes {
		if other := storage.TraitsOf(annex); other.Remote {
			traits.Remote, traits.Requests, traits.TrimsDots = true, other.Requests, traits.TrimsDots || other.TrimsDots
		}
	}
	return traits
}

func (a *annexed) Resolve(location string) (string, error) {
	if name, inside := nameIn(a.Store, location); inside {
		return name, nil
	}
	if store, inner := a.route(location); store != a.Store {
		return strings.TrimRight(store.Location(), "/") + "/" + path.Clean(inner), nil
	}
	return a.Store.Resolve(location)
}

func (a *annexed) Open(ctx context.Context, name string) (storage.File, error) {
	store, inner := a.route(name)
	return store.Open(ctx, inner)
}

func (a *annexed) Stat(ctx context.Context, name string) (storage.Info, error) {
	store, inner := a.route(name)
	info, err := store.Stat(ctx, inner)
	info.Name = name
	return info, err
}

func (a *annexed) List(ctx context.Context, folder string, depth storage.Depth) iter.Seq2[storage.Info, error] {
	if isOutside(folder) {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, storage.ErrOutside) }
	}
	return a.Store.List(ctx, folder, depth)
}

func (a *annexed) Create(ctx context.Context, name string) (storage.Writer, error) {
	store, inner := a.route(name)
	return store.Create(ctx, inner)
}

func (a *annexed) PutIfAbsent(ctx context.Context, name string, content io.Reader) error {
	store, inner := a.route(name)
	return store.PutIfAbsent(ctx, inner, content)
}

func (a *annexed) Delete(ctx context.Context, name string) error {
	store, inner := a.route(name)
	return store.Delete(ctx, inner)
}

func (a *annexed) Sync(ctx context.Context, names []string) error {
	byStore := map[storage.Store][]string{}
	for _, name := range names {
		store, inner := a.route(name)
		byStore[store] = append(byStore[store], inner)
	}
	for store, names := range byStore {
		if err := store.Sync(ctx, names); err != nil {
			return err
		}
	}
	return nil
}

func (a lockingAnnexed) TryLock(name string, mode storage.LockMode) (io.Closer, error) {
	store, inner := a.route(name)
	locker, _ := storage.As[storage.Locker](store)
	return locker.TryLock(inner, mode)
}
