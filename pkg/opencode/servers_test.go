package opencode_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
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

func TestTheServiceIsFollowed(t *testing.T) {
	state := t.TempDir()
	file := opencode.ServiceFile(func(name string) string { return map[string]string{"XDG_STATE_HOME": state}[name] })
	client := opencode.NewServiceClient(file, nil)
	if _, err := client.Version(t.Context()); !errors.Is(err, opencode.ErrNoService) {
		t.Errorf("with no file: %v", err)
	}
	os.Mkdir(filepath.Join(state, "opencode"), 0o700)
	for _, version := range []string{"2.1.2", "2.2.5"} {
		os.WriteFile(file, fmt.Appendf(nil, `{"url": %q, "password": %q}`, infoServer(t, version, "for "+version), "for "+version), 0o600)
		name, local := client.Name()
		if got, err := client.Version(t.Context()); got != version || name != "service" || !local {
			t.Errorf("got %q from %q, want %s: %v", got, name, version, err)
		}
	}
	os.WriteFile(file, []byte(`{"password": secret`), 0o600)
	if _, err := client.Version(t.Context()); err == nil || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "secret") {
		t.Errorf("with a torn file: %v", err)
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
