package azure

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
)

const publicDomain = "core.windows.net"

// domains are Microsoft's own. A URL never sends credentials to any other.
var domains = []string{publicDomain, "core.chinacloudapi.cn", "core.usgovcloudapi.net", "storage.azure.net", "fabric.microsoft.com"}

// address is a blob's URL, taken apart.
type address struct {
	object.Object
	// host is empty if the URL names no account.
	scheme, host string
}

// parse reads SCHEME://CONTAINER/KEY, SCHEME://CONTAINER@HOST/KEY and
// SCHEME://HOST/CONTAINER/KEY. A container's name has no dot, and a host's has.
func parse(location string) (a address, ok bool) {
	scheme, authority, key := storage.SplitLocation(location)
	a.scheme, a.Key = scheme, strings.TrimPrefix(key, "/")
	switch container, host, both := strings.Cut(authority, "@"); {
	case both:
		a.Bucket, a.host = container, host
	case strings.Contains(authority, ".") || scheme == "https":
		a.host = authority
		a.Bucket, a.Key, _ = strings.Cut(a.Key, "/")
	default:
		a.Bucket = authority
	}
	a.host = strings.ToLower(a.host)
	return a, slices.Contains(schemes, scheme) && (scheme != "https" || a.blobHost() != "")
}

// parseTable reads a URL that a user gave.
func parseTable(location string) (address, error) {
	if err := secret.CheckURL(location); err != nil {
		return address{}, err
	}
	bare, _, signed := strings.Cut(location, "?")
	a, ok := parse(location)
	switch {
	case !ok:
		return a, fmt.Errorf("%w: https:// locations other than an Azure storage account's; "+
			"a table is a folder or an s3://, az:// or gs:// URL", lake.ErrUnsupported)
	case signed && a.scheme == "https":
		return a, fmt.Errorf("%w: %s is followed by a query; put a shared access signature in AZURE_STORAGE_SAS_TOKEN", lake.ErrInvalid, bare)
	case a.Bucket == "":
		return a, fmt.Errorf("%w: %q is not of the form az://container/prefix or abfss://container@account.dfs.%s/prefix", lake.ErrInvalid, location, publicDomain)
	case strings.Contains(path.Clean("/"+a.Key)+"/", "./") || strings.Contains(a.Key, `\`):
		// Azure would change the names of the blobs, and not the prefix by which they are listed.
		return a, fmt.Errorf("%w: %q has a backslash, or a folder that ends in a dot, which Azure does not keep", lake.ErrInvalid, location)
	case a.scheme != "https":
		return a, nil
	}
	// Only this form is escaped, so the table goes by the one that engines record.
	key, err := url.PathUnescape(a.Key)
	if err != nil {
		return a, fmt.Errorf("%w: %q has a %% that begins no escape", lake.ErrInvalid, location)
	}
	a.scheme, a.host, a.Key = "abfss", strings.Replace(a.host, ".blob.", ".dfs.", 1), key
	return a, nil
}

func (a address) account() string {
	account, _, _ := strings.Cut(a.host, ".")
	return account
}

// blobHost returns the account's Blob endpoint, or "" if the host is not Azure's.
func (a address) blobHost() string {
	for _, domain := range domains {
		for _, api := range []string{".blob.", ".dfs."} {
			if name, ok := strings.CutSuffix(a.host, api+domain); ok && isHostName(name) {
				return name + ".blob." + domain
			}
		}
	}
	return ""
}

func isHostName(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}

// Locate takes a URL that names no account for one in the table's.
func (s *service) Locate(location string) (object.Object, bool) {
	a, ok := parse(location)
	return a.Object, ok && (a.host == "" || a.account() == s.account)
}

func (s *service) URL(o object.Object) string {
	authority := o.Bucket
	if s.table.host != "" {
		authority += "@" + s.table.host
	}
	return strings.TrimSuffix(s.table.scheme+"://"+authority+"/"+o.Key, "/")
}
