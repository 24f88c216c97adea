// Package secret keeps keys, tokens and passwords out of messages.
package secret

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
)

const (
	hidden = "(hidden)"
	// A shorter value would be found in ordinary words.
	minLength = 6
	// A longer value than maxPath is a file's content, given in place of its name.
	maxPath = 255
)

// In each of these, the secret is what no group matches.
var (
	// The secret key after an AWS key's id may have slashes.
	password  = lazy.Regexp(`(://[^/@:\s]*:)[^/\s]*(@)|(://[A-Z0-9]{16,}:)[^@\s]*(@)`)
	signature = lazy.Regexp(`(?i)([?&](?:sig|(?:x-amz-|x-goog-)?signature|x-amz-security-token|access_token)=)[^&\s"]+`)
	// The clouds' libraries quote what they cannot parse.
	member        = lazy.Regexp(`(?i)("\w*(?:token|secret\w*|private_key|saml_response)"\s*:\s*")[^"]+`)
	processOutput = lazy.Regexp(`(?s)(parse failed of process output: ).*(, error: )`)
)

var secretVariable = lazy.Regexp(`SECRET|PASSWORD|TOKEN$|_KEY$|CONNECTION_STRING`)

func mask(text string, patterns ...func() *regexp.Regexp) string {
	for _, p := range patterns {
		text = p().ReplaceAllString(text, "${1}${3}"+hidden+"${2}${4}")
	}
	return text
}

// HideInURLs masks the passwords and signatures of the URLs in a text.
func HideInURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return mask(text, password, signature)
}

// CheckURL refuses a location with a password or a signature in it, since
// locations are printed, logged and written into tables.
func CheckURL(location string) error {
	if shown := HideInURLs(location); shown != location {
		return fmt.Errorf("%w: %s has a password or a signature in it; give that in a variable, "+
			"such as AWS_SECRET_ACCESS_KEY or AZURE_STORAGE_SAS_TOKEN", lake.ErrInvalid, shown)
	}
	return nil
}

// Hide masks all that may be secret in the words of a service or of a cloud's
// library: the known values, those of the clouds' variables, and what looks it.
func Hide(text string, known ...string) string {
	for _, value := range append(variables(), known...) {
		if value = strings.TrimSpace(value); len(value) >= minLength {
			text = strings.NewReplacer(value, hidden, url.QueryEscape(value), hidden).Replace(text)
		}
	}
	return mask(text, password, signature, member, processOutput)
}

func variables() (secrets []string) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		switch cloud, _, _ := strings.Cut(name, "_"); cloud {
		case "AWS", "AZURE", "GOOGLE", "CLOUDSDK":
			if secretVariable().MatchString(name) || len(value) > maxPath || strings.ContainsAny(strings.TrimSpace(value), "{\n") {
				secrets = append(secrets, value)
			}
		}
	}
	return secrets
}
