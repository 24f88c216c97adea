package azure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/objecttest"
)

func listNothing(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprint(w, "<EnumerationResults><Blobs/></EnumerationResults>")
}

// setUp takes variables as NAME=VALUE, apart by spaces.
func setUp(t *testing.T, variables string) {
	testenv.ForgetClouds(t.Setenv)
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestSpellings(t *testing.T) {
	const blob = "https://acct.blob.core.windows.net/c"
	for _, c := range []struct{ url, location, target string }{
		{"az://c/a b/", "az://c/a b", blob},
		{"abfs://c/a b", "abfs://c/a b", blob},
		{"abfss://c@acct.dfs.core.windows.net/a b", "abfss://c@acct.dfs.core.windows.net/a b", blob},
		{"wasb://c@acct.blob.core.windows.net/a b", "wasb://c@acct.blob.core.windows.net/a b", blob},
		{"abfss://acct.dfs.core.windows.net/c/a b", "abfss://c@acct.dfs.core.windows.net/a b", blob},
		{"https://acct.blob.core.windows.net/c/a%20b", "abfss://c@acct.dfs.core.windows.net/a b", blob},
		{"abfss://c@acct.dfs.core.chinacloudapi.cn/a b", "abfss://c@acct.dfs.core.chinacloudapi.cn/a b", "https://acct.blob.core.chinacloudapi.cn/c"},
	} {
		setUp(t, "AZURE_STORAGE_ACCOUNT=acct AZURE_STORAGE_KEY=ZHVtbXk=")
		transport := &objecttest.Transport{Answer: listNothing}
		store, err := open(t.Context(), c.url, storage.Options{AllowExternal: true}, transport)
		if err != nil {
			t.Fatal(err)
		}
		if asked := transport.Last(); store.Location() != c.location || objecttest.Target(asked) != c.target || asked.URL.Query().Get("prefix") != "a b/" {
			t.Errorf("%s is %s, at %s", c.url, store.Location(), asked.URL)
		}
		for _, inside := range []string{"wasbs://c@acct.blob.core.windows.net/a b/f", "az://c/a b/f", "https://acct.dfs.core.windows.net/c/a b/f"} {
			if name, err := store.Resolve(inside); name != "f" {
				t.Errorf("%s in %s: %q, %v", inside, c.url, name, err)
			}
		}
		for _, outside := range []string{"abfss://c@other.dfs.core.windows.net/a b/f", "https://acct.invalid/c/a b/f", "s3://c/a b/f"} {
			if _, err := store.Resolve(outside); !errors.Is(err, storage.ErrOutside) {
				t.Errorf("%s in %s: %v", outside, c.url, err)
			}
		}
	}
}

func TestWhoSigns(t *testing.T) {
	const table = "abfss://c@acct.dfs.core.windows.net/t"
	vended := func(credentials storage.Credentials) *storage.Access {
		return &storage.Access{Credentials: func(context.Context) (storage.Credentials, error) { return credentials, nil }}
	}
	for _, c := range []struct {
		url, variables                 string
		access                         *storage.Access
		host, authorization, signature string
	}{
		{"az://c/t", connectionVariable + "=AccountName=acct;AccountKey=ZHVtbXk=", nil, "acct.blob.core.windows.net", "SharedKey acct", ""},
		{"az://c/t", connectionVariable + "=UseDevelopmentStorage=true", nil, "127.0.0.1:10000", "SharedKey devstoreaccount1", ""},
		{table, connectionVariable + "=BlobEndpoint=https://acct.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=s", nil, "acct.blob.core.windows.net", "", "s"},
		{table, "AZURE_STORAGE_SAS_TOKEN=https://acct.blob.core.windows.net/c?sig=s", nil, "acct.blob.core.windows.net", "", "s"},
		{table, "AZURE_STORAGE_TOKEN=token", nil, "acct.blob.core.windows.net", "Bearer token", ""},
		{table, "AZURE_SKIP_SIGNATURE=true", nil, "acct.blob.core.windows.net", "", ""},
		{table, "AZURE_STORAGE_KEY=ZHVtbXk=", vended(storage.Credentials{SAS: "sig=a%2Bb"}), "acct.blob.core.windows.net", "", "a+b"},
		{"abfss://w@onelake.dfs.fabric.microsoft.com/l.Lakehouse/t", "", vended(storage.Credentials{Token: "v"}), "onelake.blob.fabric.microsoft.com", "Bearer v", ""},
	} {
		setUp(t, c.variables)
		transport := &objecttest.Transport{Answer: listNothing}
		if _, err := open(t.Context(), c.url, storage.Options{Access: c.access}, transport); err != nil {
			t.Fatal(err)
		}
		asked := transport.Last()
		if signer, _, _ := strings.Cut(asked.Header.Get("Authorization"), ":"); asked.URL.Host != c.host || signer != c.authorization || asked.URL.Query().Get("sig") != c.signature {
			t.Errorf("%+v: asked %s as %q", c, asked.URL, signer)
		}
	}
}

func TestRefusedBeforeAnyRequest(t *testing.T) {
	for _, c := range []struct {
		url, variables string
		kind           error
		words          string
	}{
		{"az://c/t", "", lake.ErrInvalid, "AZURE_STORAGE_ACCOUNT"},
		{"az://c/Inc./t", "AZURE_STORAGE_ACCOUNT=acct", lake.ErrInvalid, "ends in a dot"},
		{"https://example.invalid/c/t", "", lake.ErrUnsupported, "https://"},
		{"abfss://c@acct.dfs.core.windows.net.invalid/t", "AZURE_STORAGE_TOKEN=secret", lake.ErrInvalid, "not a host of Azure's"},
		{"https://acct.blob.core.windows.net/c/t?sig=secret", "", lake.ErrInvalid, "AZURE_STORAGE_SAS_TOKEN"},
		{"abfss://c@acct.dfs.core.windows.net/t", connectionVariable + "=UseDevelopmentStorage=true", lake.ErrInvalid, "devstoreaccount1"},
		{"abfss://c@acct.dfs.core.windows.net/t", "AZURE_STORAGE_ACCOUNT=other AZURE_STORAGE_SAS_TOKEN=sig=secret", nil, "no Azure credentials"},
	} {
		setUp(t, c.variables)
		transport := &objecttest.Transport{Answer: listNothing}
		_, err := open(t.Context(), c.url, storage.Options{}, transport)
		if err == nil || c.kind != nil && !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.words) ||
			strings.Contains(err.Error(), "secret") || len(transport.Requests()) > 0 {
			t.Errorf("%s: %v, after %d requests", c.url, err, len(transport.Requests()))
		}
	}
}

func TestAServicePrincipalSignsInAgainWhenRefused(t *testing.T) {
	setUp(t, "AZURE_TENANT_ID=tenant AZURE_CLIENT_ID=client AZURE_CLIENT_SECRET=dummy")
	const authority = "https://login.microsoftonline.com/tenant"
	tokens := 0
	transport := &objecttest.Transport{Answer: func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/token"):
			if form, _ := io.ReadAll(r.Body); strings.Contains(string(form), "storage.azure.com") {
				tokens++
			}
			_, _ = fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, tokens)
		case r.URL.Host == "login.microsoftonline.com":
			_, _ = fmt.Fprintf(w, `{"tenant_discovery_endpoint":"%s/v2.0/.well-known/openid-configuration","token_endpoint":"%[1]s/oauth2/v2.0/token",`+
				`"authorization_endpoint":"%[1]s/oauth2/v2.0/authorize","issuer":"%[1]s/v2.0"}`, authority)
		case r.Header.Get("Authorization") != "Bearer t2":
			w.Header().Set("WWW-Authenticate", "Bearer authorization_uri="+authority+"/oauth2/authorize")
			w.WriteHeader(http.StatusUnauthorized)
		default:
			listNothing(w, r)
		}
	}}
	if _, err := open(t.Context(), "abfss://c@acct.dfs.core.windows.net/t", storage.Options{}, transport); err != nil {
		t.Error(err)
	}
}
