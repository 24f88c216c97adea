package sparksql

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/rows/like"
	"github.com/lakefs/lakefs/lake"
)

func asText(n node) node {
	if n.typ.Kind == lake.TypeString {
		return n
	}
	return cast(n, stringType)
}

func mapText(n node, f func(string) string) node {
	return unary(stringType, asText(n), func(_ *row, v value) value { return value{text: f(v.text)} })
}

func testText(n node, f func(string) bool) node {
	return unary(boolType, asText(n), func(_ *row, v value) value { return truth(f(v.text)) })
}

func upper(n node) node { return mapText(n, cases.Upper(language.Und).String) }
func lower(n node) node { return mapText(n, cases.Lower(language.Und).String) }

func length(n node) node {
	return unary(intType, asText(n), func(_ *row, v value) value { return value{whole: int64(utf8.RuneCountInString(v.text))} })
}

func concat(parts []node) node {
	joined := asText(parts[0])
	for _, part := range parts[1:] {
		joined = binary(stringType, joined, asText(part), func(_ *row, x, y value) value { return value{text: x.text + y.text} })
	}
	return joined
}

// substring counts characters from 1, or from the end if the position is negative.
func substring(text, position, count node) node {
	return ternary(stringType, asText(text), coerce(position, intType), coerce(count, intType), func(x, y, z value) value {
		characters := []rune(x.text)
		size, from := int64(len(characters)), max(y.whole-1, 0)
		if y.whole < 0 {
			from = size + y.whole
		}
		if from, to := max(from, 0), min(from+z.whole, size); from < to {
			return value{text: string(characters[from:to])}
		}
		return value{}
	})
}

func replace(text, old, with node) node {
	return ternary(stringType, asText(text), asText(old), asText(with), func(x, y, z value) value {
		if y.text == "" {
			return x
		}
		return value{text: strings.ReplaceAll(x.text, y.text, z.text)}
	})
}

func matchLike(n node, pattern, escape string, folded bool) node {
	if folded {
		n, pattern = lower(n), cases.Lower(language.Und).String(pattern)
	}
	compiled, err := like.Compile(pattern, escape)
	if err != nil {
		refuse("the pattern %.40q: %w", pattern, err)
	}
	return testText(n, compiled.Match)
}

// Java's regular expressions know more line ends and one more space than Go's.
const (
	lineEnds = `\n\r\x{85}\x{2028}\x{2029}`
	spaces   = `\t\n\x0b\f\r `
)

var regexpParts = lazy.Regexp(`(?s)\\.|\(\?.|\[\^?\]?|&&|.`)

// matchRegexp takes the part of Java's syntax that can be given the same meaning in Go's.
func matchRegexp(n, pattern node) node {
	var translated strings.Builder
	inClass, parts := false, regexpParts().FindAllString(literalText(pattern), -1)
	for i, part := range parts {
		switch {
		case part == `\s` && inClass:
			part = spaces
		case part == `\s`:
			part = "[" + spaces + "]"
		case part == `\S` && !inClass:
			part = "[^" + spaces + "]"
		case part == "." && !inClass:
			part = "[^" + lineEnds + "]"
		case part == "$" && !inClass && i == len(parts)-1:
			part = `(?:\r\n|[` + lineEnds + `])?\z`
		case part == "]", !inClass && (part == "[" || part == "[^"):
			inClass = part != "]"
		case part[0] == '[', part == "&&" && inClass, part == "$" && !inClass, len(part) > 2 && part[0] == '(' && part != "(?:",
			part[0] == '\\' && !strings.Contains(`dDwWtnr.\+*?()[]{}|^$-/_@#%&:,"' `, part[1:]):
			refuse("%q in a regular expression", part)
		}
		translated.WriteString(part)
	}
	compiled, err := regexp.Compile(translated.String())
	if err != nil {
		refuse("the regular expression %.40q", literalText(pattern))
	}
	return testText(n, compiled.MatchString)
}
