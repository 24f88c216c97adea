package icerest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// cloud knows the settings of one kind of object store.
type cloud struct {
	// reach fills in all but the credentials that the settings spell out.
	reach func(ctx context.Context, s Settings, host string) (storage.Access, error)
	// credentials returns the zero value if the settings spell out none.
	credentials func(s Settings, host string) storage.Credentials
}

var (
	amazon = cloud{reachS3, func(s Settings, _ string) storage.Credentials { return awsKeys(s, "s3.") }}
	azure  = cloud{reachAzure, azureCredentials}
	google = cloud{reachGoogle, googleCredentials}

	clouds = map[string]cloud{
		"s3": amazon, "s3a": amazon, "s3n": amazon, "gs": google, "gcs": google,
		"az": azure, "azure": azure, "abfs": azure, "abfss": azure, "wasb": azure, "wasbs": azure,
	}
)

// Access returns the way into the object store at one of the table's locations, or
// nil for a location that needs none. What the catalog vends beats the user's
// settings, and is fetched again whenever the store asks.
func (t *Table) Access(ctx context.Context, loaded *Loaded, location string) (*storage.Access, error) {
	scheme, host, _ := storage.SplitLocation(location)
	cloud, ok := clouds[scheme]
	if !ok {
		return nil, nil
	}
	_, host, _ = strings.Cut(host, "@") // an Azure account's
	vended := func(loaded *Loaded) (storage.Credentials, bool) {
		return firstCredentials(cloud.credentials(loaded.credentialsFor(location), host), cloud.credentials(Settings(loaded.Config), host))
	}
	settings := merge(t.client.settings, Settings(loaded.Config), loaded.credentialsFor(location))
	access, err := cloud.reach(ctx, settings, host)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	if first, ok := vended(loaded); ok {
		access.Anonymous, access.Credentials = false, t.renewing(first, vended)
	} else if own, ok := firstCredentials(cloud.credentials(settings, host)); ok && access.Credentials == nil {
		access.Credentials = func(context.Context) (storage.Credentials, error) { return own, nil }
	}
	return &access, nil
}

func firstCredentials(candidates ...storage.Credentials) (storage.Credentials, bool) {
	for _, c := range candidates {
		if cmp.Or(c.AccessKeyID, c.AccountKey, c.SAS, c.Token) != "" {
			return c, true
		}
	}
	return storage.Credentials{}, false
}

func (t *Table) renewing(first storage.Credentials, vended func(*Loaded) (storage.Credentials, bool)) func(context.Context) (storage.Credentials, error) {
	used := false
	return func(ctx context.Context) (storage.Credentials, error) {
		if !used {
			used = true
			return first, nil
		}
		loaded, err := t.reloadCredentials(ctx)
		if err != nil {
			// Whatever the catalog says, it is not about the file that is being read.
			return storage.Credentials{}, fmt.Errorf("renew the storage credentials: %s", err.Error())
		}
		if renewed, ok := vended(loaded); ok {
			return renewed, nil
		}
		return storage.Credentials{}, fmt.Errorf("%s no longer comes with storage credentials", t)
	}
}

// credentialsFor returns the vended settings with the longest prefix of a location.
func (l *Loaded) credentialsFor(location string) (best Settings) {
	plain := strings.NewReplacer("s3a://", "s3://", "s3n://", "s3://").Replace
	longest := -1
	for _, c := range l.Credentials {
		if len(c.Prefix) > longest && strings.HasPrefix(plain(strings.TrimRight(location, "/")+"/"), plain(c.Prefix)) {
			best, longest = Settings(c.Config), len(c.Prefix)
		}
	}
	return best
}

// moment reads a time in milliseconds. It is zero if no key has one.
func (s Settings) moment(keys ...string) time.Time {
	if millis, err := strconv.ParseInt(s.first(keys...), 10, 64); err == nil {
		return time.UnixMilli(millis)
	}
	return time.Time{}
}

// CheckWritable gives lake.ErrUnsupported if the settings ask for something of new
// files that lakefs would not do.
func (t *Table) CheckWritable(loaded *Loaded) error {
	s := merge(t.client.settings, Settings(loaded.Config))
	for _, key := range []string{"s3.sse.type", "s3.server-side-encryption", "gcs.encryption-key"} {
		if s[key] != "" && !strings.EqualFold(s[key], "none") {
			return fmt.Errorf("%w: changing %s, whose %s asks for an encryption other than the bucket's own", lake.ErrUnsupported, t, key)
		}
	}
	return nil
}

func reachS3(ctx context.Context, s Settings, _ string) (storage.Access, error) {
	if s["s3.proxy-uri"] != "" && cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")) == "" {
		return storage.Access{}, fmt.Errorf("%w: the setting s3.proxy-uri; name the proxy in the variable HTTPS_PROXY", lake.ErrUnsupported)
	}
	access := storage.Access{
		Endpoint: s["s3.endpoint"], Region: s.first("s3.region", "client.region"),
		Profile: s.first("s3.profile-name", "client.profile-name"), Anonymous: s.isOn("s3.anonymous"),
	}
	switch {
	case s.isOn("s3.force-virtual-addressing"):
		access.Addressing = storage.VirtualHosted
	case s.isOn("s3.path-style-access"):
		access.Addressing = storage.PathStyle
	}
	if s.first("s3.role-arn", "client.role-arn") != "" {
		loaded, err := loadAWS(ctx, s, "s3.")
		access.Credentials = func(ctx context.Context) (storage.Credentials, error) {
			keys, err := loaded.Credentials.Retrieve(ctx)
			return storage.Credentials{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, Expires: keys.Expires}, err
		}
		return access, err
	}
	if (s.isOn("s3.remote-signing-enabled") || s["s3.signer"] != "") && access.Profile == "" && awsKeys(s, "s3.").AccessKeyID == "" {
		return access, fmt.Errorf("%w: remote signing of S3 requests; have the catalog vend credentials, or set s3.access-key-id or s3.profile-name", lake.ErrUnsupported)
	}
	return access, nil
}

func reachGoogle(_ context.Context, s Settings, _ string) (storage.Access, error) {
	return storage.Access{Endpoint: s["gcs.service.host"], Anonymous: s.isOn("gcs.no-auth")}, nil
}

func googleCredentials(s Settings, _ string) storage.Credentials {
	return storage.Credentials{Token: s["gcs.oauth2.token"], Expires: s.moment("gcs.oauth2.token-expires-at")}
}
