package hive

import (
	"strings"

	"github.com/lakefs/lakefs/lake/storage"
)

// Stored returns the name under which a new file goes into a store. Where the store
// would drop a dot from the end of a folder, and so hide the file from vacuum, that is escaped.
func Stored(store storage.Store, name string) string {
	if !storage.TraitsOf(store).TrimsDots {
		return name
	}
	return strings.ReplaceAll(name, "./", "%2E/")
}
