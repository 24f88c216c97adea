package tables

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/internal/format/icerest"
)

func TestACatalogsNamesStayText(t *testing.T) {
	seen := map[string]bool{}
	long := strings.Repeat("long", 300)
	for _, name := range []string{"", ".", "..", "../x", "a/b", "a%2Fb", "%", "nul\x00", "line\n", "né", long + "1", long + "2"} {
		entry := (&catalogEntry{location: "iceberg://c"}).child(name, escapeName(name))
		folder := entry.Name()
		if slices.Contains([]string{"", ".", ".."}, folder) || strings.ContainsAny(folder, "/\x00\n") || len(folder) > 1024 || seen[folder] {
			t.Errorf("%q is listed as %q", name, folder)
		}
		seen[folder] = true
		// No URL can name the first three.
		if _, levels, err := icerest.SplitURL(entry.Location()); len(seen) > 3 && (err != nil || !slices.Equal(levels, []string{name})) {
			t.Errorf("%s names %q (%v), not %q", entry.Location(), levels, err, name)
		}
	}
}
