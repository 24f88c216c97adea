// Package mountpath spells a lake.File.Path as a mount lists it. The two differ
// only in folders that would mislead a reader or that the kernel would refuse. A
// mount resolves both spellings.
package mountpath

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
)

const (
	// maxName is the longest name that FUSE takes in every kernel. Readers take a
	// partition's value from its folder, so a name that fits is left whole.
	maxName = 1024
	// maxFolder leaves room within PATH_MAX for the mount's own path and a file.
	// Beyond it, names are held to maxPortableName.
	maxFolder       = 3000
	maxPortableName = 255

	keptBytes = 200
	hashBytes = 16
	hashMark  = "~"
)

const day, clock = `^([^=]+=[-+]?\d+-\d\d-\d\d)`, `(\d\d%3A\d\d%3A\d\d)(\.\d+)?`

var (
	isoTime   = lazy.Regexp(day + "T" + clock + "Z?$")
	hiveTime  = lazy.Regexp(day + " " + clock + "$")
	shortened = lazy.Regexp(`(?s)^(.+)` + hashMark + `[0-9a-f]{32}$`)
)

// Of returns the path at which a mount lists a file of a table with a schema,
// which may be nil.
func Of(schema *lake.Type, path string) string {
	if len(path) <= maxName && !mayHoldTime(schema, path) {
		return path
	}
	var listed strings.Builder
	end := 0
	for name := range strings.SplitSeq(path, "/") {
		if end += len(name); end == len(path) {
			listed.WriteString(name)
		} else {
			listed.WriteString(Name(schema, path[:end]) + "/")
		}
		end++
	}
	return listed.String()
}

func mayHoldTime(schema *lake.Type, text string) bool {
	return schema != nil && strings.Contains(text, "%3A")
}

// Name returns the name by which a mount lists a folder, given its whole path.
func Name(schema *lake.Type, folder string) string {
	name := baseOf(folder)
	if mayHoldTime(schema, name) {
		name = respellTime(schema, name)
	}
	if len(name) > maxName || len(folder) > maxFolder && len(name) > maxPortableName {
		return shorten(name)
	}
	return name
}

func baseOf(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// respellTime spells a timestamp as Hive does, since DuckDB takes any other
// spelling for text. Text that only looks like a time stays as it is.
func respellTime(schema *lake.Type, name string) string {
	parts := isoTime().FindStringSubmatch(name)
	if column, _, _ := hive.ParseSegment(name); parts == nil || !isTimestamp(schema, column) {
		return name
	}
	return parts[1] + " " + parts[2] + strings.TrimSuffix(strings.TrimRight(parts[3], "0"), ".")
}

func isTimestamp(t *lake.Type, dotted string) bool {
	for _, field := range t.Fields {
		if field.Name == dotted {
			return field.Type.Kind == lake.TypeTimestamp
		}
	}
	for _, field := range t.Fields {
		if rest, inside := strings.CutPrefix(dotted, field.Name+"."); inside && isTimestamp(field.Type, rest) {
			return true
		}
	}
	return false
}

// shorten cuts between characters, and not within an escape.
func shorten(name string) string {
	end := keptBytes
	for end > keptBytes-utf8.UTFMax && (!utf8.RuneStart(name[end]) || strings.Contains(name[end-2:end], "%")) {
		end--
	}
	sum := sha256.Sum256([]byte(name))
	return name[:end] + hashMark + hex.EncodeToString(sum[:hashBytes])
}

// Shortened reports whether a name has the form that Name gives a long one.
func Shortened(name string) bool { return len(name) > keptBytes && shortened().MatchString(name) }
