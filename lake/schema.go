package lake

// TypeKind is the kind of a column's Type.
type TypeKind uint8

// The kinds of column types.
const (
	TypeNull TypeKind = iota // always null
	TypeBool
	TypeInt // of Bits 8, 16, 32 or 64
	TypeUint
	TypeFloat // of Bits 16, 32 or 64
	TypeDecimal
	TypeDate
	TypeTime
	TypeTimestamp
	TypeString
	TypeBinary
	TypeUUID
	TypeStruct
	TypeList
	TypeMap
	TypeVariant // any value of JSON, with dates, decimals and more; it has no Fields
)

// Type is the type of a column in a table that has a schema.
type Type struct {
	Kind TypeKind
	// Bits is the width of an integer or a float.
	Bits int
	// Precision counts a decimal's digits.
	Precision int
	// Scale counts the digits after the point: of a decimal, or of the seconds
	// of a time or timestamp (3, 6 or 9).
	Scale int
	// UTC is set for a timestamp that is an instant, not a clock reading.
	UTC bool
	// Length is the size of a binary value where it is fixed, and otherwise 0.
	Length int
	// Fields holds a struct's fields, a list's element, or a map's key and value.
	Fields []Field
}

// Field is a named part of a Type.
type Field struct {
	Name     string
	Type     *Type
	Required bool
	// ID is the Parquet field id, or 0 where the table assigns none.
	ID int
	// StoredNames are the names that data files may use in place of Name: Delta's
	// physical name, or Iceberg's name mapping. New files use the first.
	StoredNames []string
	// Default is the value in files that lack the field, spelt as in JSON rows.
	Default Value
}
