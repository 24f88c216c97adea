// Package fieldname quotes the names of fields. Double quotes choose a field "a.b"
// over the field b inside a, and within them a doubled quote stands for one.
package fieldname

import "strings"

// Quote returns a name in double quotes.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Unquote returns a name without the double quotes around it, if it has them.
func Unquote(name string) string {
	if len(name) < 2 || name[0] != '"' {
		return name
	}
	if text := strings.ReplaceAll(name[1:len(name)-1], `""`, `"`); Quote(text) == name {
		return text
	}
	return name
}

// Spell returns a name, which may be in double quotes, as it is given to whatever
// finds fields in rows that have no schema. Quotes stay only around a name with a dot.
func Spell(name string) string {
	if text := Unquote(name); text == name || !strings.Contains(text, ".") {
		return text
	}
	return name
}
