package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lakefs/lakefs/internal/secret"
)

var (
	// stdout takes a command's results.
	stdout io.Writer = os.Stdout
	// subject names the table that warnings are about, while a command is on one of many.
	subject atomic.Pointer[string]
)

// printf prints one line of a result, made safe for a terminal.
func printf(format string, args ...any) error {
	return printText(printable(fmt.Sprintf(format, args...)) + "\n")
}

func printText(text string) error {
	_, err := io.WriteString(stdout, text)
	return err
}

// printJSON prints a value as one line of JSON.
func printJSON(value any) error {
	line, err := jsonLine(value)
	if err != nil {
		return err
	}
	_, err = stdout.Write(line)
	return err
}

func jsonLine(value any) ([]byte, error) {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}

// warnf prints a warning or an error, made safe for a terminal.
func warnf(format string, args ...any) {
	lines := strings.Split(secret.HideInURLs(fmt.Sprintf(format, args...)), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	if table := subject.Load(); table != nil {
		lines[0] = printable(*table) + ": " + lines[0]
	}
	fmt.Fprintln(os.Stderr, "lakefs:", strings.Join(lines, "\n  "))
}

// printable escapes control characters, so that a name or a value from a table
// cannot drive the terminal.
func printable(text string) string {
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' {
		plain++
	}
	if plain == len(text) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}
