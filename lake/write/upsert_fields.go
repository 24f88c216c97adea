package write

import (
	"slices"

	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/rows/fieldlist"
	"github.com/lakefs/lakefs/internal/rows/fieldname"
	"github.com/lakefs/lakefs/internal/rows/jsonrow"
	"github.com/lakefs/lakefs/lake"
)

// keyFields works out the fields of an upsert's key. An entry such as "a,b" lists
// two, unless the first rows show that it is one field's own name.
type keyFields struct {
	entries []string
	// candidates holds the entries and the fields that they may list.
	candidates []string
	// names is the key once it is chosen, and places its indexes in candidates.
	names  []string
	places []int
}

func newKeyFields(entries []string) *keyFields {
	k := &keyFields{entries: entries}
	for _, entry := range entries {
		for _, name := range append(splitFields(entry), entry) {
			if !slices.Contains(k.candidates, name) {
				k.candidates = append(k.candidates, name)
			}
		}
	}
	return k
}

// splitFields reads a list of names, in which one with a comma takes double quotes.
func splitFields(entry string) []string {
	names, ok := fieldlist.Split(entry)
	if !ok || slices.Contains(names, "") {
		return []string{entry}
	}
	for i, name := range names {
		names[i] = fieldname.Spell(name)
	}
	return names
}

// choose settles the key on the first block that has a sound row.
func (k *keyFields) choose(block *input.Block) {
	if k.names != nil {
		return
	}
	picker, present, sound := jsonrow.NewPicker(k.candidates), map[string]bool{}, false
	for row := range block.Rows() {
		values, err := picker.Pick(row.JSON)
		if row.Err != nil || err != nil {
			continue
		}
		for i, value := range values {
			present[k.candidates[i]] = present[k.candidates[i]] || value.Kind != lake.Null
		}
		if sound = true; len(k.candidates) == len(k.entries) {
			break
		}
	}
	if !sound {
		return
	}
	for _, entry := range k.entries {
		names := []string{entry}
		if !present[entry] {
			names = splitFields(entry)
		}
		for _, name := range names {
			if !slices.Contains(k.names, name) {
				k.names, k.places = append(k.names, name), append(k.places, slices.Index(k.candidates, name))
			}
		}
	}
}
