// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// longestWord bounds the work: nobody types a longer name.
const longestWord = 256

// Nearest returns the name most like word, ignoring case, or "" if none is close.
// A name is close if it begins with the word, or if a third of the word's letters
// or fewer must change. The first of equally near names wins.
func Nearest(word string, names []string) string {
	typed := []rune(strings.ToLower(word))
	if len(typed) == 0 || len(typed) > longestWord {
		return ""
	}
	allowed := max(1, len(typed)/3)
	best, fewest := "", allowed+2
	for _, name := range names {
		lower := strings.ToLower(name)
		edits := fewest
		if letters := []rune(lower); len(letters) <= len(typed)+allowed {
			if n := distance(typed, letters); n <= allowed {
				edits = n
			}
		}
		if strings.HasPrefix(lower, string(typed)) {
			edits = min(edits, allowed+1)
		}
		if edits < fewest {
			best, fewest = name, edits
		}
	}
	return best
}

// Hint returns the end of a message that offers the nearest name, or "".
func Hint(word string, names []string) string {
	if nearest := Nearest(word, names); nearest != "" && nearest != word {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// distance counts the letters to add, drop, change or swap with a neighbour to turn a into b.
func distance(a, b []rune) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range b {
			changed := above[j]
			if a[i] != b[j] {
				changed++
			}
			row[j+1] = min(changed, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
