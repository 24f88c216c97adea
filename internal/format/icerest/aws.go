package icerest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// awsEndpoint matches the catalogs of Glue and S3 Tables.
var awsEndpoint = lazy.Regexp(`^https://(glue|s3tables)\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?(?:/|$)`)

// signer signs requests with AWS Signature Version 4.
type signer struct {
	credentials     aws.CredentialsProvider
	service, region string
}

// newSigner returns nil for a catalog that needs no signature.
func newSigner(ctx context.Context, s Settings) (*signer, error) {
	if !s.isOn("rest.sigv4-enabled") {
		return nil, nil
	}
	loaded, err := loadAWS(ctx, s, "client.")
	if err != nil {
		return nil, err
	}
	var service, region string
	if match := awsEndpoint().FindStringSubmatch(s["uri"]); match != nil {
		service, region = match[1], match[2]
	}
	if region = cmp.Or(s["rest.signing-region"], region, loaded.Region); region == "" {
		return nil, fmt.Errorf("%w: rest.sigv4-enabled needs rest.signing-region", lake.ErrInvalid)
	}
	return &signer{loaded.Credentials, cmp.Or(s["rest.signing-name"], service, "execute-api"), region}, nil
}

// loadAWS reads the keys under a prefix, then those under "client.", and then
// goes on to the usual variables and files.
func loadAWS(ctx context.Context, s Settings, prefix string) (aws.Config, error) {
	setting := func(key string) string { return s.first(prefix+key, "client."+key) }
	options := []func(*config.LoadOptions) error{config.WithRegion(setting("region")), config.WithSharedConfigProfile(setting("profile-name"))}
	if keys := awsKeys(s, prefix); keys.AccessKeyID != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if role := setting("role-arn"); err == nil && role != "" {
		client := sts.NewFromConfig(loaded, func(o *sts.Options) { o.Region = cmp.Or(o.Region, "us-east-1") })
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = setting("role-session-name")
		}))
	}
	return loaded, err
}

func awsKeys(s Settings, prefix string) storage.Credentials {
	if s[prefix+"access-key-id"] == "" {
		prefix = "client."
	}
	return storage.Credentials{
		AccessKeyID: s[prefix+"access-key-id"], SecretAccessKey: s[prefix+"secret-access-key"], SessionToken: s[prefix+"session-token"],
		Expires: s.moment(prefix+"session-token-expires-at-ms", "expiration-time"),
	}
}

func (s *signer) sign(message *http.Request, body []byte, now time.Time) error {
	keys, err := s.credentials.Retrieve(message.Context())
	if err != nil {
		return fmt.Errorf("no AWS credentials to sign with: %w", err)
	}
	if bearer := message.Header.Get("Authorization"); bearer != "" {
		message.Header.Set("Original-Authorization", bearer)
		message.Header.Del("Authorization")
	}
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	message.Header.Set("X-Amz-Content-Sha256", hash)
	return v4.NewSigner().SignHTTP(message.Context(), keys, message, hash, s.service, s.region, now)
}
