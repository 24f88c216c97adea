package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/format/icemeta"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	maxFormatVersion = 3
	maxMetadataSize  = 1 << 30 // once decompressed
	nameMappingKey   = "schema.name-mapping.default"
	gzipMagic        = "\x1f\x8b"
)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// metadata is a table metadata file. It never changes once it has been read.
type metadata struct {
	FormatVersion      int                    `json:"format-version"`
	UUID               string                 `json:"table-uuid"`
	Location           string                 `json:"location"`
	UpdatedMillis      int64                  `json:"last-updated-ms"`
	LastSequence       int64                  `json:"last-sequence-number"`
	LastColumnID       int                    `json:"last-column-id"`
	LastPartitionID    int                    `json:"last-partition-id"`
	NextRowID          int64                  `json:"next-row-id"`
	CurrentSchemaID    int                    `json:"current-schema-id"`
	Schemas            []*typeJSON            `json:"schemas"`
	DefaultSpecID      int                    `json:"default-spec-id"`
	Specs              []specJSON             `json:"partition-specs"`
	DefaultSortOrderID int                    `json:"default-sort-order-id"`
	SortOrders         []sortOrderJSON        `json:"sort-orders"`
	Properties         map[string]lake.Value  `json:"properties"`
	CurrentSnapshotID  *int64                 `json:"current-snapshot-id"`
	Snapshots          []*snapshot            `json:"snapshots"`
	Refs               map[string]icemeta.Ref `json:"refs"`
	SnapshotLog        []*snapshot            `json:"snapshot-log"`
	MetadataLog        []struct {
		Location string `json:"metadata-file"`
	} `json:"metadata-log"`
	Statistics          []statisticsFile `json:"statistics"`
	PartitionStatistics []statisticsFile `json:"partition-statistics"`
	// Format version 1 may have only the current schema and spec.
	OnlySchema *typeJSON       `json:"schema"`
	OnlySpec   []specFieldJSON `json:"partition-spec"`

	store  storage.Store
	source metadataFile
	// content is the JSON, with the members that are not decoded here.
	content []byte
	// parsed is content as a commit of this process left it, and otherwise nil.
	parsed       *icemeta.Metadata
	snapshotByID map[int64]*snapshot
	// allSchemas is set when Schemas has every schema that the table ever had.
	allSchemas bool
	// prefix is Location as a bare path.
	prefix string
}

type sortOrderJSON struct {
	ID     int             `json:"order-id"`
	Fields []sortFieldJSON `json:"fields"`
}

type sortFieldJSON struct {
	Transform string `json:"transform"`
	SourceID  int    `json:"source-id"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

type statisticsFile struct {
	SnapshotID int64  `json:"snapshot-id"`
	Location   string `json:"statistics-path"`
}

type snapshot struct {
	ID           int64    `json:"snapshot-id"`
	ParentID     *int64   `json:"parent-snapshot-id"`
	Sequence     int64    `json:"sequence-number"`
	Millis       int64    `json:"timestamp-ms"`
	SchemaID     *int     `json:"schema-id"`
	ManifestList string   `json:"manifest-list"`
	Manifests    []string `json:"manifests"`
	FirstRowID   *int64   `json:"first-row-id"`
	AddedRows    *int64   `json:"added-rows"`
	KeyID        string   `json:"key-id"`
	Summary      summary  `json:"summary"`
}

type summary struct {
	Operation string     `json:"operation"`
	DataFiles lake.Value `json:"total-data-files"`
	// Rest stays encoded, since a table may have thousands of snapshots.
	Rest jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this version's tags
}

// get returns "" for a key that the summary lacks.
func (s *summary) get(key string) string {
	values := map[string]lake.Value{"operation": {Kind: lake.Text, Text: s.Operation}, "total-data-files": s.DataFiles}
	_ = json.Unmarshal(s.Rest, &values, lenient) // it has been decoded before, or is empty
	return values[key].Text
}

func (s *snapshot) version() lake.Version { return lake.Version(strconv.FormatInt(s.ID, 10)) }
func (s *snapshot) time() time.Time       { return time.UnixMilli(s.Millis).UTC() }

func readMetadata(ctx context.Context, store storage.Store, source metadataFile) (*metadata, error) {
	content, err := storage.ReadAll(ctx, store, source.Name)
	if err != nil {
		return nil, err
	}
	if content, err = decompress(content); err != nil {
		return nil, damage.In(source.Name, "%v", err)
	}
	return parseMetadata(store, source, content)
}

func parseMetadata(store storage.Store, source metadataFile, content []byte) (*metadata, error) {
	m := &metadata{store: store, source: source, content: bytes.TrimPrefix(content, []byte("\ufeff"))}
	err := json.Unmarshal(m.content, m, lenient)
	if m.FormatVersion > maxFormatVersion {
		return nil, fmt.Errorf("%w: %s has Iceberg format version %d; lakefs reads 1 to %d", lake.ErrUnsupported, source.Name, m.FormatVersion, maxFormatVersion)
	}
	if err == nil {
		err = m.complete()
	}
	if err != nil {
		return nil, damage.In(source.Name, "%.300s", err.Error())
	}
	return m, nil
}

func decompress(content []byte) ([]byte, error) {
	if !bytes.HasPrefix(content, []byte(gzipMagic)) {
		return content, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	// Measuring first keeps a small file from filling memory before it is refused.
	size, err := io.Copy(io.Discard, io.LimitReader(reader, maxMetadataSize+1))
	if err != nil {
		return nil, err
	} else if size > maxMetadataSize {
		return nil, errors.New("it expands to over 1 GiB")
	}
	if err := reader.Reset(bytes.NewReader(content)); err != nil {
		return nil, err
	}
	plain := make([]byte, size)
	_, err = io.ReadFull(reader, plain)
	return plain, err
}

// complete checks the decoded fields, and fills in the rest.
func (m *metadata) complete() error {
	if m.FormatVersion < 1 {
		return errors.New("it has no format-version")
	}
	m.allSchemas = len(m.Schemas) > 0
	if !m.allSchemas && m.OnlySchema != nil {
		m.Schemas, m.CurrentSchemaID = []*typeJSON{m.OnlySchema}, m.OnlySchema.SchemaID
	}
	for _, schema := range m.Schemas {
		if schema == nil || schema.Name != "struct" {
			return errors.New("a schema is not a struct")
		}
		// Ids count from 0, so a gap is a schema that has expired.
		m.allSchemas = m.allSchemas && schema.SchemaID < len(m.Schemas)
	}
	if len(m.Specs) == 0 {
		m.Specs = []specJSON{{ID: m.DefaultSpecID, Fields: m.OnlySpec}}
	}
	m.snapshotByID = make(map[int64]*snapshot, len(m.Snapshots))
	for _, s := range m.Snapshots {
		if s == nil || s.ManifestList == "" && s.Manifests == nil {
			return errors.New("a snapshot has no manifest list")
		}
		m.snapshotByID[s.ID], m.LastSequence = s, max(m.LastSequence, s.Sequence)
	}
	if id := m.CurrentSnapshotID; id != nil && *id != -1 && m.snapshotByID[*id] == nil {
		return fmt.Errorf("the current snapshot, %d, is not among its snapshots", *id)
	}
	// Tables from before refs have only a current snapshot.
	if _, ok := m.Refs[icemeta.Main]; !ok && m.currentSnapshot() != nil {
		if m.Refs == nil {
			m.Refs = map[string]icemeta.Ref{}
		}
		m.Refs[icemeta.Main] = icemeta.Ref{SnapshotID: m.currentSnapshot().ID, Type: icemeta.Branch}
	}
	m.prefix = strings.TrimRight(barePath(m.Location), "/") + "/"
	return nil
}

// currentSnapshot returns nil for an empty table.
func (m *metadata) currentSnapshot() *snapshot {
	if m.CurrentSnapshotID == nil {
		return nil
	}
	return m.snapshotByID[*m.CurrentSnapshotID]
}

func (m *metadata) currentVersion() lake.Version {
	if s := m.currentSnapshot(); s != nil {
		return s.version()
	}
	return emptyVersion
}

// schemaText returns a schema's JSON as the metadata has it, or nil.
func (m *metadata) schemaText(id int) []byte {
	i := slices.IndexFunc(m.Schemas, func(s *typeJSON) bool { return s.SchemaID == id })
	var all []jsontext.Value
	var only jsontext.Value
	// The content has been decoded before.
	if _ = decodeMember(bytes.NewBuffer(m.content), "schemas", &all); i >= 0 && i < len(all) {
		return all[i]
	} else if i >= 0 {
		_ = decodeMember(bytes.NewBuffer(m.content), "schema", &only)
	}
	return only
}

// decodeMember decodes one member of an object, if it is there, and reads no further.
func decodeMember(object io.Reader, name string, into any) error {
	decoder := jsontext.NewDecoder(object, lenient)
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != '}' {
		key, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		if key.String() == name {
			return json.UnmarshalDecode(decoder, into)
		}
		if err := decoder.SkipValue(); err != nil {
			return err
		}
	}
	return nil
}

func (m *metadata) statistics() []statisticsFile {
	return slices.Concat(m.Statistics, m.PartitionStatistics)
}

// property returns a table property, or "".
func (m *metadata) property(key string) string { return m.Properties[key].Text }

// number returns the fallback for a property that is not set to a whole number.
func (m *metadata) number(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(m.property(key)), 10, 64); err == nil {
		return n
	}
	return fallback
}

// flag returns the fallback for a property that is not set. Only "true" is true.
func (m *metadata) flag(key string, fallback bool) bool {
	if m.property(key) == "" {
		return fallback
	}
	return strings.EqualFold(m.property(key), "true")
}
