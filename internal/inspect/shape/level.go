package shape

import (
	"fmt"

	"github.com/lakefs/lakefs/internal/ingest/partwriter"
	"github.com/lakefs/lakefs/internal/rows/coljson"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/transform"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// derive gives a level's value for that of its field.
type derive func(field lake.Value) (lake.Value, error)

// newDerive adds to KeyPart.Value the transforms that need a column's type.
func newDerive(part lake.KeyPart, schema *lake.Type) (derive, error) {
	sized, known := transform.Parse(string(part.Transform))
	if !known || sized.Width == 0 {
		return part.Value, nil
	}
	if schema == nil {
		return nil, partwriter.CheckKey(lake.Key{part})
	}
	path, err := schema.Resolve(part.Field)
	if err != nil {
		return nil, err
	}
	result := sized.Result(path.Type)
	if result == nil {
		return nil, fmt.Errorf("%w partition key %q: %s does not take a column of type %s", lake.ErrInvalid, lake.Key{part}, part.Transform, typed.Name(path.Type))
	}
	in, out := column.New(path.Type), column.New(result)
	return func(field lake.Value) (lake.Value, error) {
		in.Reset()
		out.Reset()
		if err := coljson.AppendValue(in, field); err != nil {
			return lake.Value{}, err
		}
		sized.Append(out, in, 0)
		return coljson.ValueAt(out, 0), nil
	}, nil
}

// triedKey places rows by a key.
type triedKey struct {
	lake.Key
	derives []derive
	// plain has the key's names, for values that have been derived.
	plain lake.Key
}

func newTriedKey(key lake.Key, schema *lake.Type) (triedKey, error) {
	k := triedKey{Key: key}
	for _, part := range key {
		derive, err := newDerive(part, schema)
		if err != nil {
			return k, err
		}
		k.derives, k.plain = append(k.derives, derive), append(k.plain, lake.KeyPart{Name: part.Name, Field: part.Field})
	}
	return k, nil
}

// folder overwrites the values of the key's fields.
func (k triedKey) folder(values []lake.Value) (_ string, err error) {
	for i, derive := range k.derives {
		if values[i], err = derive(values[i]); err != nil {
			return "", err
		}
	}
	partition, err := k.plain.Partition(values)
	return partition.Folder(), err
}
