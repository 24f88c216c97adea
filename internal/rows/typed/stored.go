package typed

import "github.com/lakefs/lakefs/lake"

// StoredName is the name that new data files, and their statistics, give a field.
func StoredName(field lake.Field) string {
	if len(field.StoredNames) > 0 {
		return field.StoredNames[0]
	}
	return field.Name
}
