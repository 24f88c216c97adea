package sparksql

import (
	"regexp"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
)

type tokenKind int

const (
	end tokenKind = iota
	word
	quotedName
	number
	quotedText
	symbol
)

type token struct {
	kind tokenKind
	// text is without quotes and escapes.
	text string
	// doubleQuoted text is a string to Spark, but a name to other engines.
	doubleQuoted bool
}

var (
	blankPattern = lazy.Regexp(`^(?:\s+|--[^\n]*|/\*[^*/]*\*/)*`)
	patterns     = [...]func() *regexp.Regexp{
		word:       lazy.Regexp(`^[\pL_][\pL\d_]*`),
		quotedName: lazy.Regexp("^`(?:[^`]|``)*`"),
		number:     lazy.Regexp(`^(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*`),
		quotedText: lazy.Regexp(`(?s)^(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`),
		symbol:     lazy.Regexp(`(?s)^(?:<=>|<=|>=|<>|!=|==|\|\||::|.)`),
	}
)

// scan returns the first token of a text, and the text after it.
func scan(text string) (token, string) {
	text = text[len(blankPattern().FindString(text)):]
	for kind := word; kind <= symbol; kind++ {
		found := patterns[kind]().FindString(text)
		if found == "" {
			continue
		}
		t := token{kind: kind, text: found, doubleQuoted: found[0] == '"'}
		switch kind {
		case quotedName:
			t.text = strings.ReplaceAll(found[1:len(found)-1], "``", "`")
		case quotedText:
			t.text = unescape(found[1 : len(found)-1])
		}
		return t, text[len(found):]
	}
	return token{}, ""
}

var escapes = map[byte]string{'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

// unescape follows Spark, in which a backslash before an ordinary character is dropped.
func unescape(text string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			plain.WriteByte(text[i])
			continue
		}
		i++
		switch meaning, special := escapes[text[i]]; {
		case special:
			plain.WriteString(meaning)
		case strings.IndexByte("uU01", text[i]) >= 0:
			refuse(`the escape \%c in a string`, text[i])
		default:
			plain.WriteByte(text[i])
		}
	}
	return plain.String()
}
