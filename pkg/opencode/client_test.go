package opencode

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func TestOverHTTPSUnderAPath(t *testing.T) {
	var patched string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.RequestURI() != "/oc/session/s?directory=%2Fa+b" {
			fmt.Fprint(w, "<html>")
		} else if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPatch {
			patched = string(body)
		} else {
			fmt.Fprint(w, `{"metadata": {"theirs": [1]}}`)
		}
	}))
	defer server.Close()
	connect := func(password string) *Client {
		client, err := NewClient(Server{URL: server.URL + "/oc/", Username: "me", Password: password}, nil)
		if err != nil {
			t.Fatal(err)
		}
		trusted := &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
		client.http.Transport.(*http.Transport).TLSClientConfig, client.fresh.Transport.(*http.Transport).TLSClientConfig = trusted, trusted
		return client
	}

	err := connect("secret").AnnounceCancel(t.Context(), "/a b", "s", api.Cancel{MessageID: "m", At: 5})
	if want := `{"metadata":{"opencodeTurboCancel":{"messageID":"m","at":5},"theirs":[1]}}`; err != nil || patched != want {
		t.Errorf("patched %s: %v", patched, err)
	}
	if _, err := connect("wrong").Version(t.Context()); !errors.Is(err, ErrUnauthorized) {
		t.Errorf("with a wrong password: %v", err)
	}
	if _, err := connect("secret").Version(t.Context()); !errors.Is(err, ErrUnknownAPI) {
		t.Errorf("with a page for an answer: %v", err)
	}
	if _, local := connect("secret").LocalPort(); local {
		t.Error("a port behind https was taken for the server's own")
	}
}
