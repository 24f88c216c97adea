package icerest

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake"
)

// URLScheme starts the location of a table in a catalog.
const URLScheme = "iceberg://"

// IsURL reports whether a location starts with iceberg://.
func IsURL(location string) bool {
	return len(location) >= len(URLScheme) && strings.EqualFold(location[:len(URLScheme)], URLScheme)
}

// SplitURL takes iceberg://CATALOG/NAMESPACE…/TABLE apart. The path may end
// at the catalog or at a namespace, and a slash in a name is written %2F.
func SplitURL(location string) (catalog string, path []string, err error) {
	if err := secret.CheckURL(location); err != nil {
		return "", nil, err
	}
	if !IsURL(location) {
		return "", nil, fmt.Errorf("%w: %q does not start with %s", lake.ErrInvalid, location, URLScheme)
	}
	parts := strings.Split(strings.TrimRight(location[len(URLScheme):], "/"), "/")
	for _, part := range parts[1:] {
		if plain, err := url.PathUnescape(part); err == nil {
			part = plain
		}
		if part == "" || part == "." || part == ".." {
			return "", nil, fmt.Errorf("%w: %q is no name of a namespace or table, in %q", lake.ErrInvalid, part, location)
		}
		path = append(path, part)
	}
	return parts[0], path, nil
}
