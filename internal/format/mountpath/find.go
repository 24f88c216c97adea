package mountpath

import (
	"strings"

	"github.com/lakefs/lakefs/lake"
)

// Respelt reports whether a name may be one that Name has changed.
func Respelt(name string) bool { return stem(name) != "" }

// stem returns how any folder starts that is respelt as a name, or "".
func stem(name string) string {
	if Shortened(name) {
		return name[:strings.LastIndex(name, hashMark)]
	}
	if strings.Contains(name, "%3A") {
		if parts := hiveTime().FindStringSubmatch(name); parts != nil {
			return parts[1] + "T" + parts[2]
		}
	}
	return ""
}

// Resolve is the reverse of Name: it returns the folder in a parent that is
// respelt as a name, or "". The parent is "" or ends in a slash.
func Resolve(schema *lake.Type, files *lake.FileSet, parent, name string) string {
	prefix := parent + stem(name)
	for next, more := prefix, prefix != parent; more; {
		more = false
		for file := range files.From(next) {
			rest, inside := strings.CutPrefix(file.Path, prefix)
			if !inside {
				break
			}
			if slash := strings.IndexByte(rest, '/'); slash >= 0 {
				folder := file.Path[:len(prefix)+slash]
				if Name(schema, folder) == name || len(baseOf(folder)) > keptBytes && shorten(baseOf(folder)) == name {
					return folder
				}
				next, more = folder+string(rune('/'+1)), true
				break
			}
		}
	}
	return ""
}

// Find returns a snapshot's file by either spelling of its path, or nil.
func Find(snapshot *lake.Snapshot, path string) *lake.File {
	if file := snapshot.Files.Get(path); file != nil {
		return file
	}
	names, parent := strings.Split(path, "/"), ""
	for _, name := range names[:len(names)-1] {
		if folder := Resolve(snapshot.Schema, snapshot.Files, parent, name); folder != "" {
			parent = folder + "/"
		} else {
			parent += name + "/"
		}
	}
	return snapshot.Files.Get(parent + names[len(names)-1])
}
