package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lakefs/lakefs/internal/secret"
)

// Kind is what a refusal means.
type Kind int

// The kinds of refusal.
const (
	Final       Kind = iota // none of the others
	Missing                 // there is no such object
	NoBucket                // there is no such bucket
	Taken                   // a conditional put found the object there
	Denied                  // the credentials are wrong, or do not allow this
	Expired                 // the credentials have had their time
	Passing                 // the same request may well succeed
	Throttled               // the service asks for fewer requests
	Unsupported             // the service lacks something that the request uses
)

// Refusal is an error reply.
type Refusal struct {
	Kind          Kind
	Status        int
	Code, Message string
	// RetryAfter is how long the service asked to be left alone.
	RetryAfter time.Duration
}

const maxMessage = 300

// Refuse describes an error reply. Its kind follows from the status, and is for
// the caller to correct where the service's code says more.
func Refuse(reply *http.Response, code, message string) *Refusal {
	if reply.Request != nil {
		// This comes before the cutting, after which a secret would not be recognised.
		code, message = hide(reply.Request.Context(), code), hide(reply.Request.Context(), message)
	}
	r := &Refusal{Status: reply.StatusCode, Code: firstLine(code), Message: firstLine(message)}
	switch status := r.Status; {
	case status == http.StatusNotFound:
		r.Kind = Missing
	case status == http.StatusPreconditionFailed:
		r.Kind = Taken
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		r.Kind = Denied
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		r.Kind = Throttled
	case status == http.StatusNotImplemented:
		r.Kind = Unsupported
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		r.Kind = Passing
	}
	if seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16); err == nil {
		r.RetryAfter = time.Duration(seconds) * time.Second
	}
	return r
}

// hide masks the credentials of ctx, and any other secret, should a server repeat them.
func hide(ctx context.Context, text string) string {
	c := CredentialsOf(ctx)
	sas, _ := url.ParseQuery(c.SAS[strings.LastIndexByte(c.SAS, '?')+1:])
	return secret.Hide(text, c.SecretAccessKey, c.SessionToken, c.AccountKey, c.Token, c.SAS, sas.Get("sig"))
}

// reworded is an error with other words.
type reworded struct {
	error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.error }

// firstLine makes a service's words fit for a terminal.
func firstLine(text string) string {
	if end := strings.IndexFunc(text, unicode.IsControl); end >= 0 {
		text = text[:end]
	}
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}

func (r *Refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the service answered %d %s", r.Status, r.Code))
	if r.Message != "" {
		text += ": " + r.Message
	}
	return text
}

// refusalIn returns the refusal in an error, or the zero one.
func refusalIn(err error) Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return *refusal
	}
	return Refusal{}
}

// KindOf returns the kind of the refusal in an error, which is Final if it has none.
func KindOf(err error) Kind { return refusalIn(err).Kind }

// explain names the object in an error, and gives it the kind that callers test for.
func (s *store) explain(op string, target Object, err error) error {
	if err == nil {
		return nil
	}
	switch kind := KindOf(err); {
	case kind == NoBucket:
		err = fmt.Errorf("no such %s %q; check its name and the endpoint", s.BucketWord, target.Bucket)
	case kind == Missing:
		err = fs.ErrNotExist
	case kind == Denied, kind == Expired:
		err = fmt.Errorf("%w (%s); check the credentials and the %s's policy", fs.ErrPermission, err.Error(), s.BucketWord)
	case errors.Is(err, io.EOF):
		// A dropped connection must never pass for the end of a file.
		err = opaque(err)
	}
	return &fs.PathError{Op: op, Path: s.Service.URL(target), Err: err}
}

// opaque keeps an error's words, and matches none of the kinds that it did.
func opaque(err error) error { return errors.New(err.Error()) }
