package object

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/lakefs/lakefs/lake/storage"
)

func (s *store) List(ctx context.Context, folder string, depth storage.Depth) iter.Seq2[storage.Info, error] {
	return s.list(ctx, folder, "", depth)
}

func (s *store) ListPrefix(ctx context.Context, folder, prefix string) iter.Seq2[storage.Info, error] {
	return s.list(ctx, folder, prefix, storage.Children)
}

// IsEmpty asks for one key. A service may give none and yet have more pages.
func (s *store) IsEmpty(ctx context.Context) (bool, error) {
	page, err := s.listPage(ctx, reading, Query{Bucket: s.Root.Bucket, Prefix: folderPrefix(s.Root.Key), Shallow: true, Limit: 1})
	if err != nil {
		return false, s.explain("list", s.Root, err)
	}
	return len(page.Objects)+len(page.Folders) == 0 && page.Next == "", nil
}

func (s *store) list(ctx context.Context, folder, prefix string, depth storage.Depth) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		target, err := s.inside(folder)
		if err != nil {
			yield(storage.Info{}, err)
			return
		}
		query := Query{Bucket: target.Bucket, Prefix: folderPrefix(target.Key) + prefix, Shallow: depth == storage.Children}
		for {
			page, err := s.listPage(ctx, reading, query)
			if err != nil {
				yield(storage.Info{}, s.explain("list", target, err))
				return
			}
			if !s.yieldPage(page, yield) || page.Next == "" {
				return
			}
			query.Token = page.Next
		}
	}
}

func (s *store) yieldPage(page Page, yield func(storage.Info, error) bool) bool {
	for _, found := range page.Objects {
		if name, ok := s.nameOf(found.Key); ok && !yield(storage.Info{Name: name, Size: found.Size, Modified: found.Modified}, nil) {
			return false
		}
	}
	for _, folder := range page.Folders {
		if name, ok := s.nameOf(strings.TrimSuffix(folder, "/")); ok && !yield(storage.Info{Name: name, IsFolder: true}, nil) {
			return false
		}
	}
	return true
}

func (s *store) listPage(ctx context.Context, policy policy, query Query) (Page, error) {
	page, err := ask(ctx, s, policy, func(ctx context.Context) (Page, error) { return s.Service.List(ctx, query) })
	switch {
	case KindOf(err) == Missing:
		// A prefix that is not there is only empty.
		return Page{}, &Refusal{Kind: NoBucket}
	case err == nil && page.Next != "" && page.Next == query.Token:
		return Page{}, errors.New("the service sent the same page of the listing twice")
	}
	return page, err
}
