// Package suite holds the tests that every object store must pass.
package suite

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/cloudtest"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/tables"
)

type suite struct {
	cloudtest.Cloud
	corpusStride int
}

// Run tests the store itself, and the commands and the mount upon it. It reads the
// whole corpus, and mounts and compacts one in every corpusStride of its tables.
func Run(t *testing.T, cloud cloudtest.Cloud, corpusStride int) {
	s := suite{cloud, corpusStride}
	t.Run("store", s.store)
	t.Run("commands", s.commands)
	t.Run("streams", s.streams)
	t.Run("inputs", s.inputs)
	t.Run("latency", s.latency)
	t.Run("mount", s.mount)
	t.Run("cache folder", s.cacheDir)
	t.Run("corpus", s.corpus)
	t.Run("delta-rs", s.deltaRS)
	t.Run("Delta written by lakefs", s.writtenDelta)
}

// Open opens a store as a program that uses lakefs would.
func Open(t *testing.T, url string, access *storage.Access) storage.Store {
	t.Helper()
	store, err := tables.OpenStore(t.Context(), url, storage.Options{Access: access})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// Large returns content that is uploaded in three parts.
func Large() []byte { return bytes.Repeat([]byte("0123456789abcdef!"), 1<<20) }

// Upload writes a new file.
func Upload(t *testing.T, store storage.Store, name string, content []byte) error {
	writer, err := store.Create(t.Context(), name)
	if err != nil {
		return err
	}
	defer writer.Abort()
	if _, err = writer.Write(content); err != nil {
		return err
	}
	return writer.Close()
}

// puts chooses the conditional request that makes a key with this ending.
func puts(ending string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		if r.Header.Get("If-None-Match") != "" {
			return strings.HasSuffix(r.URL.Path, ending)
		}
		return r.URL.Query().Has("ifGenerationMatch") && bytes.Contains(startOfBody(r), []byte(ending+`"`))
	}
}

// startOfBody is where a put to Google has its key.
func startOfBody(r *http.Request) []byte {
	start, _ := io.ReadAll(io.LimitReader(r.Body, 1000))
	return start
}

// isBatch knows each cloud's request to delete many objects.
func isBatch(location *url.URL) bool {
	return location.Query().Has("delete") || location.Query().Get("comp") == "batch" || strings.HasPrefix(location.Path, "/batch/")
}
