package object

import (
	"net/url"
	"os"
	"strconv"
	"strings"
)

// IsTrue reports whether any of the variables is switched on.
func IsTrue(variables ...string) bool {
	on, _ := strconv.ParseBool(strings.ToLower(Variable(variables...)))
	return on
}

// Variable returns the value of the first of the variables to have one, less
// the newline that comes with a secret from a file.
func Variable(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// ParseEndpoint reads a service's URL, and drops any slash at its end.
func ParseEndpoint(text string) (*url.URL, bool) {
	endpoint, err := url.Parse(strings.TrimRight(text, "/"))
	ok := err == nil && (endpoint.Scheme == "http" || endpoint.Scheme == "https") &&
		endpoint.Host != "" && endpoint.User == nil && endpoint.RawQuery == "" && endpoint.Fragment == ""
	return endpoint, ok
}
