package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/format/metafile"
	"github.com/lakefs/lakefs/internal/pipeline/parallel"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// vacuum is one search for garbage, and the sealing of its result.
type vacuum struct {
	lake.Garbage
	table     *table
	retention lake.Retention
	started   time.Time
	folder    *folder

	// planned is the most that seal expires.
	planned expiry
	kept    *reach
	doomed  []doomedFile
}

type doomedFile struct {
	storage.Info
	kind fileKind
	// writer is the transaction that may yet commit the file, if any.
	writer *transactionID
}

func (t *table) Garbage(ctx context.Context, retention lake.Retention) (*lake.Garbage, error) {
	v := &vacuum{table: t, retention: retention, started: time.Now(), kept: newReach(nil)}
	v.Seal, v.Release = v.seal, func() {}
	meta, p, err := v.load(ctx)
	if err != nil {
		return nil, err
	}
	if v.folder, err = listFolder(ctx, meta); err != nil {
		return nil, err
	}
	due := p.expired(meta)
	leaving := idsOf(due.snapshots)
	staying := slices.DeleteFunc(slices.Clone(meta.Snapshots), func(s *snapshot) bool { return leaving[s.ID] })
	if err := v.keep(ctx, meta, staying, leaving); err != nil {
		return nil, err
	}
	leased, err := v.leased(meta)
	if err != nil {
		return nil, err
	}
	held, expired := newReach(v.kept), newReach(v.kept)
	expired.leaving = true
	if err := held.add(ctx, meta, slices.DeleteFunc(slices.Clone(due.snapshots), func(s *snapshot) bool { return !leased(s) })); err != nil {
		return nil, err
	}
	v.planned = expiry{due.refs, slices.DeleteFunc(due.snapshots, leased)}
	if err := expired.add(ctx, meta, v.planned.snapshots); err != nil {
		return nil, err
	}
	for name, kind := range held.files {
		if !v.kept.has(name) {
			v.hold(doomedFile{Info: v.folder.files[name], kind: kind})
		}
	}
	maps.DeleteFunc(expired.files, func(name string, _ fileKind) bool { return held.has(name) || v.kept.has(name) })
	if err := v.doomExpired(ctx, expired); err != nil {
		return nil, err
	}
	isNamed := func(name string) bool { return v.kept.has(name) || held.has(name) || expired.has(name) }
	if err := v.doomOrphans(ctx, p, isNamed, leased(nil)); err != nil {
		return nil, err
	}
	if err := v.spareWriters(meta); err != nil {
		return nil, err
	}
	v.report(v.planned, held)
	return &v.Garbage, nil
}

// CheckRetention implements retain.Checker.
func (t *table) CheckRetention(ctx context.Context, retention lake.Retention) error {
	_, _, err := (&vacuum{table: t, retention: retention}).load(ctx)
	return err
}

// Hoarded implements retain.Hoarder.
func (t *table) Hoarded(ctx context.Context) (int, error) {
	meta, err := t.metadata(ctx)
	if err != nil {
		return 0, err
	}
	return len(meta.Snapshots), nil
}

// load returns the current metadata of a table that may be vacuumed, with its policy.
func (v *vacuum) load(ctx context.Context) (*metadata, policy, error) {
	meta, err := v.table.writable(ctx)
	if err != nil {
		return nil, policy{}, err
	}
	switch _, bucket, _ := storage.SplitLocation(meta.store.Location()); {
	case !meta.flag("gc.enabled", true):
		return nil, policy{}, fmt.Errorf("%w: vacuuming a table whose gc.enabled is false, which says that other tables may use its files", lake.ErrUnsupported)
	case strings.HasSuffix(bucket, "--table-s3"):
		return nil, policy{}, fmt.Errorf("%w: vacuuming a table in Amazon S3 Tables, which expires snapshots and deletes files itself", lake.ErrUnsupported)
	}
	p, err := newPolicy(meta, v.retention, v.started)
	return meta, p, err
}

func idsOf(snapshots []*snapshot) map[int64]bool {
	ids := make(map[int64]bool, len(snapshots))
	for _, s := range snapshots {
		ids[s.ID] = true
	}
	return ids
}

func (v *vacuum) keep(ctx context.Context, meta *metadata, snapshots []*snapshot, leaving map[int64]bool) error {
	if err := v.kept.addMetadata(meta, leaving); err != nil {
		return err
	}
	return v.kept.add(ctx, meta, snapshots)
}

// leased returns whether a lease covers a snapshot. A reader of one that another
// engine has expired may need any file, and then even nil is covered.
func (v *vacuum) leased(meta *metadata) (func(*snapshot) bool, error) {
	lists := map[string]bool{}
	for _, s := range meta.Snapshots {
		lists[meta.leaseFile(s.version())] = true
	}
	for name, info := range v.folder.files {
		if path.Ext(name) == ".avro" && !info.IsLink && !lists[name] && !v.kept.has(name) && !v.folder.isNested(name) {
			if held, err := lease.Held(meta.store, name); held || err != nil {
				return func(*snapshot) bool { return true }, err
			}
		}
	}
	covered, err := meta.leased()
	return func(s *snapshot) bool { return s != nil && covered[s.ID] }, err
}

// doomExpired takes those of the files that exist.
func (v *vacuum) doomExpired(ctx context.Context, expired *reach) error {
	store := v.table.store
	found, err := parallel.Map(ctx, slices.Sorted(maps.Keys(expired.files)), storage.TraitsOf(store).Requests, func(ctx context.Context, name string) (storage.Info, error) {
		if !isOutside(name) {
			return v.folder.files[name], nil
		}
		info, err := store.Stat(ctx, name)
		if metafile.IsAbsent(err) || info.IsFolder {
			return storage.Info{}, nil
		}
		return info, err
	})
	for _, info := range found {
		// A table may have taken in the files of one that lies inside it.
		if info.Name != "" && (isOutside(info.Name) || !v.folder.isNested(info.Name)) {
			v.doomed = append(v.doomed, doomedFile{Info: info, kind: expired.files[info.Name]})
		}
	}
	return err
}

func (v *vacuum) doomOrphans(ctx context.Context, p policy, isNamed func(string) bool, allHeld bool) error {
	strays, err := v.folder.strays(isNamed)
	if err != nil {
		return err
	}
	isOld := func(info storage.Info) bool { return !p.within(p.orphanAge, info.Modified.UnixMilli()) }
	firstNeeded, err := v.folder.firstNeededVersion(ctx, isOld)
	if err != nil {
		return err
	}
	strays = slices.DeleteFunc(strays, func(info storage.Info) bool {
		file, numbered := parseMetadataName(info)
		return !isOld(info) || numbered && !file.byCatalog && file.number >= firstNeeded
	})
	if len(strays) == 0 {
		return nil
	}
	if doubt, err := v.folder.doubt(ctx, v.kept); doubt != "" || err != nil {
		v.Warnings = append(v.Warnings, fmt.Errorf("keeping %s that no snapshot names: %s", units.Count(len(strays), "file"), doubt))
		return err
	}
	for _, info := range strays {
		file := doomedFile{Info: info, kind: strayKind(info.Name)}
		if id, ok := writerOf(info.Name); ok {
			file.writer = &id
		}
		if allHeld {
			v.hold(file)
		} else {
			v.doomed = append(v.doomed, file)
		}
	}
	return nil
}

func strayKind(name string) fileKind {
	describes := strings.HasPrefix(name, metadataFolder+"/") || isMetadataName(name) || strings.HasPrefix(path.Base(name), scratchPrefix)
	return fileKind(!describes)
}

func (v *vacuum) hold(file doomedFile) {
	if file.kind == contentFile {
		v.Held, v.HeldBytes = v.Held+1, v.HeldBytes+file.Size
	}
}

// spareWriters forgets the files of the transactions that are running, or that
// cannot be fenced off.
func (v *vacuum) spareWriters(meta *metadata) (err error) {
	running := map[lake.Version]bool{}
	for _, file := range v.doomed {
		if file.writer == nil {
			continue
		}
		if _, asked := running[file.writer.version]; !asked && meta.leaseFile(file.writer.version) != "" {
			if running[file.writer.version], err = lease.Held(meta.store, meta.leaseFile(file.writer.version)); err != nil {
				return err
			}
		}
	}
	v.doomed = slices.DeleteFunc(v.doomed, func(file doomedFile) bool {
		spared := file.writer != nil && (running[file.writer.version] || !v.table.canFence(meta))
		if spared {
			v.hold(file)
		}
		return spared
	})
	return nil
}

// report fills in the garbage with the doomed files that are not needed after all.
func (v *vacuum) report(expired expiry, held *reach) {
	// A needed file that is not where it should be may be here under another
	// spelling of its folder or its host.
	unplaced := map[string]bool{}
	for _, needed := range []*reach{v.kept, held} {
		maps.Copy(unplaced, needed.elsewhere)
		for name := range needed.files {
			if _, listed := v.folder.files[name]; !listed {
				unplaced[path.Base(name)] = true
			}
		}
	}
	v.doomed = slices.DeleteFunc(v.doomed, func(file doomedFile) bool { return v.kept.has(file.Name) || unplaced[path.Base(file.Name)] })

	v.Data, v.Metadata, v.Other, v.Expired, v.ExpiredRefs = nil, nil, nil, len(expired.snapshots), expired.refs
	var versions []numbered
	for _, file := range v.doomed {
		switch version, ok := parseMetadataName(file.Info); {
		case file.kind == contentFile:
			v.Data = append(v.Data, file.Info)
		case ok && !version.byCatalog:
			versions = append(versions, version)
		default:
			v.Metadata = append(v.Metadata, file.Info)
		}
		if checksum, ok := v.folder.files[checksumOf(file.Name)]; ok {
			v.Metadata = append(v.Metadata, checksum)
		}
	}
	// One at a time and oldest first: a late writer would commit into a gap, unseen.
	slices.SortFunc(versions, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	for _, version := range versions {
		v.Other = append(v.Other, version.Info)
	}
}
