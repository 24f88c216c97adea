package gcs

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

const (
	api          = "/storage/v1"
	maxErrorBody = 64 << 10
)

// service is Google Cloud Storage as an object.Service.
type service struct {
	endpoint string
	client   *http.Client
	// payer is the project to bill, if any.
	payer string
}

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	// body is sent piece after piece, so that a large one is not copied.
	body [][]byte
}

// escape leaves none of the characters that Google reserves in a path, such as "+" and ":".
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func objectsPath(bucket string) string { return api + "/b/" + escape(bucket) + "/o" }

func objectPath(o object.Object) string { return objectsPath(o.Bucket) + "/" + escape(o.Key) }

// send returns a reply that tells of success, for the caller to close.
func (s *service) send(ctx context.Context, r request) (*http.Response, error) {
	location := s.endpoint + r.path
	if len(r.query) > 0 {
		location += "?" + r.query.Encode()
	}
	out, err := http.NewRequestWithContext(ctx, r.method, location, nil)
	if err != nil {
		return nil, err
	}
	var pieces []io.Reader
	for _, piece := range r.body {
		pieces, out.ContentLength = append(pieces, bytes.NewReader(piece)), out.ContentLength+int64(len(piece))
	}
	if len(pieces) > 0 {
		out.Body = io.NopCloser(io.MultiReader(pieces...))
	}
	maps.Copy(out.Header, r.header)
	if token := object.CredentialsOf(ctx).Token; token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	if s.payer != "" {
		out.Header.Set("X-Goog-User-Project", s.payer)
	}
	reply, err := s.client.Do(out)
	if err != nil || reply.StatusCode < http.StatusMultipleChoices {
		return reply, err
	}
	defer reply.Body.Close()
	return nil, refusalOf(reply)
}

// call decodes the reply into result, unless that is nil.
func (s *service) call(ctx context.Context, r request, result any) error {
	reply, err := s.send(ctx, r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if result != nil {
		err = json.NewDecoder(reply.Body).Decode(result)
	}
	_, _ = io.Copy(io.Discard, reply.Body) // so that the connection is used again
	return err
}

func refusalOf(reply *http.Response) error {
	var answer struct {
		Error struct {
			Message string
			Errors  []struct{ Reason string }
		}
	}
	body, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBody))
	if json.Unmarshal(body, &answer) != nil && !bytes.HasPrefix(body, []byte("<")) {
		answer.Error.Message = string(body) // as a download's errors come
	}
	var reason string
	if len(answer.Error.Errors) > 0 {
		reason = answer.Error.Errors[0].Reason
	}
	refusal := object.Refuse(reply, reason, answer.Error.Message)
	switch {
	case refusal.Kind == object.Missing && strings.Contains(refusal.Message, "bucket does not exist"):
		refusal.Kind = object.NoBucket
	case reason == "rateLimitExceeded", reason == "userRateLimitExceeded":
		refusal.Kind = object.Throttled
	case reply.StatusCode == http.StatusConflict, strings.Contains(refusal.Message, "doesn't match calculated CRC32C"):
		refusal.Kind = object.Passing
	}
	return refusal
}
