package delta

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// candidates is what a listing of the table finds to be past its retention.
type candidates struct {
	files []storage.Info
	// scratch holds what killed commits of lakefs left in the log's folder.
	scratch      []storage.Info
	emptyFolders []storage.Info
}

// findCandidates applies Delta's rule: a file stays if it is live, was removed or was
// written since the cutoff, or is hidden.
func (t *table) findCandidates(ctx context.Context, known *ledger, cutoff time.Time) (*candidates, error) {
	found := new(candidates)
	layout := stateOf(known.snapshot).layout
	hidden, previous := layout.hidden(), ""
	beside := companions{converted: map[string]time.Time{}}
	otherTables, listed, logIsLink := map[string]bool{}, make([]bool, len(known.live)), false
	for info, err := range t.store.List(ctx, "", storage.Descendants) {
		if err != nil {
			return nil, err
		}
		if root, ok := otherTable(info.Name); ok && root != "." {
			otherTables[root] = true
		} else if ok && layout.metadata.Properties.universalFormats() == "" {
			return nil, fmt.Errorf("%w: vacuuming a Delta table whose folder is also another format's table, which may need any file in it; "+
				"if that table is no longer used, delete its metadata, such as %s", lake.ErrUnsupported, info.Name)
		}
		beside.note(info)
		removed, wasRemoved := known.removed[info.Name]
		number, isLive := slices.BinarySearch(known.live, info.Name)
		switch {
		case info.IsLink:
		case info.IsFolder:
			// A folder is listed right after its content.
			if path.Dir(previous) != info.Name && info.Modified.Before(cutoff) && !hidden(info.Name) {
				found.emptyFolders = append(found.emptyFolders, info)
			}
		case isLive:
			listed[number] = true
		case !info.Modified.Before(cutoff), wasRemoved && !removed.time.Before(cutoff):
		case storage.IsTemporary(info.Name) && slices.Contains([]string{logFolder, "."}, path.Dir(info.Name)):
			found.scratch = append(found.scratch, info)
		case !hidden(info.Name):
			found.files = append(found.files, info)
		}
		if previous = info.Name; info.IsLink && info.Name == logFolder {
			logIsLink = true
		}
	}
	mayBeAlias := known.aliasesOf(slices.Concat(found.files, found.emptyFolders), listed, logIsLink, cutoff)
	spare := func(info storage.Info) bool { return mayBeAlias(info.Name) || isWithin(info.Name, otherTables) }
	found.files, found.emptyFolders = slices.DeleteFunc(found.files, spare), slices.DeleteFunc(found.emptyFolders, spare)
	return found, beside.check(ctx, t.store, known, found.files)
}

// aliasesOf guards the live files that a listing lacks, and those removed since the cutoff.
// Such a file may be in the listing under another name, by way of a link, another path
// to the table or a store that trims dots. The test that it returns tells whether a
// candidate may be such an alias.
func (l *ledger) aliasesOf(candidates []storage.Info, listed []bool, logIsLink bool, cutoff time.Time) func(name string) bool {
	bases, unlisted := map[string]bool{}, logIsLink
	for _, info := range candidates {
		bases[path.Base(info.Name)] = false
	}
	bases[logFolder] = logIsLink
	for number, name := range l.live {
		if !listed[number] {
			unlisted = true
			if _, asked := bases[path.Base(name)]; asked {
				bases[path.Base(name)] = true
			}
		}
	}
	for name, removed := range l.removed {
		if _, asked := bases[path.Base(name)]; asked && !removed.time.Before(cutoff) {
			bases[path.Base(name)] = true
		}
	}
	return func(name string) bool {
		_, wasRemoved := l.removed[name]
		_, ours := writerOf(name)
		return bases[path.Base(name)] || unlisted && !wasRemoved && !ours
	}
}

// hidden returns a test for the names that no engine's vacuum touches.
func (l *layout) hidden() func(name string) bool {
	visible := []string{feedFolder, "_delta_index"}
	for _, column := range l.partitions {
		for _, name := range []string{column.Name, typed.StoredName(column)} {
			visible = append(visible, name+"=", strings.TrimSuffix(hive.Segment(name, ""), hive.DefaultPartition))
		}
	}
	hasIceberg := strings.Contains(l.metadata.Properties.universalFormats(), "iceberg")
	return func(name string) bool {
		for segment := range strings.SplitSeq(name, "/") {
			isVisible := func(prefix string) bool { return strings.HasPrefix(segment, prefix) }
			if strings.IndexAny(segment, "._") == 0 && !slices.ContainsFunc(visible, isVisible) {
				return true
			}
		}
		return hasIceberg && strings.HasPrefix(name, "metadata/")
	}
}

// otherTable returns the root of another table, if a file is among its metadata.
// The root "." is a table of another format that shares the data files.
func otherTable(name string) (root string, ok bool) {
	for _, marker := range []string{"/" + logFolder + "/", "/_manifest/", "/.hoodie/"} {
		if root, _, ok = strings.Cut("./"+name, marker); ok {
			return path.Clean(root), !strings.HasPrefix(name, logFolder+"/")
		}
	}
	root, file, ok := strings.Cut("./"+name, "/metadata/")
	return path.Clean(root), ok && strings.Contains(file, ".metadata.json")
}

func isWithin(name string, folders map[string]bool) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if folders[name] {
			return true
		}
	}
	return false
}
