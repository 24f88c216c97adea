// Package azure tests tables in Azurite on loopback.
package azure

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/lakefs/lakefs/integration/internal/cloudtest"
	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/integration/stores/internal/suite"
	"github.com/lakefs/lakefs/lake/storage"
)

func TestMain(m *testing.M) { harness.Main(m) }

func signature(t *testing.T, server *cloudtest.Azurite, expires time.Time) string {
	url, err := server.Client.GetSASURL(sas.ContainerPermissions{Read: true, Create: true, Write: true, Delete: true, List: true}, expires, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, query, _ := strings.Cut(url, "?")
	return query
}

func TestAzurite(t *testing.T) {
	server := cloudtest.StartAzurite(t)
	suite.Run(t, server, 4)
	table := server.NewTable()
	rows, key := suite.Race(t, table, 1, 2), cloudtest.Key(table)

	t.Run("every spelling names the table", func(t *testing.T) {
		for _, start := range []string{
			"abfss://tables@lakefstest.dfs.core.windows.net/", "wasbs://tables@lakefstest.blob.core.windows.net/",
			"abfs://tables/", "az://lakefstest.blob.core.windows.net/tables/", "https://lakefstest.blob.core.windows.net/tables/",
		} {
			suite.WantRows(t, start+key, rows)
		}
	})

	t.Run("a key or a signature in a variable", func(t *testing.T) {
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "")
		t.Setenv("AZURE_STORAGE_ACCOUNT", cloudtest.AzureAccount)
		t.Setenv("AZURE_STORAGE_SERVICE_ENDPOINT", server.Endpoint)
		t.Setenv("AZURE_STORAGE_KEY", cloudtest.AzureKey)
		suite.WantRows(t, table, rows)
		t.Setenv("AZURE_STORAGE_KEY", "d3Jvbmc=")
		harness.Fails(t, 1, "permission denied", "cat", table)
		t.Setenv("AZURE_STORAGE_KEY", "")
		t.Setenv("AZURE_STORAGE_SAS_TOKEN", "?"+signature(t, server, time.Now().Add(time.Hour)))
		signed := server.NewTable()
		rows := suite.Race(t, signed, 1, 3)
		harness.Run(t, "compact", signed)
		harness.Run(t, "vacuum", signed, "--retain", "0", "--force")
		suite.WantRows(t, signed, rows)
	})

	t.Run("a vended signature is renewed when it is refused", func(t *testing.T) {
		ends := time.Now().Add(-time.Hour)
		store := suite.Open(t, table, &storage.Access{Endpoint: server.Endpoint, Credentials: func(context.Context) (storage.Credentials, error) {
			defer func() { ends = time.Now().Add(time.Hour) }()
			return storage.Credentials{SAS: signature(t, server, ends)}, nil
		}})
		if _, err := store.Stat(t.Context(), "absent"); !errors.Is(err, fs.ErrNotExist) || time.Now().After(ends) {
			t.Errorf("got %v, with a signature that ends at %v", err, ends)
		}
	})

	// Azure drops such dots, though Azurite does not.
	t.Run("no folder ends in a dot", func(t *testing.T) {
		const row = `{"k":"Inc.","n":1}` + "\n"
		for _, format := range []string{"lakefs", "delta", "iceberg"} {
			table := server.NewTable()
			harness.Pipe(t, row, "write", table, "--table-format", format, "--partition-by", "k")
			harness.Pipe(t, row, "write", table, "--upsert", "n")
			harness.Pipe(t, row, "write", table)
			harness.Shell(t, "", `lakefs compact "$1" --tasks | lakefs compact "$1" --run-tasks - | lakefs compact "$1" --commit -`, table)
			harness.Run(t, "vacuum", table, "--retain", "0", "--force")
			harness.Run(t, "verify", table)
			suite.WantRows(t, table, row+row)
			keys := strings.Join(server.Keys(t, table), " ")
			if shown := harness.Run(t, "ls", table); strings.Count(keys, "k=Inc%2E/") != 1 || strings.Contains(keys, "./") || !strings.Contains(shown, "k=Inc./") {
				t.Errorf("%s is stored as %s, and shown as %s", format, keys, shown)
			}
		}
	})

	t.Run("a folder's blob is no file", func(t *testing.T) {
		marker := &blockblob.UploadBufferOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}}
		if _, err := server.Client.NewBlockBlobClient(key+"/day=mon").UploadBuffer(t.Context(), nil, marker); err != nil {
			t.Fatal(err)
		}
		store := suite.Open(t, table, nil)
		if _, err := store.Stat(t.Context(), "day=mon"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("stat: %v", err)
		}
		for _, depth := range []storage.Depth{storage.Children, storage.Descendants} {
			for info, err := range store.List(t.Context(), "", depth) {
				if err != nil || info.Name == "day=mon" && !info.IsFolder {
					t.Errorf("listed %+v, %v", info, err)
				}
			}
		}
	})
}
