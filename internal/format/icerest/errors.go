package icerest

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/secret"
)

// ErrUnreachable reports a catalog that gives no answer, or says that it cannot.
var ErrUnreachable = errors.New("unreachable")

// Error is a request that failed. It matches lake.ErrNotTable, fs.ErrPermission or
// ErrUnreachable, if it is of one of those kinds and not Unsure.
type Error struct {
	// Status is the HTTP status of the last answer, or 0.
	Status int
	// Unsure is set for a commit that may have been made, or may yet be.
	Unsure bool

	kind error
	text string
	// passing is set if the same request may succeed later.
	passing    bool
	retryAfter time.Duration
}

func (e *Error) Error() string { return e.text }

// Is lets errors.Is find the kind.
func (e *Error) Is(target error) bool { return !e.Unsure && e.kind != nil && target == e.kind }

func (c *Client) failure(kind error, format string, args ...any) *Error {
	text := c.secrets.hide(fmt.Sprintf(format, args...))
	if kind != nil {
		text = kind.Error() + ": " + text
	}
	return &Error{kind: kind, text: text}
}

func (c *Client) unreachable(server string, at *url.URL, err error) *Error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	failure := c.failure(ErrUnreachable, "%s at %s: %v", server, origin(at), err)
	failure.passing = !errors.As(err, new(*tls.CertificateVerificationError))
	return failure
}

// refusal describes an answer that is not a success.
func (c *Client) refusal(r request, got *reply) (failure *Error) {
	said, doing := c.quote(got), "reading"
	if r.body != nil {
		doing = cmp.Or(r.doing, "a commit to")
	}
	switch status := got.status; {
	case status == http.StatusNotFound && r.absent != nil:
		failure = c.failure(r.absent, "catalog %s has no %s (%s)", c.name, r.subject, said)
	case status == http.StatusUnauthorized || status == statusTokenExpired:
		failure = c.failure(fs.ErrPermission, "catalog %s does not accept the login; check its token or credential (%s)", c.name, said)
	case status == http.StatusForbidden:
		failure = c.failure(fs.ErrPermission, "catalog %s does not allow %s %s (%s)", c.name, doing, r.subject, said)
	case status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		failure = c.failure(ErrUnreachable, "catalog %s at %s answers %s", c.name, origin(c.base), said)
		failure.passing, failure.retryAfter, failure.Unsure = true, got.retryAfter(), status != http.StatusTooManyRequests
	case status/100 == 3:
		target, _ := url.Parse(got.header.Get("Location"))
		failure = c.failure(nil, "catalog %s redirects to %s, which lakefs does not follow; if the catalog has moved, change its uri",
			c.name, origin(c.base.ResolveReference(cmp.Or(target, c.base))))
		failure.Unsure = status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect
	default:
		failure = c.failure(nil, "catalog %s at %s refuses %s %s (%s)", c.name, origin(c.base), doing, r.subject, said)
	}
	failure.Status = got.status
	return failure
}

// quote returns the status of an answer and the server's words, as one short line.
func (c *Client) quote(got *reply) string {
	var body struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
		Message string `json:"message"`
	}
	_ = json.Unmarshal(got.body, &body, lenient, json.MatchCaseInsensitiveNames(true)) // a proxy answers in HTML
	return c.quoteWords(got.status, cmp.Or(body.Error.Message, body.Message))
}

func (c *Client) quoteWords(status int, words string) string {
	// Hiding comes first, since a secret that has been cut is not recognised.
	words, _, _ = strings.Cut(c.secrets.hide(cmp.Or(words, http.StatusText(status))), "\n")
	return fmt.Sprintf("HTTP %d: %.300s", status, strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, words))
}

const maxSecrets = 64

var secretKey = lazy.Regexp(`(?i)secret|token$|sas-token\.|password|credential$|connection-string|account-key|^header\..*(auth|key|cookie)`)

// secrets are what must not be repeated, should a server echo it in an error.
type secrets struct {
	mu sync.Mutex
	// configured stay, while only the newest issued tokens do.
	configured, issued []string
}

func newSecrets(settings Settings) *secrets {
	s := new(secrets)
	s.addAll(settings)
	return s
}

func (s *secrets) addAll(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range settings {
		if secretKey().MatchString(key) {
			// The last part is the secret of "id:secret" or of "Bearer secret".
			s.configured = append(s.configured, value, value[strings.LastIndexAny(value, ": ")+1:])
		}
	}
}

func (s *secrets) addIssued(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.issued, token) {
		s.issued = append(s.issued[max(0, len(s.issued)-maxSecrets):], token)
	}
}

func (s *secrets) hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return secret.Hide(text, slices.Concat(s.configured, s.issued)...)
}
