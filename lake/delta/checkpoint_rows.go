package delta

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// The columns of a checkpoint as the protocol types them (PROTOCOL.md, "Checkpoint Schema").
var (
	intType = primitiveTypes["integer"]

	fileFields = []lake.Field{
		named("path", stringType), named("partitionValues", textMap), named("size", longType), named("dataChange", boolType),
		named("deletionVector", structOf(
			named("storageType", stringType), named("pathOrInlineDv", stringType),
			named("offset", intType), named("sizeInBytes", intType), named("cardinality", longType))),
		named("baseRowId", longType), named("defaultRowCommitVersion", longType),
	}
	addFields = slices.Concat(fileFields, []lake.Field{
		named("modificationTime", longType), named("tags", textMap), named("clusteringProvider", stringType), named("stats", stringType),
	})
	removeFields = slices.Concat(fileFields, []lake.Field{named("deletionTimestamp", longType), named("extendedFileMetadata", boolType)})

	protocolType = structOf(
		named("minReaderVersion", intType), named("minWriterVersion", intType), named("readerFeatures", textList), named("writerFeatures", textList))
)

// checkpointRows gathers actions as the rows of a checkpoint.
type checkpointRows struct {
	batch  *column.Vector
	layout *layout
	// asJSON and asStruct say how the table wants statistics.
	asJSON, asStruct bool
}

func newCheckpointRows(l *layout) *checkpointRows {
	c := &checkpointRows{layout: l, asStruct: l.metadata.Properties.isTrue("delta.checkpoint.writeStatsAsStruct")}
	c.asJSON = !c.asStruct || !l.metadata.Properties.isFalse("delta.checkpoint.writeStatsAsJson")
	add := structOf(slices.Clone(addFields)...)
	if c.asStruct {
		add.Fields = append(add.Fields, named("stats_parsed", l.statsType()))
	}
	if c.asStruct && len(l.partitions) > 0 {
		values := structOf()
		for _, field := range l.partitions {
			values.Fields = append(values.Fields, named(typed.StoredName(field), field.Type))
		}
		add.Fields = append(add.Fields, named("partitionValues_parsed", values))
	}
	read := func(name string) lake.Field { return stateColumns.Fields[fieldIndex(stateColumns, name)] }
	c.batch = column.New(structOf(
		named("add", add), named("remove", structOf(removeFields...)),
		read("metaData"), named("protocol", protocolType), read("txn"), read("domainMetadata")))
	return c
}

// add writes only the file actions straight into the vectors; the few others go through their JSON form.
func (c *checkpointRows) add(one action) error {
	var taken *column.Vector
	var err error
	switch {
	case one.Add != nil:
		taken = c.batch.Child("add")
		err = c.appendAdd(taken, one.Add)
	case one.Remove != nil:
		taken = c.batch.Child("remove")
		err = appendFile(taken, &one.Remove.logicalFile)
		taken.Child("deletionTimestamp").AppendInt(one.Remove.DeletionTimestamp)
		appendBool(taken.Child("extendedFileMetadata"), one.Remove.ExtendedFileMetadata)
	default:
		text, err := json.Marshal(&one, lenient)
		return cmp.Or(err, coljson.AppendValue(c.batch, lake.Value{Kind: lake.Nested, Text: string(text)}))
	}
	for _, kind := range c.batch.Children {
		if kind != taken {
			kind.AppendNull()
		}
	}
	taken.AppendNested()
	c.batch.AppendNested()
	return err
}

func (c *checkpointRows) appendAdd(v *column.Vector, add *addAction) error {
	v.Child("modificationTime").AppendInt(add.ModificationTime)
	appendOptionalText(v.Child("clusteringProvider"), add.ClusteredBy)
	if c.asJSON {
		appendOptionalText(v.Child("stats"), string(add.Stats))
	} else {
		v.Child("stats").AppendNull()
	}
	if c.asStruct {
		appendReadable(v.Child("stats_parsed"), asObject(string(add.Stats)))
	}
	if parsed := v.Child("partitionValues_parsed"); parsed != nil {
		part, err := c.layout.newBuilder().partition(add.PartitionValues)
		if err != nil {
			return err
		}
		for i, level := range part.values {
			appendReadable(parsed.Children[i], level.Value)
		}
		parsed.AppendNested()
	}
	return cmp.Or(appendFile(v, &add.logicalFile), coljson.AppendValue(v.Child("tags"), asObject(string(add.Tags))))
}

func appendFile(v *column.Vector, file *logicalFile) error {
	v.Child("path").AppendBytes([]byte(file.Path))
	v.Child("size").AppendInt(file.Size)
	appendBool(v.Child("dataChange"), false)
	appendOptional(v.Child("baseRowId"), file.BaseRowID)
	appendOptional(v.Child("defaultRowCommitVersion"), file.RowVersion)
	if vector := v.Child("deletionVector"); file.Vector == nil {
		vector.AppendNull()
	} else {
		vector.Child("storageType").AppendBytes([]byte(file.Vector.StorageType))
		vector.Child("pathOrInlineDv").AppendBytes([]byte(file.Vector.Place))
		appendOptional(vector.Child("offset"), file.Vector.Offset)
		vector.Child("sizeInBytes").AppendInt(file.Vector.Size)
		vector.Child("cardinality").AppendInt(file.Vector.Cardinality)
		vector.AppendNested()
	}
	return coljson.AppendValue(v.Child("partitionValues"), asObject(string(cmp.Or(file.PartitionValues, "{}"))))
}

// asObject gives null for "".
func asObject(text string) lake.Value {
	if text == "" {
		return lake.Value{}
	}
	return lake.Value{Kind: lake.Nested, Text: text}
}

func appendBool(v *column.Vector, value bool) {
	if value {
		v.AppendInt(1)
	} else {
		v.AppendInt(0)
	}
}

func appendOptional(v *column.Vector, value *int64) {
	if value == nil {
		v.AppendNull()
	} else {
		v.AppendInt(*value)
	}
}

func appendOptionalText(v *column.Vector, text string) {
	if text == "" {
		v.AppendNull()
	} else {
		v.AppendBytes([]byte(text))
	}
}

// appendReadable adds a plain value or a struct of such, with null for whatever is not of its type.
func appendReadable(v *column.Vector, value lake.Value) {
	if v.Type.Kind != lake.TypeStruct {
		if typed, err := coljson.Constant(v.Type, value); err == nil {
			v.AppendSlot(typed, 0)
		} else {
			v.AppendNull()
		}
		return
	}
	var members map[string]lake.Value
	if value.Kind != lake.Nested || json.Unmarshal([]byte(value.Text), &members, lenient) != nil {
		v.AppendNull()
		return
	}
	for i, field := range v.Type.Fields {
		appendReadable(v.Children[i], members[field.Name])
	}
	v.AppendNested()
}

// statsType is the struct form of a file's statistics.
func (l *layout) statsType() *lake.Type {
	bounds := l.indexedType(l.dataColumns(), "", func(t *lake.Type) *lake.Type {
		if t.Kind == lake.TypeBool || t.Kind == lake.TypeBinary || t.Kind >= lake.TypeStruct {
			return nil
		}
		return t
	})
	counts := l.indexedType(l.dataColumns(), "", func(*lake.Type) *lake.Type { return longType })
	return structOf(slices.DeleteFunc([]lake.Field{
		named("numRecords", longType), named("minValues", bounds), named("maxValues", bounds), named("nullCount", counts), named("tightBounds", boolType),
	}, func(field lake.Field) bool { return field.Type == nil })...)
}

// indexedType returns the struct of the columns that have a statistic, or nil if none has.
func (l *layout) indexedType(fields []lake.Field, prefix string, statistic func(*lake.Type) *lake.Type) *lake.Type {
	var kept []lake.Field
	for _, field := range fields {
		var t *lake.Type
		if field.Type.Kind == lake.TypeStruct {
			t = l.indexedType(field.Type.Fields, prefix+field.Name+".", statistic)
		} else if leaf := l.leaves[prefix+field.Name]; leaf != nil && leaf.indexed {
			t = statistic(field.Type)
		}
		if t != nil {
			kept = append(kept, named(typed.StoredName(field), t))
		}
	}
	if kept == nil {
		return nil
	}
	return structOf(kept...)
}
