package stores

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/integration/internal/harness"
)

// canary is in every secret below. It is also valid Base64.
const canary = "CanaryCanary"

// indiscreet runs a server that refuses each request, and quotes it in each cloud's
// form. Under /moved it redirects, to a server that no request may reach.
func indiscreet(t *testing.T) string {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a redirect was followed to %s", r.URL) }))
	t.Cleanup(elsewhere.Close)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/moved") {
			http.Redirect(w, r, elsewhere.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		heard := fmt.Sprint("heard ", r.Header.Get("X-Amz-Security-Token"), " ", r.URL.Query().Get("sig"), " ", r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusForbidden)
		if strings.Contains(r.URL.Path, "/storage/v1/") {
			_, _ = fmt.Fprintf(w, `{"error":{"message":%q}}`, heard)
		} else {
			_, _ = fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%s</Message></Error>", heard)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestNoFailureShowsASecret(t *testing.T) {
	folder, server := t.TempDir(), indiscreet(t)
	for name, content := range map[string]string{
		"aws":    "[default]\ncredential_process = echo export AWS_SECRET_ACCESS_KEY=" + canary,
		"google": `{"type":"authorized_user","client_id":"c","client_secret":"` + canary + `","refresh_token":"r","token_uri":"` + server + `/moved"}`,
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const (
		amazon     = "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=CANARY AWS_SESSION_TOKEN=tokenCANARY "
		azure      = "AZURE_STORAGE_ACCOUNT=a AZURE_STORAGE_SERVICE_ENDPOINT=SERVER"
		connection = "AZURE_STORAGE_CONNECTION_STRING="
	)
	// Whatever a case leaves unset leads to the test's own server too.
	const everywhere = "AWS_ENDPOINT_URL=SERVER HTTPS_PROXY=SERVER "
	for _, c := range []struct{ variables, command, cause string }{
		{amazon, "ls s3://b/t", "heard"},
		{amazon + "AWS_ENDPOINT_URL=SERVER/moved", "ls s3://b/t", "307"},
		{amazon + "AWS_ENDPOINT_URL=http://me:CANARY@127.0.0.1:1", "ls s3://b/t", "AWS_ENDPOINT_URL"},
		{"AWS_CONFIG_FILE=FOLDER/aws", "ls s3://b/t", "process output"},
		{"AWS_ROLE_ARN=arn:aws:iam::1:role/r AWS_WEB_IDENTITY_TOKEN_FILE=" + strings.Repeat("CANARY", 30), "ls s3://b/t", "no AWS credentials"},
		{amazon, "ls s3a://id:CANARY@b/t", "has a password"},
		{amazon, "tables s3://AKIAAKIAAKIAAKIAAKIA:CANARY/CANARY@b/t", "has a password"},
		{amazon, "write FOLDER/t s3://b/f.csv?X-Amz-Security-Token=CANARY&X-Amz-Signature=CANARY", "has a password"},

		{azure + " AZURE_STORAGE_SAS_TOKEN=sv=1&sig=CANARY%2B", "ls az://c/t", "heard"},
		{azure + " AZURE_STORAGE_SAS_TOKEN=https://a.invalid/c?sig=CANARY", "ls az://c/t", "heard"},
		{azure + " AZURE_STORAGE_SAS_TOKEN=sig=CANARY\x01", "ls az://c/t", "control character"},
		{azure + " AZURE_STORAGE_TOKEN=" + strings.Repeat("CANARY", 100), "ls az://c/t", "heard"},
		{azure + " AZURE_STORAGE_KEY=CANARY!", "ls az://c/t", "Base64"},
		{azure + "/moved AZURE_STORAGE_SAS_TOKEN=sig=CANARY", "ls az://c/t", "307"},
		{azure + " AZURE_STORAGE_SERVICE_ENDPOINT=NOT_TLS AZURE_STORAGE_SAS_TOKEN=sig=CANARY AZURE_SDK_GO_LOGGING=all", "ls az://c/t", "TLS handshake"},
		{azure + " AZURE_STORAGE_ACCOUNT=a;AccountKey=CANARY", "ls abfss://c@b.dfs.core.windows.net/t", "AZURE_STORAGE_ACCOUNT"},
		{connection + "AccountName=a,AccountKey=CANARY;BlobEndpoint=SERVER", "ls abfss://c@b.dfs.core.windows.net/t", "NAME=VALUE"},
		{azure, "ls abfss://c:CANARY@a.dfs.core.windows.net/t", "has a password"},
		{azure, "write FOLDER/t https://a.blob.core.windows.net/c/f.csv?sv=1&sig=CANARY", "AZURE_STORAGE_SAS_TOKEN"},

		{`GOOGLE_APPLICATION_CREDENTIALS={"type":"service_account","key":"CANARY"}`, "ls gs://b/t", "no Google credentials"},
		{"GOOGLE_APPLICATION_CREDENTIALS=FOLDER/google", "ls gs://b/t", "307"},
		{"STORAGE_EMULATOR_HOST=me:CANARY@127.0.0.1:1", "ls gs://b/t", "STORAGE_EMULATOR_HOST"},
		{"STORAGE_EMULATOR_HOST=SERVER", "mount --daemon gs://b/t?access_token=CANARY FOLDER/mount", "has a password"},

		{"", "tables iceberg://me:CANARY@catalog/n/t", "has a password"},
		{"", "s3://id:CANARY@b/t", "s3://id:"},
	} {
		fill := strings.NewReplacer("CANARY", canary, "SERVER", server, "NOT_TLS", strings.Replace(server, "http", "https", 1), "FOLDER", folder).Replace
		cmd := harness.Command(strings.Fields(fill(c.command))...)
		cmd.Env = append(os.Environ(), strings.Fields(fill(everywhere+c.variables))...)
		result := harness.Exec(t, cmd)
		if said := result.Stdout + result.Stderr; result.Status == 0 || !strings.Contains(said, c.cause) || strings.Contains(strings.ToLower(said), "canary") {
			t.Errorf("%.200s %s: status %d: %s", c.variables, c.command, result.Status, said)
		}
	}
}
