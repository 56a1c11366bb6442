package opencode_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// infoServer answers as OpenCode 2's /api/info does. With no password it lets everyone in.
func infoServer(t *testing.T, version, password string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); r.URL.Path != "/api/info" {
			fmt.Fprint(w, "<html>")
		} else if password != "" && given != password {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			fmt.Fprintf(w, `{"version": %q}`, version)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnOpenServerIsNoticed(t *testing.T) {
	client, _ := opencode.NewClient(opencode.Server{URL: infoServer(t, "2.2.5", ""), Password: "unused"}, nil)
	if required, err := client.RequiresLogin(t.Context()); required || err != nil {
		t.Errorf("RequiresLogin: %t, %v", required, err)
	}
}

func TestName(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:4096": "4096", "LOCALHOST:4096": "4096", "0.0.0.0:4096": "4096", "[::]:4096": "4096",
		"127.0.0.2:4096": "127.0.0.2_4096", "[0:0::1]:4096": "%3A%3A1_4096",
	} {
		client, _ := opencode.NewClient(opencode.Server{URL: "http://" + address}, nil)
		if got, local := client.Name(); got != want || !local {
			t.Errorf("%s: got %q, %t; want %q", address, got, local, want)
		}
	}
}
