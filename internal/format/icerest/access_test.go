package icerest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lakefs/lakefs/internal/testkit/catalogtest"
	"github.com/lakefs/lakefs/internal/testkit/tabletest"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

func TestStorageSettings(t *testing.T) {
	const azure = "abfss://c@acct.dfs.core.windows.net/t"
	expires := time.UnixMilli(5000)
	for _, c := range []struct {
		location    string
		own         settings
		config      object
		endpoint    string
		credentials storage.Credentials
	}{
		{"s3://b/t", settings{"s3.endpoint": "http://mine", "client.access-key-id": "k", "client.secret-access-key": "s"}, nil,
			"http://mine", storage.Credentials{AccessKeyID: "k", SecretAccessKey: "s"}},
		{"s3a://b/t", settings{"s3.endpoint": "http://mine", "s3.access-key-id": "k", "s3.session-token": "mine"},
			object{"s3.endpoint": "http://theirs", "s3.access-key-id": "v", "s3.session-token-expires-at-ms": 5000},
			"http://theirs", storage.Credentials{AccessKeyID: "v", Expires: expires}},
		{azure, settings{"adls.account-key": "mine"},
			object{"adls.sas-token.acct.dfs.core.windows.net": "?sig=1", "adls.sas-token.other": "sig=2", "adls.sas-token-expires-at-ms.acct.dfs.core.windows.net": "5000"},
			"", storage.Credentials{SAS: "sig=1", Expires: expires}},
		{azure, settings{"adls.connection-string": "AccountName=acct;AccountKey=a==;BlobEndpoint=http://h/acct;"}, nil, "http://h/acct", storage.Credentials{AccountKey: "a=="}},
		{azure, settings{"adls.blob-storage-authority": "h:1", "adls.blob-storage-scheme": "http", "adls.token": "t"}, nil, "http://h:1/acct", storage.Credentials{Token: "t"}},
		{"gs://b/t", settings{"gcs.service.host": "http://h"}, object{"gcs.oauth2.token": "t", "gcs.oauth2.token-expires-at": "5000"},
			"http://h", storage.Credentials{Token: "t", Expires: expires}},
	} {
		server := start(t)
		server.Vend(func() object { return object{"config": c.config} })
		known := table(t, server, c.own)
		access, err := known.Access(t.Context(), load(t, known), c.location)
		tabletest.Check(t, err)
		if got, err := access.Credentials(t.Context()); err != nil || got != c.credentials || access.Endpoint != c.endpoint {
			t.Errorf("%s with %v: got the endpoint %q, other credentials or %v", c.location, c.config, access.Endpoint, err)
		}
	}
}

func TestVendedCredentialsAreRenewed(t *testing.T) {
	for _, endpoints := range [][]string{nil, {"GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials"}} {
		server, count := start(t), 0
		server.Configure("endpoints", endpoints)
		server.Vend(func() object {
			count++
			under := func(prefix, key string) object {
				return object{"prefix": prefix, "config": object{"s3.access-key-id": key}}
			}
			return object{"storage-credentials": []object{under("s3://b/", "wide"), under("s3://b/t/", fmt.Sprint(count)), under("s3://b/t2/long", "other")}}
		})
		known := table(t, server, nil)
		access, err := known.Access(t.Context(), load(t, known), "s3://b/t")
		tabletest.Check(t, err)
		for _, want := range []string{"1", "2", "3"} {
			if got, err := access.Credentials(t.Context()); err != nil || got.AccessKeyID != want {
				t.Errorf("got the key %q and %v, want %s", got.AccessKeyID, err, want)
			}
		}
		if requests := server.TakeRequests(); strings.HasSuffix(requests[len(requests)-1], "/credentials") != (endpoints != nil) {
			t.Errorf("got the requests %q", requests)
		}
	}
}

func TestWhatACatalogMayAskThatIsRefused(t *testing.T) {
	server := start(t)
	known := table(t, server, nil)
	server.Vend(func() object {
		return object{"config": object{"s3.remote-signing-enabled": true, "s3.sse.type": "kms"}}
	})
	_, err := known.Access(t.Context(), load(t, known), "s3://b/t")
	tabletest.WantError(t, err, lake.ErrUnsupported, "remote signing")
	tabletest.WantError(t, known.CheckWritable(load(t, known)), lake.ErrUnsupported, "s3.sse.type")
	server.Vend(func() object { return object{"config": object{"scan-planning-mode": "server"}} })
	_, err = known.Load(t.Context(), nil)
	tabletest.WantError(t, err, lake.ErrUnsupported, "plans")
}

func TestRolesAndServicePrincipalsAreExchanged(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tenant/oauth2/v2.0/token" {
			catalogtest.Reply(w, http.StatusOK, object{"access_token": r.FormValue("scope")})
			return
		}
		_, _ = fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
			"<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>", r.FormValue("RoleArn"))
	}))
	defer issuer.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", issuer.URL)
	t.Setenv("AZURE_AUTHORITY_HOST", issuer.URL)
	known := table(t, start(t), settings{
		"s3.role-arn": "the-role", "s3.access-key-id": "dummy", "s3.secret-access-key": "dummy",
		"adls.tenant-id": "tenant", "adls.client-id": "me", "adls.client-secret": "dummy",
	})
	for location, want := range map[string]string{"s3://b/t": "the-role", "az://c/t": "https://storage.azure.com/.default"} {
		access, err := known.Access(t.Context(), load(t, known), location)
		tabletest.Check(t, err)
		if got, err := access.Credentials(t.Context()); err != nil || got.AccessKeyID+got.Token != want {
			t.Errorf("%s: got %q and %v", location, got.AccessKeyID+got.Token, err)
		}
	}
}

func TestAServicePrincipalsSecretFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the sign-in followed a redirect")
		catalogtest.Reply(w, http.StatusOK, object{"access_token": "theirs"})
	}))
	defer elsewhere.Close()
	issuer := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer issuer.Close()
	t.Setenv("AZURE_AUTHORITY_HOST", issuer.URL)
	known := table(t, start(t), settings{"adls.tenant-id": "tenant", "adls.client-id": "me", "adls.client-secret": "dummy"})
	access, err := known.Access(t.Context(), load(t, known), "az://c/t")
	tabletest.Check(t, err)
	if _, err := access.Credentials(t.Context()); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("got %v, want an error that names the redirect", err)
	}
}
