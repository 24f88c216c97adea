package partwriter

import (
	"fmt"

	"github.com/lakefs/lakefs/lake"
)

// CheckKey gives lake.ErrInvalid for a key that only a table with a schema can have.
func CheckKey(key lake.Key) error {
	for _, part := range key {
		switch part.Transform {
		case lake.Identity, lake.ByYear, lake.ByMonth, lake.ByDate, lake.ByHour:
		default:
			return fmt.Errorf("%w partition key %q: %s needs a column's type, and a native lake has no schema", lake.ErrInvalid, key, part.Transform)
		}
	}
	return nil
}
