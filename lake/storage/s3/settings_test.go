package s3

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/objecttest"
)

const emptyListing = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"

func listNothing(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, emptyListing) }

// setUp gives the test dummy keys, a profile and further variables as NAME=VALUE.
func setUp(t *testing.T, profile string, variables ...string) {
	testenv.ForgetClouds(t.Setenv)
	config := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(config, []byte("[default]\nregion = us-west-2\n"+profile), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, variable := range append([]string{"AWS_CONFIG_FILE=" + config, "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy"}, variables...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func mustOpen(t *testing.T, access *storage.Access, transport *objecttest.Transport) storage.Store {
	t.Helper()
	store, err := open(t.Context(), "s3://bkt/t", storage.Options{Access: access}, transport)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestEndpoints(t *testing.T) {
	const custom = "AWS_ENDPOINT_URL=http://store.invalid:9000"
	for name, c := range map[string]struct {
		profile, variables string
		access             *storage.Access
		want               string
	}{
		"the region's, for private DNS": {want: "https://bkt.s3.us-west-2.amazonaws.com/"},
		"dual-stack when asked":         {variables: "AWS_USE_DUALSTACK_ENDPOINT=true", want: "https://bkt.s3.dualstack.us-west-2.amazonaws.com/"},
		"FIPS by the profile":           {profile: "use_fips_endpoint = true", want: "https://bkt.s3-fips.us-west-2.amazonaws.com/"},
		"China":                         {variables: "AWS_REGION=cn-north-1", want: "https://bkt.s3.cn-north-1.amazonaws.com.cn/"},
		"a profile's services":          {profile: "services = s\n[services s]\ns3 =\n  endpoint_url = http://s.invalid\n", want: "http://s.invalid/bkt/"},
		"a variable, whatever FIPS":     {variables: custom + " AWS_USE_FIPS_ENDPOINT=true", want: "http://store.invalid:9000/bkt/"},
		"S3's own variable first":       {variables: custom + " AWS_ENDPOINT_URL_S3=http://s3.invalid/", want: "http://s3.invalid/bkt/"},
		"the bucket in the host":        {variables: custom + " AWS_VIRTUAL_HOSTED_STYLE_REQUEST=true", want: "http://bkt.store.invalid:9000/"},
		"explicit settings first":       {variables: custom, access: &storage.Access{Endpoint: "https://vended.invalid"}, want: "https://vended.invalid/bkt/"},
		"an explicit region and style":  {access: &storage.Access{Region: "eu-west-1", Addressing: storage.PathStyle}, want: "https://s3.eu-west-1.amazonaws.com/bkt/"},
	} {
		t.Run(name, func(t *testing.T) {
			setUp(t, c.profile, strings.Fields(c.variables)...)
			transport := &objecttest.Transport{Answer: listNothing}
			if mustOpen(t, c.access, transport); objecttest.Target(transport.Last()) != c.want {
				t.Errorf("asked %s", transport.Last().URL)
			}
		})
	}
}

func TestKeysInAFilesLocationAreDropped(t *testing.T) {
	setUp(t, "")
	store := mustOpen(t, nil, &objecttest.Transport{Answer: listNothing})
	if name, err := store.Resolve("s3n://id:secret@bkt/t/f"); name != "f" {
		t.Errorf("got %q, %v", name, err)
	}
	for _, outside := range []string{"s3n://id:secret@other/f", "ftp://me:secret@host/f"} {
		if _, err := store.Resolve(outside); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABucketIsFollowedToItsRegion(t *testing.T) {
	setUp(t, "")
	transport := &objecttest.Transport{Answer: func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			http.Error(w, "<Error><Code>PermanentRedirect</Code></Error>", http.StatusMovedPermanently)
			return
		}
		listNothing(w, r)
	}}
	if mustOpen(t, nil, transport); transport.Last().URL.Host != "bkt.s3.eu-north-1.amazonaws.com" {
		t.Errorf("asked %s", transport.Last().URL)
	}
}

func TestWhoSigns(t *testing.T) {
	vended := &storage.Access{Credentials: func(context.Context) (storage.Credentials, error) {
		return storage.Credentials{AccessKeyID: "vended", SecretAccessKey: "secret", SessionToken: "session"}, nil
	}}
	for _, c := range []struct {
		variables    string
		access       *storage.Access
		signer, with string
	}{
		{"", nil, "dummy", ""},
		{"AWS_NO_SIGN_REQUEST=true", nil, "", ""},
		{"", &storage.Access{Anonymous: true}, "", ""},
		{"AWS_NO_SIGN_REQUEST=true", vended, "vended", "session"},
	} {
		setUp(t, "", strings.Fields(c.variables)...)
		transport := &objecttest.Transport{Answer: listNothing}
		mustOpen(t, c.access, transport)
		header := transport.Last().Header
		signer, _, _ := strings.Cut(strings.TrimPrefix(header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		if signer != c.signer || header.Get("X-Amz-Security-Token") != c.with {
			t.Errorf("%+v: got %v", c, header)
		}
	}
}

func TestAProfilesProcessIsRunAgainForAnExpiredToken(t *testing.T) {
	script := filepath.Join(t.TempDir(), "keys")
	const program = `echo >>"$0.runs"; echo "{\"Version\":1,\"AccessKeyId\":\"key$(wc -l <"$0.runs")\",\"SecretAccessKey\":\"s\"}"`
	if err := os.WriteFile(script, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	setUp(t, "credential_process = sh "+script, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	mustOpen(t, nil, &objecttest.Transport{Answer: func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "key2/") {
			http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
			return
		}
		listNothing(w, r)
	}})
}

func TestRequesterPaysAndEncryption(t *testing.T) {
	setUp(t, "", "AWS_REQUEST_PAYER=requester", "AWS_SSE_KMS_KEY_ID=alias/lake")
	puts := 0
	store := mustOpen(t, nil, &objecttest.Transport{Answer: func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		starts := query.Has("uploads") || r.Method == http.MethodPut && !query.Has("uploadId")
		encrypted := r.Header.Get("X-Amz-Server-Side-Encryption") == "aws:kms" && r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") == "alias/lake"
		if r.Header.Get("X-Amz-Request-Payer") != "requester" || encrypted != starts {
			t.Errorf("%s %s has %v", r.Method, r.URL, r.Header)
		}
		switch {
		case query.Has("list-type"):
			listNothing(w, r)
		case r.Method == http.MethodPost:
			_, _ = fmt.Fprint(w, "<Result><UploadId>1</UploadId><ETag>e</ETag></Result>")
		case starts:
			if puts++; puts == 2 {
				w.WriteHeader(http.StatusPreconditionFailed) // to the probe
			}
		}
	}})
	writer, err := store.Create(t.Context(), "f")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = writer.Write(make([]byte, 9<<20))
	if err := writer.Close(); err != nil {
		t.Error(err)
	}
	if _, err := store.Open(t.Context(), "f"); err != nil {
		t.Error(err)
	}
	store.(storage.BatchDeleter).DeleteAll(t.Context(), []string{"a", "b", "c", "d"})
}

func TestKeysGoOutAsTheyAre(t *testing.T) {
	setUp(t, "")
	transport := &objecttest.Transport{Answer: listNothing}
	store := mustOpen(t, nil, transport)
	name, _ := store.Resolve("s3a://bkt/t/data//f.parquet")
	if _, err := store.Open(t.Context(), name); err != nil || transport.Last().URL.Path != "/t/data//f.parquet" {
		t.Errorf("asked for %s: %v", transport.Last().URL, err)
	}
	if survivesXML("t/a\x01b") || survivesXML("t/\xff") || !survivesXML("t/a b&é") {
		t.Error("a batch would delete another key than its own")
	}
}

func TestAWebPageIsNoEmptyBucket(t *testing.T) {
	setUp(t, "")
	page := &objecttest.Transport{Answer: func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html></html>") }}
	if _, err := open(t.Context(), "s3://bkt/t", storage.Options{}, page); err == nil || !strings.Contains(err.Error(), "check the endpoint") {
		t.Errorf("got %v", err)
	}
}
