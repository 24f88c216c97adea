package delta

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/parquet/pqrows"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// identitySize is short, since the identity is hashed into the name of every file.
const identitySize = 12

// layout is what a protocol and a metaData action say about every file.
type layout struct {
	store    storage.Store
	protocol *protocol
	metadata *metadata

	schema     *lake.Type
	partitions []lake.Field
	key        lake.Key
	byID       bool
	// identity differs between layouts in which one file has different content.
	identity string

	// leaves holds the columns that statistics can describe, by logical dotted
	// path. A path that several columns share has nil.
	leaves map[string]*leaf
	// statsKeys holds the JSON name of each column that statistics should describe.
	statsKeys []string
	// statsCoverAll is set when that is every column of a data file.
	statsCoverAll bool

	// mayMislead is set when even a file written under this schema may store other
	// names, types or columns.
	mayMislead bool
	changeFeed bool
}

// leaf is a column that is not a struct, nor inside a list or a map.
type leaf struct {
	typ      *lake.Type
	physical []string
	// indexed is set if the table wants statistics for it.
	indexed bool
}

func newLayout(store storage.Store, p *protocol, m *metadata) (*layout, error) {
	l := &layout{store: store, protocol: p, metadata: m, leaves: map[string]*leaf{}, statsCoverAll: true}
	var parser schemaParser
	switch mode := strings.ToLower(m.Properties.get(mappingProperty)); {
	case mode == "", mode == "none":
	case !p.mapsColumns():
		// The protocol has readers ignore the mode, which is safe only if the writers did.
		if strings.Contains(m.Schema, physicalNameKey) {
			return nil, damage.InTable(store, logFolder, "columns are mapped, but the protocol lacks the feature columnMapping")
		}
	case mode == "name", mode == "id":
		parser.mapped, l.byID = true, mode == "id"
	default:
		return nil, fmt.Errorf("%w: the Delta column mapping mode %q", lake.ErrUnsupported, mode)
	}
	var err error
	if l.schema, err = parser.parse(m.Schema); errors.Is(err, lake.ErrUnsupported) {
		return nil, err
	} else if err != nil {
		return nil, damage.InTable(store, logFolder, "the table's schema: %v", err)
	}
	for _, name := range m.PartitionColumns {
		i := fieldIndex(l.schema, name)
		if i < 0 || l.schema.Fields[i].Type.Kind >= lake.TypeStruct {
			return nil, damage.InTable(store, logFolder, "the partition column %q is not a plain column of the schema", name)
		}
		l.partitions = append(l.partitions, l.schema.Fields[i])
	}
	l.key = l.readKey()
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %s %t %q", m.ID, pqrows.Fingerprint(l.schema), l.byID, m.PartitionColumns))
	l.identity = string(digest[:identitySize])
	l.mayMislead = parser.mapped || parser.widened || hasVariant(l.schema) || m.Properties.isTrue(rowTrackingEnabled)
	l.changeFeed = m.Properties.isTrue(changeFeedProperty)
	l.addLeaves(l.dataColumns(), "", nil, m.Properties.indexed())
	return l, nil
}

// dataColumns returns the columns that are not partition columns.
func (l *layout) dataColumns() []lake.Field {
	return slices.DeleteFunc(slices.Clone(l.schema.Fields), func(field lake.Field) bool {
		return slices.ContainsFunc(l.partitions, func(column lake.Field) bool { return column.Name == field.Name })
	})
}

func isVoid(field lake.Field) bool { return field.Type.Kind == lake.TypeNull }

// unstorable describes a part of the schema that nothing in a file could stand for
// once its void columns are left out (PROTOCOL.md, "Void Type").
func (l *layout) unstorable() (what string, found bool) {
	columns := l.dataColumns()
	if onlyVoids(columns) {
		return "void columns only", true
	}
	for _, column := range columns {
		if needsVoid(column.Type) {
			return fmt.Sprintf("the column %q, which has an array, a map or a whole struct of void", column.Name), true
		}
	}
	return "", false
}

func onlyVoids(fields []lake.Field) bool {
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(field lake.Field) bool { return !isVoid(field) })
}

func needsVoid(t *lake.Type) bool {
	return onlyVoids(t.Fields) || t.Kind == lake.TypeMap && slices.ContainsFunc(t.Fields, isVoid) ||
		slices.ContainsFunc(t.Fields, func(field lake.Field) bool { return needsVoid(field.Type) })
}

func (l *layout) addLeaves(fields []lake.Field, prefix string, above []string, indexed func(int, string) bool) {
	for _, field := range fields {
		path, physical := prefix+field.Name, append(slices.Clip(above), typed.StoredName(field))
		if field.Type.Kind == lake.TypeStruct {
			l.addLeaves(field.Type.Fields, path+".", physical, indexed)
			continue
		}
		if isVoid(field) {
			continue
		}
		column := &leaf{field.Type, physical, indexed(len(l.leaves), path)}
		// Not every engine counts the nulls of binary values, lists and maps.
		if column.indexed && field.Type.Kind != lake.TypeBinary && field.Type.Kind < lake.TypeStruct {
			key, _ := jsontext.AppendQuote(nil, typed.StoredName(field))
			l.statsKeys = append(l.statsKeys, string(key)+":")
		} else {
			l.statsCoverAll = false
		}
		if _, shared := l.leaves[path]; shared {
			column = nil
		}
		l.leaves[path] = column
	}
}

// verbatim reports whether the log proves that a file stores just the table's
// rows, under today's names and types.
func (l *layout) verbatim(e *entry) bool {
	if e.Vector != nil || l.mayMislead || e.mayHoldChanges && (l.changeFeed || e.writtenUnder != "") {
		return false
	}
	current := e.writtenUnder == l.metadata.Schema
	// The end of "nullCount" is found much faster than its opening quote.
	_, counts, found := strings.Cut(string(e.Stats), `Count":`)
	if !found {
		return current
	}
	// The null counts show which columns a file has, also if its writer left some out.
	// They mostly come in the schema's order.
	rest := counts
	for _, key := range l.statsKeys {
		if _, after, found := strings.Cut(rest, key); found {
			rest = after
		} else if !strings.Contains(counts, key) {
			return false
		}
	}
	return current || l.statsCoverAll
}

func hasVariant(t *lake.Type) bool {
	return t.Kind == lake.TypeVariant || slices.ContainsFunc(t.Fields, func(field lake.Field) bool { return hasVariant(field.Type) })
}
