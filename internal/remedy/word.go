package remedy

import (
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
)

// Word is a value that goes into a command which the user may paste into a shell.
type Word string

var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// String quotes the word if a shell would not take it as it is.
func (w Word) String() string {
	if plainWord().MatchString(string(w)) {
		return string(w)
	}
	return "'" + strings.ReplaceAll(string(w), "'", `'\''`) + "'"
}
