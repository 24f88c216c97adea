package icerest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake/storage"
)

// azureSetting reads a key that may end in an account's host or name.
func azureSetting(s Settings, key, host string) string {
	account, _, _ := strings.Cut(host, ".")
	return s.first(key+"."+host, key+"."+account, key+"."+account+".dfs.core.windows.net", key+"."+account+".blob.core.windows.net", key)
}

func connectionString(s Settings, host string) Settings {
	parts := Settings{}
	for part := range strings.SplitSeq(azureSetting(s, "adls.connection-string", host), ";") {
		key, value, _ := strings.Cut(part, "=")
		parts[strings.ToLower(strings.TrimSpace(key))] = value
	}
	return parts
}

func reachAzure(_ context.Context, s Settings, host string) (storage.Access, error) {
	connection := connectionString(s, host)
	named, _, _ := strings.Cut(host, ".")
	access := storage.Access{
		Account:  cmp.Or(named, s.first("adls.account-name", "adls.auth.shared-key.account.name"), connection["accountname"]),
		Endpoint: connection["blobendpoint"], Anonymous: s.isOn("adls.anon"),
	}
	scheme := cmp.Or(s["adls.blob-storage-scheme"], "https") + "://"
	switch authority, text := s["adls.blob-storage-authority"], azureSetting(s, "adls.connection-string", host); {
	case strings.HasPrefix(text, "http"): // Java's meaning of the key
		access.Endpoint = text
	case strings.HasPrefix(authority, "."):
		access.Endpoint = scheme + access.Account + authority
	case authority != "":
		access.Endpoint = scheme + authority + "/" + access.Account
	case s["adls.account-host"] != "":
		access.Endpoint = scheme + s["adls.account-host"]
	}
	if s["adls.client-secret"] != "" {
		authority := strings.TrimRight(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
		trade := clientcredentials.Config{
			ClientID: s["adls.client-id"], ClientSecret: s["adls.client-secret"], Scopes: []string{"https://storage.azure.com/.default"},
			TokenURL: authority + "/" + escape(s["adls.tenant-id"]) + "/oauth2/v2.0/token",
		}
		access.Credentials = func(ctx context.Context) (storage.Credentials, error) {
			// A redirect would take the secret to another host.
			client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
			token, err := trade.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
			if err != nil {
				return storage.Credentials{}, errors.New(secret.Hide(err.Error(), trade.ClientSecret))
			}
			return storage.Credentials{Token: token.AccessToken, Expires: token.Expiry}, nil
		}
	}
	return access, nil
}

func azureCredentials(s Settings, host string) storage.Credentials {
	connection := connectionString(s, host)
	if sas := cmp.Or(azureSetting(s, "adls.sas-token", host), connection["sharedaccesssignature"]); sas != "" {
		expiry := Settings{"at": azureSetting(s, "adls.sas-token-expires-at-ms", host)}
		return storage.Credentials{SAS: strings.TrimPrefix(sas, "?"), Expires: expiry.moment("at")}
	}
	if key := cmp.Or(s.first("adls.account-key", "adls.auth.shared-key.account.key"), connection["accountkey"]); key != "" {
		return storage.Credentials{AccountKey: key}
	}
	return storage.Credentials{Token: s["adls.token"]}
}
