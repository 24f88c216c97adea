package write

import (
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakefs/lakefs/internal/format/adopt"
	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

// foundFile is a file of JSON Lines in the folder.
type foundFile struct {
	ImportFile
	info storage.Info
	// partition holds the values in the file's folder names.
	partition lake.Partition
	// summary describes a file that is linked.
	summary lake.Summary
}

// isHidden reports a name that Hive and Spark pass over, as they do _SUCCESS.
func isHidden(name string) bool {
	for segment := range strings.SplitSeq(name, "/") {
		if (segment[0] == '_' || segment[0] == '.') && !strings.Contains(segment, "=") || segment == "lost+found" {
			return true
		}
	}
	return strings.HasPrefix(path.Base(name), ".")
}

// list returns the files that may hold rows, by name. That leaves out those of a
// writer that was killed, which would count the rows twice.
func (p *ImportPlan) list(ctx context.Context) ([]storage.Info, error) {
	var files []storage.Info
	var names []string
	for info, err := range p.store.List(ctx, "", storage.Descendants) {
		if err != nil {
			return nil, err
		}
		if names = append(names, info.Name); !info.IsFolder && !isHidden(info.Name) {
			files = append(files, info)
		}
	}
	unfinished := adopt.Native.Unfinished(names)
	slices.SortFunc(files, func(a, b storage.Info) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(files, func(info storage.Info) bool { return unfinished(info.Name) }), nil
}

// holdsRows goes by the name, or by the content where the name says nothing, as
// with Hive's 000000_0.
func (p *ImportPlan) holdsRows(ctx context.Context, info storage.Info) (bool, error) {
	extension := input.Extension(info.Name)
	named := slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension)
	switch {
	case info.IsLink && (named || extension == "" || strings.Contains(path.Base(info.Name), "=")):
		return false, fmt.Errorf("%s/%s is a symbolic link; put what it leads to in its place, or move it away", p.store.Location(), info.Name)
	case named || info.IsLink:
		return named, nil
	case extension != "" && extension != ".txt" && extension != ".log":
		return false, nil
	}
	return input.StartsWithObject(p.source(ctx, info.Name, io.Discard))
}

func (p *ImportPlan) find(ctx context.Context) error {
	infos, err := p.list(ctx)
	if err != nil {
		return err
	}
	var others []string
	for _, info := range infos {
		holdsRows, err := p.holdsRows(ctx, info)
		if err == nil && holdsRows {
			err = p.add(info)
		} else {
			others = append(others, info.Name)
		}
		if err != nil {
			return err
		}
	}
	if len(p.files) == 0 {
		return remedy.WriteFiles.For(fmt.Errorf("%s holds no JSON Lines files to import", p.store.Location()))
	}
	if len(others) > 0 {
		p.warnings = append(p.warnings, fmt.Sprintf("left out of the lake, as not JSON Lines: %s", someOf(others)))
	}
	p.typeFolderValues()
	if slices.ContainsFunc(p.files, func(file *foundFile) bool { return adopt.Native.Owns(file.Name) }) {
		p.warnings = append(p.warnings, "these files were written by lakefs; if they include any that a commit had replaced, rows count twice")
	}
	return nil
}

// refusePartOfTable refuses a folder of partitions or of metadata, whose table
// would lose its files.
func (p *ImportPlan) refusePartOfTable(ctx context.Context) error {
	location := p.store.Location()
	if resolved, err := filepath.EvalSymlinks(location); err == nil {
		location = resolved
	}
	for location = strings.TrimSuffix(location, "/"); tableFolder().MatchString(path.Base(location)); {
		location = location[:max(strings.LastIndexByte(location, '/'), 0)]
		if _, err := tables.Open(ctx, location, storage.Options{}); err == nil {
			return remedy.CopyRows.For(fmt.Errorf("%s is part of the table %s", p.store.Location(), location))
		}
	}
	return nil
}

var tableFolder = lazy.Regexp(`=|^[_.]|^(metadata|timeline)$`)

func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:shown], ", "), units.Grouped(len(names)-shown))
}

// add takes the key from the first file's folders, and holds the rest to it.
func (p *ImportPlan) add(info storage.Info) error {
	file := &foundFile{ImportFile: ImportFile{Name: info.Name}, info: info}
	key := lake.Key{}
	folders := strings.Split(info.Name, "/")
	for _, folder := range folders[:len(folders)-1] {
		name, value, ok := hive.ParseSegment(folder)
		part := lake.KeyPart{Name: name, Field: name}
		if !ok || slices.Contains(key, part) || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return remedy.WriteFiles.For(fmt.Errorf("%s/%s: the folder %q is not key=value, or repeats a key, so the file cannot be imported from there",
				p.store.Location(), info.Name, folder))
		}
		level := lake.PartitionValue{Name: name}
		if value != "" {
			level.Value = lake.Value{Kind: lake.Text, Text: value}
		}
		key, file.partition = append(key, part), append(file.partition, level)
	}
	if p.key == nil {
		p.key = key
	} else if !slices.Equal(key, p.key) {
		return fmt.Errorf("%s: %s is partitioned by %q, but %s by %q; move one of them out of the folder",
			p.store.Location(), p.files[0].Name, p.key, info.Name, key)
	}
	p.files = append(p.files, file)
	return nil
}

// typeFolderValues makes numbers of a level's values as CSV does of a column's.
func (p *ImportPlan) typeFolderValues() {
	for i := range p.key {
		isText := func(file *foundFile) bool {
			value := file.partition[i].Value
			return value.Kind == lake.Text && !input.IsNumber([]byte(value.Text))
		}
		if slices.ContainsFunc(p.files, isText) {
			continue
		}
		for _, file := range p.files {
			if value := &file.partition[i].Value; value.Kind == lake.Text {
				value.Kind = lake.Number
			}
		}
	}
}

// checkLake refuses to pass over files of rows in a folder that is a lake
// already, since the user may think them imported.
func (p *ImportPlan) checkLake(ctx context.Context, table lake.Table) error {
	latest, err := table.Latest(ctx, nil)
	if err != nil {
		return err
	}
	p.existing, p.version, p.key = table, latest.Version, latest.Key
	originals, _, err := adopt.Native.Originals(ctx, table)
	if err != nil {
		return err
	}
	imported := map[string]bool{}
	for _, info := range originals {
		imported[info.Name] = true
	}
	infos, err := p.list(ctx)
	if err != nil {
		return err
	}
	var strangers []string
	for _, info := range infos {
		if adopt.Native.Owns(info.Name) || info.IsLink || imported[info.Name] {
			continue
		}
		if holdsRows, _ := p.holdsRows(ctx, info); holdsRows {
			strangers = append(strangers, info.Name)
		}
	}
	if len(strangers) > 0 {
		return remedy.WriteFiles.For(fmt.Errorf("%s is a lake already, and these files are not part of it: %s", p.store.Location(), someOf(strangers)))
	}
	return nil
}
