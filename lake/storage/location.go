package storage

import (
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
)

// A scheme counts only before a slash, so that "a:b.parquet" stays a name.
var schemePattern = lazy.Regexp(`^[A-Za-z][A-Za-z0-9+.-]*:/`)

// SplitLocation takes apart a path or URL as table metadata spells them, with
// one slash after the scheme or three. It unescapes nothing.
func SplitLocation(location string) (scheme, host, path string) {
	if !strings.Contains(location, ":/") || !schemePattern().MatchString(location) {
		return "", "", location
	}
	scheme, path, _ = strings.Cut(location, ":")
	if rest, hasHost := strings.CutPrefix(path, "//"); hasHost {
		host, path, _ = strings.Cut(rest, "/")
		path = "/" + path
	}
	return strings.ToLower(scheme), host, path
}
