package object

import (
	"context"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakefs/lakefs/internal/defaults"
	"github.com/lakefs/lakefs/lake/storage"
)

// Config describes a table in an object store.
type Config struct {
	Service Service
	// Root is the table's bucket and prefix, as its URL spells them.
	Root    Object
	Options storage.Options
	// Credentials is nil for anonymous requests.
	Credentials Source
	// BucketWord is the cloud's word for a bucket.
	BucketWord string
	// BatchSize is the most keys that DeleteBatch takes.
	BatchSize int
	// TrimsDots is that of storage.Traits.
	TrimsDots bool
}

type store struct {
	Config
	keyring keyring
	pace    pace
	// spellings maps names to keys with doubled slashes that Resolve has seen for them.
	spellings sync.Map
	// spareParts holds a token for each part in flight beyond the first of its file.
	spareParts chan struct{}

	// probing is held while the service is tested for conditional puts.
	probing     chan struct{}
	conditional atomic.Bool
	// onlyConditional is set once the bucket's policy has been seen to forbid overwriting.
	onlyConditional atomic.Bool
	noBatches       atomic.Bool
}

// Open returns a store, once it has seen that the table's prefix can be listed.
func Open(ctx context.Context, config Config) (storage.Store, error) {
	s := &store{
		Config: config, keyring: keyring{source: config.Credentials}, pace: pace{turn: make(chan struct{}, 1)},
		probing: make(chan struct{}, 1), spareParts: make(chan struct{}, spareParts(config.Options.Memory)),
	}
	spelt := strings.Trim(config.Root.Key, "/")
	s.Root.Key = cleanKey(spelt)
	used, err := s.inUse(ctx, s.Root.Key)
	if err == nil && !used && hasDoubledSlash(spelt) {
		if used, _ := s.inUse(ctx, spelt); used {
			s.Root.Key = spelt
		}
	}
	if err != nil {
		return nil, s.explain("open", s.Root, err)
	}
	return s, nil
}

func (s *store) inUse(ctx context.Context, key string) (bool, error) {
	page, err := s.listPage(ctx, greeting, Query{Bucket: s.Root.Bucket, Prefix: folderPrefix(key), Shallow: true, Limit: 1})
	return len(page.Objects)+len(page.Folders) > 0, err
}

func (s *store) Location() string { return s.Service.URL(s.Root) }

func (s *store) Traits() storage.Traits {
	return storage.Traits{Remote: true, Requests: defaults.RemoteRequests, TrimsDots: s.TrimsDots}
}

func (s *store) Stat(ctx context.Context, name string) (storage.Info, error) {
	if path.Clean(name) == "." {
		return storage.Info{}, s.explain("stat", s.Root, fs.ErrNotExist)
	}
	var found Attributes
	err := s.find("stat", name, func(target Object) (err error) {
		found, err = s.head(ctx, target)
		return err
	})
	if err != nil {
		return storage.Info{}, err
	}
	return storage.Info{Name: name, Size: found.Size, Modified: found.Modified}, nil
}

func (s *store) head(ctx context.Context, target Object) (Attributes, error) {
	return ask(ctx, s, reading, func(ctx context.Context) (Attributes, error) { return s.Service.Head(ctx, target) })
}

// Sync has nothing to do: an object is durable once it exists.
func (s *store) Sync(context.Context, []string) error { return nil }
