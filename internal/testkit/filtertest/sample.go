package filtertest

import (
	"math/rand/v2"
	"testing"

	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
)

// Sample returns every field of a schema, with values that some JSON rows have, and a few others.
func Sample(t testing.TB, random *rand.Rand, schema *lake.Type, rows []string) (fields []Field) {
	names := pathsOf(schema, "")
	for _, name := range names {
		others := []lake.Value{{Kind: lake.Number, Text: "0.5"}, {Kind: lake.Text, Text: "2001-02-03"}}
		fields = append(fields, Field{Name: fieldname.Quote(name), Values: others, Like: true})
	}
	picker := jsonrow.NewPicker(names)
	for range min(3*len(rows), 50) {
		values, err := picker.Pick([]byte(pick(random, rows)))
		if err != nil {
			t.Fatal(err)
		}
		for i, value := range values {
			if value.Kind != lake.Null && value.Kind != lake.Nested && len(value.Text) < 1000 {
				fields[i].Values = append(fields[i].Values, value)
			}
		}
	}
	return fields
}

func pathsOf(t *lake.Type, prefix string) (paths []string) {
	for _, field := range t.Fields {
		switch paths = append(paths, prefix+field.Name); field.Type.Kind {
		case lake.TypeStruct:
			paths = append(paths, pathsOf(field.Type, prefix+field.Name+".")...)
		case lake.TypeMap:
			paths = append(paths, prefix+field.Name+".a")
		}
	}
	return paths
}
