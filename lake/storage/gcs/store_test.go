package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakefs/lakefs/internal/testkit/testenv"
	"github.com/lakefs/lakefs/lake/storage"
	"github.com/lakefs/lakefs/lake/storage/internal/object"
	"github.com/lakefs/lakefs/lake/storage/internal/objecttest"
)

func listNothing(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprint(w, `{"kind":"storage#objects"}`)
}

func TestWhoSignsAndWhere(t *testing.T) {
	const google = "https://storage.googleapis.com"
	vended := &storage.Access{Endpoint: "https://private.invalid/storage/v1/", Credentials: func(context.Context) (storage.Credentials, error) {
		return storage.Credentials{Token: "vended"}, nil
	}}
	for _, c := range []struct {
		variable, value         string
		access                  *storage.Access
		endpoint, authorization string
	}{
		{"GOOGLE_OAUTH_ACCESS_TOKEN", "token", nil, google, "Bearer token"},
		{"GOOGLE_SKIP_SIGNATURE", "true", nil, google, ""},
		{"STORAGE_EMULATOR_HOST", "127.0.0.1:4443", nil, "http://127.0.0.1:4443", ""},
		{"GOOGLE_OAUTH_ACCESS_TOKEN", "token", vended, "https://private.invalid", "Bearer vended"},
	} {
		testenv.ForgetClouds(t.Setenv)
		t.Setenv(c.variable, c.value)
		transport := &objecttest.Transport{Answer: listNothing}
		store, err := open(t.Context(), "gs://b/t", storage.Options{Access: c.access}, transport)
		if err != nil {
			t.Fatal(err)
		}
		if asked := transport.Last(); objecttest.Target(asked) != c.endpoint+"/storage/v1/b/b/o" || asked.Header.Get("Authorization") != c.authorization {
			t.Errorf("%+v: asked %s with %v", c, asked.URL, asked.Header)
		}
		for _, inside := range []string{"gs://b/t/f", "gcs://b/t/f", google + "/b/t/f"} {
			if name, err := store.Resolve(inside); name != "f" {
				t.Errorf("%s: %q, %v", inside, name, err)
			}
		}
		if _, err := store.Resolve("https://other.invalid/b/t/f"); !errors.Is(err, storage.ErrOutside) {
			t.Errorf("another host: %v", err)
		}
	}
}

func TestDefaultCredentialsSignInAgainWhenRefused(t *testing.T) {
	testenv.ForgetClouds(t.Setenv)
	tokens := 0
	transport := &objecttest.Transport{Answer: func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			tokens++
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, tokens)
		case r.Header.Get("Authorization") != "Bearer t2":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			listNothing(w, r)
		}
	}}
	file := filepath.Join(t.TempDir(), "credentials.json")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	if _, err := open(t.Context(), "gs://b/t", storage.Options{}, transport); err == nil || !strings.Contains(err.Error(), "no Google credentials") {
		t.Errorf("without the file: %v", err)
	}
	if err := os.WriteFile(file, []byte(`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":"r"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := open(t.Context(), "gs://b/t", storage.Options{}, transport); err != nil {
		t.Error(err)
	}
}

func TestReservedCharactersAreEscapedInAPath(t *testing.T) {
	testenv.ForgetClouds(t.Setenv)
	transport := &objecttest.Transport{Answer: listNothing}
	store, err := open(t.Context(), "gs://b/t", storage.Options{Access: &storage.Access{Anonymous: true}}, transport)
	if err == nil {
		err = store.Delete(t.Context(), "k=a b+c:d@e&f")
	}
	if sent := transport.Last().URL.EscapedPath(); err != nil || path.Base(sent) != "t%2Fk%3Da%20b%2Bc%3Ad%40e%26f" {
		t.Errorf("sent %s: %v", sent, err)
	}
}

func TestManyPartsAreComposedInOrder(t *testing.T) {
	for _, parts := range []int{2, 32, 33, 63, 64, 100} {
		objects, want, requests := map[string]string{}, "", 0
		transport := &objecttest.Transport{Answer: func(w http.ResponseWriter, r *http.Request) {
			var body struct{ SourceObjects []struct{ Name string } }
			if err := json.NewDecoder(r.Body).Decode(&body); err != nil || len(body.SourceObjects) > maxSources {
				t.Errorf("%d sources, %v", len(body.SourceObjects), err)
			}
			var joined string
			for _, source := range body.SourceObjects {
				joined += objects[source.Name]
			}
			objects[path.Base(path.Dir(r.URL.Path))] = joined
			if requests++; requests%2 == 1 {
				w.WriteHeader(http.StatusBadGateway) // although the work is done
			}
		}}
		begun, _ := (&service{client: object.Client(transport)}).Begin(t.Context(), object.Object{Bucket: "b", Key: "f"}, "claim", "scratch")
		for number := 1; number <= parts; number++ {
			content := fmt.Sprint(number, ",")
			objects[begun.(*upload).key(number, number)], want = content, want+content
		}
		for attempts := 0; begun.Finish(t.Context(), parts) != nil && attempts < parts; {
			attempts++
		}
		if objects["f"] != want || len(begun.Scratch()) != len(objects)-1 || transport.Last().URL.Query().Get("ifGenerationMatch") != "0" {
			t.Errorf("%d parts made %q, and %d scratch objects of %d", parts, objects["f"], len(begun.Scratch()), len(objects)-1)
		}
	}
}
