package lake

import (
	"strings"

	"github.com/lakefs/lakefs/internal/rows/fieldname"
)

func (f field) spelling() string {
	if f.quoted && f.path == nil && strings.Contains(f.name, ".") {
		return fieldname.Quote(f.name)
	}
	return f.name
}

// Spellings is Fields for rows that have no schema. A name with a dot keeps its
// double quotes, which choose a key "a.b" over the key b inside a.
func (f Filter) Spellings() []string {
	spellings := make([]string, len(f.fields))
	for i, field := range f.fields {
		spellings[i] = field.spelling()
	}
	return spellings
}
