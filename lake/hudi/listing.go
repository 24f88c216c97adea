package hudi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	partitionMarker = ".hoodie_partition_metadata"
	logExtension    = "log"
	// beforeAll is the instant of a file that is only known to have been archived.
	beforeAll = "0"
)

var (
	// File id, write token, instant and extension.
	baseName = lazy.Regexp(`^([^._][^_]*)_([\d-]+)_(\d+)\.(parquet|orc|hfile|lance)$`)
	// File id, instant, version, write token, and the suffix of a change data file.
	logName = lazy.Regexp(`^\.([^.].*)_(\d+)\.log\.(\d+)(?:_([\d-]+))?(\.cdc)?$`)
)

// dataFile is a base file or a log.
type dataFile struct {
	storage.Info
	groupID, time, token, extension string
	version                         int
	// missing is set for a file that the timeline tells of, but that is gone.
	missing bool
	// writes are the active ones that name the file.
	writes []fileWrite
}

type fileWrite struct {
	*write
	stat writeStat
}

// parseFileName returns nil for anything but a base file, a log or a change data
// file, whose extension it gives as "".
func parseFileName(name string) *dataFile {
	file := &dataFile{Info: storage.Info{Name: name}}
	if match := baseName().FindStringSubmatch(path.Base(name)); match != nil {
		file.groupID, file.token, file.time, file.extension = match[1], match[2], match[3], match[4]
		return file
	}
	match := logName().FindStringSubmatch(path.Base(name))
	if match == nil {
		return nil
	}
	file.groupID, file.time, file.token = match[1], match[2], match[4]
	if file.version, _ = strconv.Atoi(match[3]); match[5] == "" {
		file.extension = logExtension
	}
	return file
}

// listing is the file groups of some or all partitions. Replaying the timeline
// would not do, since it lacks what archived writes made.
type listing struct {
	groups []*group
	notes  []string

	mu     sync.Mutex // guards the rest while folders are listed
	byID   map[groupID]*group
	byName map[string]*dataFile
	// partitions has the folders that are marked as partitions, or were written to.
	partitions map[string]bool
}

type groupID struct{ folder, id string }

// listGroups lists some partitions, or with nil the whole table.
func listGroups(ctx context.Context, store storage.Store, tl *timeline, only map[string]bool) (*listing, error) {
	l := &listing{byID: map[groupID]*group{}, byName: map[string]*dataFile{}, partitions: map[string]bool{"": true}}
	folders, depth := slices.Collect(maps.Keys(only)), storage.Children
	if only == nil {
		folders, depth = []string{""}, storage.Descendants
	}
	err := parallel.Each(ctx, len(folders), storage.TraitsOf(store).Requests, func(ctx context.Context, i int) error { return l.list(ctx, store, folders[i], depth) })
	if err != nil {
		return nil, err
	}
	for _, w := range tl.writes {
		if err := l.addWrite(w, only); err != nil {
			return nil, err
		}
	}
	l.keepPartitions()
	for _, g := range l.groups {
		g.dropStrays(tl)
		g.complete(tl)
	}
	return l, lookUpCompletions(ctx, store, tl, l.groups)
}

func (l *listing) list(ctx context.Context, store storage.Store, folder string, depth storage.Depth) error {
	for info, err := range store.List(ctx, folder, depth) {
		if err != nil {
			return err
		}
		if info.IsFolder || strings.HasPrefix(info.Name, metaFolder+"/") {
			continue
		}
		file := parseFileName(info.Name)
		if file != nil && info.IsLink {
			if info, err = store.Stat(ctx, info.Name); err != nil {
				return err
			}
		}
		l.mu.Lock()
		l.addListed(info, file)
		l.mu.Unlock()
	}
	return nil
}

func (l *listing) addListed(info storage.Info, file *dataFile) {
	folder, name := path.Split(info.Name)
	folder = strings.TrimSuffix(folder, "/")
	switch {
	case strings.HasPrefix(name, partitionMarker):
		l.partitions[folder] = true
	case file != nil:
		file.Info = info
		l.add(folder, file)
	case info.IsLink:
		l.notes = append(l.notes, fmt.Sprintf("%s is a symbolic link, and is not searched for partitions", info.Name))
	}
}

func (l *listing) group(folder, id string) *group {
	g := l.byID[groupID{folder, id}]
	if g == nil {
		g = &group{groupID: groupID{folder, id}}
		l.byID[g.groupID] = g
	}
	return g
}

func (l *listing) add(folder string, file *dataFile) {
	switch l.byName[file.Name] = file; file.extension {
	case "":
	case logExtension:
		g := l.group(folder, file.groupID)
		g.logs = append(g.logs, file)
	default:
		g := l.group(folder, file.groupID)
		g.bases = append(g.bases, file)
	}
}

// addWrite adds what a write says, so that a file that is gone is missed.
func (l *listing) addWrite(w *write, only map[string]bool) error {
	for folder, stats := range w.Stats {
		if only != nil && !only[folder] {
			continue
		}
		l.partitions[folder] = true
		for _, stat := range stats {
			if err := l.addStat(w, folder, stat); err != nil {
				return err
			}
		}
	}
	for folder, ids := range w.Replaced {
		for _, id := range ids {
			if only != nil && !only[folder] {
				break
			}
			l.partitions[folder] = true
			g := l.group(folder, id)
			g.replacedBy = append(g.replacedBy, w)
		}
	}
	return nil
}

func (l *listing) addStat(w *write, folder string, stat writeStat) error {
	if stat.Path == "" {
		return nil
	}
	name := path.Join(folder, path.Base(stat.Path))
	file := l.byName[name]
	if file == nil {
		if file = parseFileName(name); file == nil {
			return unsupported("files that Hudi did not write, such as %s in %s", name, w.name)
		} else if file.extension == logExtension && !stat.changesRows() {
			return nil
		}
		file.missing = true
		l.add(folder, file)
	}
	file.writes = append(file.writes, fileWrite{w, stat})
	return nil
}

// keepPartitions makes groups from those in the table's own partitions.
func (l *listing) keepPartitions() {
	strays := map[string]bool{}
	for id, g := range l.byID {
		if l.partitions[id.folder] && !strings.Contains("/"+id.folder+"/", "/"+metaFolder+"/") {
			l.groups = append(l.groups, g)
		} else {
			strays[id.folder] = true
		}
	}
	slices.SortFunc(l.groups, func(a, b *group) int { return cmp.Or(cmp.Compare(a.folder, b.folder), cmp.Compare(a.id, b.id)) })
	if len(strays) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(strays)))
		l.notes = append(l.notes, fmt.Sprintf("leaving out %d folders that have no %s, such as %s", len(strays), partitionMarker, first))
	}
}
