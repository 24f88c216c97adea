// Package s3 is a storage.Store in Amazon S3 or a service that speaks its
// protocol. Writing needs conditional puts, which the store tests for first.
package s3

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

const maxBatch = 1000

func init() { storage.Register(Open, "s3", "s3a", "s3n") }

// IsURL reports whether a location is one that Open takes.
func IsURL(location string) bool {
	scheme, _, _ := storage.SplitLocation(location)
	return scheme == "s3" || scheme == "s3a" || scheme == "s3n"
}

// Open returns the store at s3://bucket/prefix, once it has seen that the bucket
// can be listed. Credentials, region and endpoint come from options.Access, or
// from where the AWS command line finds them: variables, profiles and roles.
func Open(ctx context.Context, location string, options storage.Options) (storage.Store, error) {
	return open(ctx, location, options, nil)
}

// open uses the network if transport is nil.
func open(ctx context.Context, location string, options storage.Options, transport http.RoundTripper) (storage.Store, error) {
	if err := secret.CheckURL(location); err != nil {
		return nil, err
	}
	s := new(service)
	root, ok := s.Locate(location)
	if !ok || root.Bucket == "" {
		return nil, fmt.Errorf("%w: %q is not of the form s3://bucket/prefix", lake.ErrInvalid, location)
	}
	var access storage.Access
	if options.Access != nil {
		access = *options.Access
	}
	credentials, err := s.configure(ctx, access, transport)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: location, Err: err}
	}
	return object.Open(ctx, object.Config{
		Service: s, Root: root, Options: options, Credentials: credentials, BucketWord: "bucket", BatchSize: maxBatch,
	})
}

func (*service) Locate(url string) (object.Object, bool) {
	_, bucket, key := storage.SplitLocation(url)
	bucket = bucket[strings.LastIndexByte(bucket, '@')+1:] // old Hadoop jobs recorded their keys before it
	return object.Object{Bucket: bucket, Key: strings.TrimPrefix(key, "/")}, IsURL(url)
}

func (*service) URL(o object.Object) string {
	return strings.TrimSuffix("s3://"+o.Bucket+"/"+o.Key, "/")
}
