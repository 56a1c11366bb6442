package v2

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheServiceIsFollowed(t *testing.T) {
	service := Service{StateFolder: t.TempDir(), Channel: "latest"}
	client, file := service.Client(nil), filepath.Join(service.StateFolder, "service.json")
	if _, err := client.Version(t.Context()); !errors.Is(err, ErrNoService) {
		t.Errorf("with no file: %v", err)
	}
	for _, version := range []string{"2.1.2", "2.2.5"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password == "for "+version {
				fmt.Fprintf(w, `{"version": %q}`, version)
			}
		}))
		defer server.Close()
		os.WriteFile(file, fmt.Appendf(nil, `{"url": %q, "password": %q}`, server.URL, "for "+version), 0o600)
		name, local := client.Name()
		if got, err := client.Version(t.Context()); got != version || name != ServiceName || !local {
			t.Errorf("got %q from %q, want %s: %v", got, name, version, err)
		}
	}
	os.WriteFile(file, []byte(`{"password": secret`), 0o600)
	if _, err := client.Version(t.Context()); err == nil || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "secret") {
		t.Errorf("with a torn file: %v", err)
	}
}

func TestEachChannelHasItsOwnFiles(t *testing.T) {
	folder := t.TempDir()
	for age, name := range []string{"service.json.12.tmp", "service-prod.json", "service.json", "service-fix-a.b.json"} {
		file, written := filepath.Join(folder, name), time.Now().Add(-time.Duration(age)*time.Hour)
		os.WriteFile(file, fmt.Appendf(nil, `{"url": %q, "disabled": %t}`, name, name == "service-prod.json"), 0o600)
		os.Chtimes(file, written, written)
	}
	for channel, want := range map[string]string{
		"latest": "service.json", "beta": "service.json", "prod": "service-prod.json", "fix/a.b": "service-fix-a.b.json", "": "service-prod.json", "local": "",
	} {
		service := Service{StateFolder: folder, ConfigFolder: folder, Channel: channel}
		if server, _ := service.Server(); server.URL != want || service.Disabled() != (want == "service-prod.json") {
			t.Errorf("the channel %q read %q, and is disabled: %t", channel, server.URL, service.Disabled())
		}
	}
}
