package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

const (
	connectionVariable = "AZURE_STORAGE_CONNECTION_STRING"
	scope              = "https://storage.azure.com/.default"
	// emulator is what UseDevelopmentStorage=true stands for. Its key is public.
	emulator = "AccountName=devstoreaccount1;BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;" +
		"AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// account is what the variables say of a storage account.
type account struct {
	name, endpoint string
	// redirected is set if the endpoint is not Azure's usual one for the name.
	redirected  bool
	credentials storage.Credentials
}

func readVariables() (account, error) {
	if text := object.Variable(connectionVariable); text != "" {
		return parseConnectionString(text)
	}
	a := account{
		name:     object.Variable("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"),
		endpoint: object.Variable("AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT"),
		credentials: storage.Credentials{
			AccountKey: object.Variable("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY"),
			SAS:        object.Variable("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
			Token:      object.Variable("AZURE_STORAGE_TOKEN"),
		},
	}
	if a.name != "" && !isHostName(strings.ToLower(a.name)) {
		return a, errors.New("AZURE_STORAGE_ACCOUNT holds something other than an account's name")
	}
	a.redirected = a.endpoint != ""
	return a, nil
}

// parseConnectionString stands in for the SDK's, which keeps the account's name to itself.
func parseConnectionString(text string) (account, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		name = strings.ToLower(name)
		// Such a field has run into the next, which may be a secret.
		if strings.Contains(value, "=") && slices.Contains([]string{"accountname", "blobendpoint", "endpointsuffix", "defaultendpointsprotocol"}, name) {
			return account{}, errors.New(connectionVariable + " is not of the form NAME=VALUE;NAME=VALUE")
		}
		fields[name] = value
	}
	if strings.EqualFold(fields["usedevelopmentstorage"], "true") {
		return parseConnectionString(emulator)
	}
	a := account{
		name: fields["accountname"], endpoint: fields["blobendpoint"],
		credentials: storage.Credentials{AccountKey: fields["accountkey"], SAS: fields["sharedaccesssignature"]},
	}
	switch {
	case a.endpoint != "":
		a.redirected = accountAt(a.endpoint) == ""
	case isHostName(a.name):
		a.endpoint = cmp.Or(fields["defaultendpointsprotocol"], "https") + "://" + a.name + ".blob." + cmp.Or(fields["endpointsuffix"], publicDomain)
	default:
		return a, errors.New(connectionVariable + " has neither an AccountName nor a BlobEndpoint")
	}
	return a, nil
}

// accountAt returns the account of one of Azure's own endpoints, or "".
func accountAt(endpoint string) string {
	_, host, _ := storage.SplitLocation(endpoint)
	if a := (address{host: strings.TrimSuffix(host, ":443")}); a.blobHost() != "" {
		return a.account()
	}
	return ""
}

// configure sets the service up, and returns where its credentials come from.
func (s *service) configure(access storage.Access, transport http.RoundTripper) (object.Source, error) {
	usual, err := readVariables()
	if err != nil {
		return nil, err
	}
	usual.name = cmp.Or(usual.name, accountAt(usual.endpoint))
	s.account = cmp.Or(s.table.account(), access.Account, accountAt(access.Endpoint), usual.name)
	if usual.name != "" && usual.name != s.account {
		if usual.redirected && access.Endpoint == "" {
			return nil, fmt.Errorf("%w: the table is in the account %q, and the AZURE_STORAGE variables give an endpoint for %q", lake.ErrInvalid, s.account, usual.name)
		}
		usual = account{} // one account's keys are not for another's eyes
	}
	if err := s.setEndpoint(cmp.Or(access.Endpoint, usual.endpoint)); err != nil {
		return nil, err
	}
	s.client = object.Client(cmp.Or[http.RoundTripper](transport, object.SharedTransport()))
	switch {
	case access.Anonymous:
		return nil, nil
	case access.Credentials != nil:
		return access.Credentials, nil
	case object.IsTrue("AZURE_SKIP_SIGNATURE"):
		return nil, nil
	case usual.credentials != storage.Credentials{}:
		return object.Fixed(usual.credentials), nil
	}
	return identity(transport), nil
}

func (s *service) setEndpoint(given string) error {
	switch {
	case given != "":
		endpoint, ok := object.ParseEndpoint(given)
		if !ok {
			return errors.New("the endpoint is not of the form https://host[:port][/account]; check the AZURE_STORAGE variables")
		}
		endpoint.Host = cmp.Or(address{host: endpoint.Host}.blobHost(), endpoint.Host)
		s.endpoint, s.account = endpoint.String(), cmp.Or(s.account, strings.Trim(endpoint.Path, "/"))
	case s.table.blobHost() != "":
		s.endpoint = "https://" + s.table.blobHost()
	case strings.Contains(s.table.host, "."):
		return fmt.Errorf("%w: %s is not a host of Azure's; if it is right, give its URL in AZURE_STORAGE_SERVICE_ENDPOINT", lake.ErrInvalid, s.table.host)
	case isHostName(s.account):
		s.endpoint = "https://" + s.account + ".blob." + publicDomain
	default:
		return fmt.Errorf("%w: no storage account is named; set AZURE_STORAGE_ACCOUNT or %s, or write the table as abfss://%s@ACCOUNT.dfs.%s/%s",
			lake.ErrInvalid, connectionVariable, s.table.Bucket, publicDomain, s.table.Key)
	}
	return nil
}

// identity signs in as Azure's libraries do: by a service principal's variables,
// a federated token, a managed identity or the Azure CLI.
func identity(transport http.RoundTripper) object.Source {
	var options azidentity.DefaultAzureCredentialOptions
	if transport != nil {
		options.Transport = &http.Client{Transport: transport}
	}
	return func(ctx context.Context) (storage.Credentials, error) {
		// A new credential has no old token to offer again.
		credential, err := azidentity.NewDefaultAzureCredential(&options)
		if err != nil {
			return storage.Credentials{}, err
		}
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		if err != nil {
			err = fmt.Errorf("no Azure credentials; run `az login`, or set %s, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, "+
				"or AZURE_SKIP_SIGNATURE=true for a public container: %w", connectionVariable, err)
		}
		return storage.Credentials{Token: token.Token, Expires: token.ExpiresOn}, err
	}
}
