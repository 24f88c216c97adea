package object

import (
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake/storage"
)

// A doubled slash in a table's metadata is in the key too if an engine's own S3
// client wrote the file, and is not if Hadoop's did. A name never has one, so that
// a file has one name whichever it was. The store remembers the other spelling.

func cleanKey(key string) string { return path.Clean("/" + key)[1:] }

// hasDoubledSlash reports whether that, and only that, keeps a key from being clean.
func hasDoubledSlash(key string) bool {
	if !strings.Contains(key, "//") {
		return false
	}
	return strings.Join(strings.FieldsFunc(key, func(c rune) bool { return c == '/' }), "/") == cleanKey(key)
}

func folderPrefix(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

func (s *store) Resolve(location string) (string, error) {
	target := Object{s.Root.Bucket, strings.TrimPrefix(location, "/")}
	switch scheme, _, _ := storage.SplitLocation(location); {
	case scheme != "":
		var ours bool
		if target, ours = s.Service.Locate(location); !ours {
			return "", fmt.Errorf("%q is %w and not in the same store", secret.HideInURLs(location), storage.ErrOutside)
		}
		if target.Bucket == "" {
			target.Bucket = s.Root.Bucket
		}
	case !path.IsAbs(location):
		target.Key = folderPrefix(s.Root.Key) + strings.TrimPrefix(location, "./")
		if strings.HasPrefix(path.Join(s.Root.Key, location), "../") {
			return "", outside(location)
		}
	}
	clean := Object{target.Bucket, cleanKey(target.Key)}
	name, inside := strings.CutPrefix(clean.Key, folderPrefix(cleanKey(s.Root.Key)))
	if inside = inside && clean.Bucket == s.Root.Bucket; inside {
		clean = s.objectOf(name)
	} else if name = s.Service.URL(clean); !s.Options.AllowExternal {
		return "", outside(location)
	}
	if target != clean && hasDoubledSlash(target.Key) && s.maySpell(target, inside) {
		s.spellings.Store(name, target)
	}
	return name, nil
}

// maySpell keeps a name inside the table from standing for a key beside it.
func (s *store) maySpell(target Object, inside bool) bool {
	return !inside || strings.HasPrefix(target.Key, folderPrefix(s.Root.Key))
}

func outside(location string) error {
	return remedy.AllowExternal.For(fmt.Errorf("%q is %w", secret.HideInURLs(location), storage.ErrOutside))
}

func (s *store) objectOf(name string) Object {
	if name = cleanKey(name); name == "" {
		return s.Root
	}
	return Object{s.Root.Bucket, folderPrefix(s.Root.Key) + name}
}

// inside returns the object of a name within the table.
func (s *store) inside(name string) (Object, error) {
	clean := path.Clean(name)
	if _, isURL := s.Service.Locate(name); isURL || path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") {
		return Object{}, fmt.Errorf("%q is %w", name, storage.ErrOutside)
	}
	return s.objectOf(clean), nil
}

// spelling returns the key with a doubled slash that may hold a name's content.
func (s *store) spelling(name string) (Object, bool) {
	stored, _ := s.spellings.Load(name)
	target, ok := stored.(Object)
	return target, ok
}

// find reads the object of a name, which may be outside if Resolve allows that.
func (s *store) find(op, name string, read func(Object) error) error {
	name, err := s.Resolve(name)
	if err != nil {
		return err
	}
	if target, ok := s.spelling(name); ok {
		if err := read(target); !isAbsent(err) {
			return s.explain(op, target, err)
		}
	}
	target, external := s.Service.Locate(name)
	if !external {
		target = s.objectOf(name)
	}
	return s.explain(op, target, read(target))
}

// isAbsent is for keys with doubled slashes, which some services call malformed.
func isAbsent(err error) bool {
	refusal := refusalIn(err)
	return refusal.Kind == Missing || refusal.Status == http.StatusBadRequest
}

// nameOf returns the name of a listed key, if there is one that leads back to it.
// The markers that consoles make for folders have none.
func (s *store) nameOf(key string) (string, bool) {
	rest, inside := strings.CutPrefix(key, folderPrefix(s.Root.Key))
	name := cleanKey(rest)
	if name != rest {
		target, ok := s.spelling(name)
		return name, ok && target.Key == key
	}
	return name, inside && name != ""
}
