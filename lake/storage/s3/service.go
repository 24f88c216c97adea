package s3

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

// service is S3 as an object.Service.
type service struct {
	client *s3.Client
	// regions holds the region of each bucket that is not in the client's.
	regions sync.Map

	payer      types.RequestPayer
	encryption types.ServerSideEncryption
	kmsKey     *string
	bucketKey  *bool
}

type operation[In, Out any] func(context.Context, *In, ...func(*s3.Options)) (*Out, error)

// send makes one request, in its bucket's region and with the credentials of ctx.
func send[In, Out any](ctx context.Context, s *service, bucket string, op operation[In, Out], input *In, more ...func(*s3.Options)) (*Out, error) {
	var region string
	output, err := op(ctx, input, append(more, func(o *s3.Options) {
		if known, ok := s.regions.Load(bucket); ok {
			o.Region = known.(string)
		}
		region, o.Credentials = o.Region, nil
		if keys := object.CredentialsOf(ctx); keys.AccessKeyID != "" {
			o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
				return aws.Credentials{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, nil
			})
		}
	})...)
	refusal, header := refusalOf(err)
	if refusal == nil {
		return output, err
	}
	// A bucket in another region says so in its refusal.
	if actual := regionIn(header, refusal.Message); actual != "" && actual != region {
		s.regions.Store(bucket, actual)
		refusal.Kind = object.Passing
	}
	return nil, refusal
}

var expectedRegion = lazy.Regexp(`region .*is wrong; expecting '([\w-]+)'`)

func regionIn(header http.Header, message string) string {
	if match := expectedRegion().FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return header.Get("X-Amz-Bucket-Region")
}

// refusalOf returns nil for an error that is not the service's answer.
func refusalOf(err error) (*object.Refusal, http.Header) {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.HTTPStatusCode() < http.StatusMultipleChoices {
		return nil, nil
	}
	var code, message string
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		code, message = answer.ErrorCode(), answer.ErrorMessage()
	}
	if message == http.StatusText(failed.HTTPStatusCode()) {
		message = ""
	}
	refusal := object.Refuse(failed.Response.Response, code, message)
	refusal.Kind = kindOf(refusal)
	return refusal, failed.Response.Header
}

func kindOf(refusal *object.Refusal) object.Kind {
	switch refusal.Code {
	case "NoSuchBucket":
		return object.NoBucket
	case "ExpiredToken", "TokenRefreshRequired":
		return object.Expired
	case "InvalidToken":
		return object.Denied
	case "SlowDown", "ServiceUnavailable", "RequestLimitExceeded", "ThrottlingException", "KMS.ThrottlingException":
		return object.Throttled
	// The SDK corrects its clock by the refusal, so a skewed time passes too.
	case "RequestTimeout", "InternalError", "IncompleteBody", "BadDigest", "ConditionalRequestConflict", "OperationAborted", "RequestTimeTooSkewed":
		return object.Passing
	}
	return refusal.Kind
}

// slashAfterBucket makes the path of a request about a bucket /BUCKET/. Every
// service takes that, and not every one takes /BUCKET.
func slashAfterBucket(o *s3.Options) {
	addSlash := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		location := in.Request.(*smithyhttp.Request).URL
		location.Path, location.RawPath = strings.TrimSuffix(location.Path, "/")+"/", ""
		return next.HandleFinalize(ctx, in)
	}
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("SlashAfterBucket", addSlash), "Signing", middleware.Before)
	})
}
