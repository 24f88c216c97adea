// Package gcs is a storage.Store in Google Cloud Storage, through its JSON API.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

const (
	googleHost = "storage.googleapis.com"
	// scope is the one that every kind of credential can be given.
	scope        = "https://www.googleapis.com/auth/cloud-platform"
	tokenTimeout = 30 * time.Second
	maxBatch     = 100
)

func init() { storage.Register(Open, "gs", "gcs") }

// Open returns the store at gs://bucket/prefix, once it has seen that the bucket
// can be listed. Credentials come from options.Access, or are Google's
// Application Default Credentials.
func Open(ctx context.Context, location string, options storage.Options) (storage.Store, error) {
	return open(ctx, location, options, object.SharedTransport())
}

func open(ctx context.Context, location string, options storage.Options, transport http.RoundTripper) (storage.Store, error) {
	if err := secret.CheckURL(location); err != nil {
		return nil, err
	}
	s := &service{client: object.Client(transport), payer: os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT")}
	root, ok := s.Locate(location)
	if !ok || root.Bucket == "" {
		return nil, fmt.Errorf("%w: %q is not of the form gs://bucket/prefix", lake.ErrInvalid, location)
	}
	var access storage.Access
	if options.Access != nil {
		access = *options.Access
	}
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if emulator != "" && !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	endpoint, ok := object.ParseEndpoint(cmp.Or(access.Endpoint, emulator, "https://"+googleHost))
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: location, Err: errors.New("the endpoint is not of the form https://host[:port]; check STORAGE_EMULATOR_HOST")}
	}
	s.endpoint = strings.TrimSuffix(endpoint.String(), api)
	return object.Open(ctx, object.Config{
		Service: s, Root: root, Options: options, Credentials: credentials(access, emulator != "", transport), BucketWord: "bucket", BatchSize: maxBatch,
	})
}

func credentials(access storage.Access, emulated bool, transport http.RoundTripper) object.Source {
	switch token := object.Variable("GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"); {
	case access.Anonymous:
		return nil
	case access.Credentials != nil:
		return access.Credentials
	case emulated, object.IsTrue("GOOGLE_SKIP_SIGNATURE"):
		return nil
	case token != "":
		return object.Fixed(storage.Credentials{Token: token})
	}
	client := object.Client(transport)
	client.Timeout = tokenTimeout
	return func(ctx context.Context) (storage.Credentials, error) {
		ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
		// Credentials found anew have no old token to offer again.
		found, err := google.FindDefaultCredentials(ctx, scope)
		if err != nil {
			return storage.Credentials{}, fmt.Errorf("no Google credentials; run `gcloud auth application-default login`, or set "+
				"GOOGLE_APPLICATION_CREDENTIALS, or GOOGLE_SKIP_SIGNATURE=true for a public bucket: %w", err)
		}
		token, err := found.TokenSource.Token()
		if err != nil {
			return storage.Credentials{}, fmt.Errorf("sign in to Google: %w", err)
		}
		return storage.Credentials{Token: token.AccessToken, Expires: token.Expiry}, nil
	}
}

func (*service) Locate(url string) (object.Object, bool) {
	scheme, bucket, key := storage.SplitLocation(url)
	key = strings.TrimPrefix(key, "/")
	if scheme == "https" && bucket == googleHost {
		scheme = "gs"
		bucket, key, _ = strings.Cut(key, "/")
	}
	return object.Object{Bucket: bucket, Key: key}, scheme == "gs" || scheme == "gcs"
}

func (*service) URL(o object.Object) string {
	return strings.TrimSuffix("gs://"+o.Bucket+"/"+o.Key, "/")
}
