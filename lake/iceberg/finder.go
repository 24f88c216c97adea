package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/lakefs/lakefs/internal/format/metafile"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	metadataFolder = "metadata"
	hintFile       = metadataFolder + "/version-hint.text"
	giveMetadata   = "name the table through its catalog, or by the metadata file that the catalog names"

	// listingPage is how many names S3 gives for one request.
	listingPage = 1000
)

// metadataSuffixes has each suffix before those that it ends in.
var metadataSuffixes = []string{".gz.metadata.json", ".metadata.json", ".metadata.json.gz"}

// A table without a catalog has v1, v2 and so on, and each is a commit. A catalog
// writes 00001-<uuid> first, and only then decides whether it counts.
var numberedStem = lazy.Regexp(`^(?:v(\d+)|(\d+)-.+)$`)

// SplitMetadataLocation takes the path or URL of a metadata file apart into the
// table's location and the file's name there, for [OpenMetadata]. It returns any
// other location as it is, with no name.
func SplitMetadataLocation(location string) (table, name string) {
	if _, suffix := splitSuffix(location); suffix == "" {
		return location, ""
	}
	if scheme, _, _ := storage.SplitLocation(location); scheme == "" {
		// The path may start inside the metadata folder.
		if absolute, err := filepath.Abs(location); err == nil {
			location = absolute
		}
	}
	table, name = path.Split(location)
	if above, ok := strings.CutSuffix(table, "/"+metadataFolder+"/"); ok {
		return above + "/", metadataFolder + "/" + name
	}
	return table, name
}

func splitSuffix(name string) (stem, suffix string) {
	for _, suffix := range metadataSuffixes {
		if stem, ok := strings.CutSuffix(name, suffix); ok {
			return stem, suffix
		}
	}
	return name, ""
}

// metadataFile is the file that is taken to be current.
type metadataFile struct {
	storage.Info
	// guess says why it may not be, or is "".
	guess string
}

func (f metadataFile) same(other metadataFile) bool {
	return f.Name == other.Name && f.Size == other.Size && f.Modified.Equal(other.Modified)
}

// finder finds a table's current metadata file.
type finder struct {
	store  storage.Store
	pinned string
	last   metadataFile
	// seenCatalog is set once the folder has shown a file that a catalog named.
	seenCatalog bool

	listing listing
	// uuids has the table uuid of each file that checkOneTable last looked at.
	uuids map[storage.Info]string
}

type numbered struct {
	storage.Info
	number    int64
	byCatalog bool
}

func (f *finder) find(ctx context.Context) (found metadataFile, err error) {
	if f.pinned == "" {
		found, err = f.search(ctx)
	} else if found = f.last; found.Name == "" {
		found.Info, err = f.store.Stat(ctx, f.pinned)
	}
	if err == nil {
		f.last = found
	}
	return found, err
}

func (f *finder) search(ctx context.Context) (metadataFile, error) {
	content, err := storage.ReadAll(ctx, f.store, hintFile)
	if err != nil && !metafile.IsAbsent(err) {
		return metadataFile{}, err
	}
	hint := parseHint(content)
	if number, err := strconv.ParseInt(hint, 10, 64); err == nil {
		if info, err := f.probeFrom(ctx, number); err != nil {
			return metadataFile{}, err
		} else if info.Name != "" {
			return f.doubtHint(ctx, info)
		}
	}
	files, err := f.list(ctx)
	if err != nil {
		return metadataFile{}, err
	}
	found, err := f.choose(files, hint)
	if err != nil || found.guess != "" {
		err = cmp.Or(f.checkOneTable(ctx, files), err)
	}
	if err == nil && !storage.TraitsOf(f.store).Remote {
		// A file may have grown since the listing, which the folder's time does not show.
		found.Info, err = f.store.Stat(ctx, found.Name)
	}
	return found, err
}

func parseHint(content []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
}

// doubtHint looks, once, for a catalog's files beside the hinted one: a catalog
// that takes a table over leaves the hint behind. S3 lists such names first.
func (f *finder) doubtHint(ctx context.Context, hinted storage.Info) (metadataFile, error) {
	if f.last.Name != "" {
		return metadataFile{Info: hinted}, nil
	}
	remote := storage.TraitsOf(f.store).Remote
	seen := 0
	for info, err := range f.store.List(ctx, metadataFolder, storage.Children) {
		if seen++; err != nil || seen == listingPage && remote {
			return metadataFile{Info: hinted}, err
		}
		if file, _ := parseMetadataName(info); file.byCatalog {
			f.seenCatalog = true
			return metadataFile{hinted, fmt.Sprintf("guessing that %s is current, as %s says, although a catalog has written to the table too; to be sure, %s",
				hinted.Name, hintFile, giveMetadata)}, nil
		}
	}
	return metadataFile{Info: hinted}, nil
}

// probeFrom returns the last of the consecutive versions that start at the hinted
// one, since the hint may lag. It returns no name if that one is missing.
func (f *finder) probeFrom(ctx context.Context, number int64) (newest storage.Info, err error) {
	suffixes := metadataSuffixes
	stem := func(number int64) string { return fmt.Sprintf("%s/v%d", metadataFolder, number) }
	// Should the next commit change the compression, the hint will move on.
	if lastStem, suffix := splitSuffix(f.last.Name); lastStem == stem(number) {
		suffixes = []string{suffix}
	}
	for ; ; number++ {
		var info storage.Info
		for _, suffix := range suffixes {
			if info, err = f.store.Stat(ctx, stem(number)+suffix); !metafile.IsAbsent(err) {
				break
			}
		}
		if metafile.IsAbsent(err) {
			return newest, nil
		} else if err != nil {
			return newest, err
		}
		newest = info
	}
}

// highestAbove lists the versions, whatever the hint says. It returns no name if none is above a number.
func (f *finder) highestAbove(ctx context.Context, number int64) (highest metadataFile, err error) {
	files, err := f.collect(f.store.List(ctx, metadataFolder, storage.Children))
	for _, file := range files {
		if !file.byCatalog && file.number > number {
			highest.Info, number = file.Info, file.number
		}
	}
	if highest.Name != "" {
		highest.Info, err = f.store.Stat(ctx, highest.Name) // a listing's times may be finer
	}
	return highest, err
}

func parseMetadataName(info storage.Info) (numbered, bool) {
	stem, suffix := splitSuffix(path.Base(info.Name))
	if suffix == "" || info.IsFolder || uuid.Validate(stem) == nil { // a commit that is not yet renamed
		return numbered{}, false
	}
	match := numberedStem().FindStringSubmatch(stem)
	if match == nil {
		return numbered{}, false
	}
	number, err := strconv.ParseInt(match[1]+match[2], 10, 64)
	return numbered{info, number, match[2] != ""}, err == nil
}

// choose picks from a listing. Some tools put a file's name in the hint.
func (f *finder) choose(files []numbered, hint string) (metadataFile, error) {
	var newest []string
	var top, hinted numbered
	for _, file := range files {
		if stem, _ := splitSuffix(path.Base(file.Name)); hint == stem || hint == path.Base(file.Name) {
			hinted = file
		}
		// A catalog that takes a table over starts numbering again.
		switch {
		case newest == nil, file.byCatalog && !top.byCatalog, file.byCatalog == top.byCatalog && file.number > top.number:
			top, newest = file, []string{file.Name}
		case file.byCatalog == top.byCatalog && file.number == top.number:
			newest = append(newest, file.Name)
		}
	}
	switch {
	case newest == nil:
		return metadataFile{}, fmt.Errorf("%w: %s has no Iceberg metadata", lake.ErrNotTable, f.store.Location())
	case hinted.Name != "" && hinted.number == top.number:
		return metadataFile{Info: hinted.Info}, nil
	case hinted.Name != "" && hinted.byCatalog:
		return metadataFile{hinted.Info, fmt.Sprintf("guessing that %s is current, as %s says, although %s has a higher number; to be sure, %s",
			hinted.Name, hintFile, top.Name, giveMetadata)}, nil
	case len(newest) > 1:
		slices.Sort(newest)
		return metadataFile{}, fmt.Errorf("%s: %s and %s tie for the current metadata; %s", f.store.Location(), newest[0], newest[1], giveMetadata)
	case top.byCatalog:
		return metadataFile{top.Info, fmt.Sprintf("guessing that %s is current, since it has the highest number; to be sure, %s", top.Name, giveMetadata)}, nil
	}
	return metadataFile{Info: top.Info}, nil
}
