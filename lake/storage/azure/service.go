package azure

import (
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

// apiVersion has all that is used here. Emulators and some of Azure's clouds
// refuse the SDK's own, which is the newest.
const apiVersion = "2023-11-03"

// service is Blob Storage as an object.Service.
type service struct {
	table             address
	account, endpoint string
	client            *http.Client
	last              atomic.Pointer[session]
}

// session is the SDK's client, which is bound to a container and to credentials.
type session struct {
	*container.Client
	name        string
	credentials storage.Credentials
}

// in makes a request in a container, with the credentials of ctx.
func in[T any](ctx context.Context, s *service, name string, request func(*container.Client) (T, error)) (result T, err error) {
	current, credentials := s.last.Load(), object.CredentialsOf(ctx)
	if current == nil || current.name != name || current.credentials != credentials {
		current = &session{name: name, credentials: credentials}
		if current.Client, err = s.newClient(name, credentials); err != nil {
			return result, err
		}
		s.last.Store(current)
	}
	result, err = request(current.Client)
	return result, refusalOf(err)
}

func (s *service) newClient(name string, credentials storage.Credentials) (*container.Client, error) {
	location := s.endpoint + "/" + url.PathEscape(name)
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: withoutURLs{s.client}, Retry: policy.RetryOptions{MaxRetries: -1},
		PerCallPolicies: []policy.Policy{pinVersion{}}, PerRetryPolicies: []policy.Policy{dropChallenge{}},
		// Only a user's own setting makes an endpoint plain HTTP.
		InsecureAllowCredentialWithHTTP: true,
	}}
	switch {
	case credentials.AccountKey != "":
		key, err := container.NewSharedKeyCredential(s.account, credentials.AccountKey)
		if err != nil {
			return nil, errors.New("the storage account's key is not in Base64")
		}
		return container.NewClientWithSharedKeyCredential(location, key, options)
	case credentials.SAS != "":
		// The portal offers it bare, after a "?", and in a whole URL.
		location += "?" + strings.TrimSpace(credentials.SAS[strings.LastIndexByte(credentials.SAS, '?')+1:])
	case credentials.Token != "":
		return container.NewClient(location, bearer(credentials.Token), options)
	}
	return container.NewClientWithNoCredential(location, options)
}

// bearer is a token that the store renews itself.
type bearer string

func (b bearer) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(b), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

type pinVersion struct{}

func (pinVersion) Do(request *policy.Request) (*http.Response, error) {
	const name = "x-ms-version"
	delete(request.Raw().Header, name) // the SDK does not capitalise it
	request.Raw().Header.Set(name, apiVersion)
	return request.Next()
}

// withoutURLs keeps a signature out of the SDK's log, which has the errors of requests.
type withoutURLs struct{ client *http.Client }

func (w withoutURLs) Do(request *http.Request) (*http.Response, error) {
	reply, err := w.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return reply, err
}

// dropChallenge lets a 401 reach the store, which renews the token. The SDK would
// send the same one again, or fail on a challenge of a form that it does not know.
type dropChallenge struct{}

func (dropChallenge) Do(request *policy.Request) (*http.Response, error) {
	reply, err := request.Next()
	if err == nil {
		reply.Header.Del("WWW-Authenticate")
	}
	return reply, err
}

// refusalOf also drops the SDK's own words, which quote the whole exchange.
func refusalOf(err error) error {
	failed, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	var answer struct{ Message string }
	if body, err := runtime.Payload(failed.RawResponse); err == nil {
		_ = xml.Unmarshal(body, &answer) // the code says enough without it
	}
	refusal := object.Refuse(failed.RawResponse, failed.ErrorCode, answer.Message)
	switch failed.ErrorCode {
	case "ContainerNotFound", "FilesystemNotFound":
		refusal.Kind = object.NoBucket
	case "BlobAlreadyExists", "PathAlreadyExists":
		refusal.Kind = object.Taken
	case "Md5Mismatch":
		refusal.Kind = object.Passing
	}
	return refusal
}
