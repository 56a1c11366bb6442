package opencode_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestCallsOnBothGenerations(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the real OpenCode")
	}
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.String(), func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			bed, err := generation.NewBed("no wrapper", io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			defer bed.Close()
			server, err := bed.Serve(bed.OpenCode)
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			client, _ := opencode.NewClient(opencode.Server{URL: server.URL, Password: oc.Password}, nil)
			main := api.Model{ProviderID: "test", ModelID: "main"}

			if got, err := client.Generation(ctx); got != int(generation) {
				t.Errorf("Generation: %d, %v", got, err)
			}
			if got, err := client.Version(ctx); got != generation.Version() {
				t.Errorf("Version: %q, %v", got, err)
			}
			if required, err := client.RequiresLogin(ctx); !required {
				t.Errorf("RequiresLogin: false, %v", err)
			}
			other := filepath.Join(bed.Dir, "other folder")
			os.Mkdir(other, 0o755)
			if home, resolved, err := client.Paths(ctx, other); home != bed.Dir || resolved != other {
				t.Errorf("Paths: %q, %q, %v", home, resolved, err)
			}
			catalog, err := client.Catalog(ctx, bed.Project)
			if len(catalog.Models) != 4 || !slices.Contains(catalog.Models, main) || !slices.Contains(catalog.PinnedAgents, "pinned") {
				t.Errorf("Catalog: %v, %v", catalog, err)
			}
			if got, err := client.DefaultModel(ctx, bed.Project); got != main {
				t.Errorf("DefaultModel: %v, %v", got, err)
			}
			if got, err := client.Plugins(ctx, bed.Project); len(got) != 0 || err != nil {
				t.Errorf("Plugins: %v, %v", got, err)
			}

			bed.Model.Play("endless", oc.Reply{Hold: oc.Forever})
			session, _ := server.NewSession("endless")
			server.Prompt(session, "endless")
			oc.Poll(func() bool { return len(bed.Model.Requests("endless")) > 0 })
			if err := client.Abort(ctx, bed.Project, session); err != nil || !oc.Poll(func() bool { busy, _ := server.Busy(session); return !busy }) {
				t.Errorf("Abort left the turn running: %v", err)
			}
		})
	}
}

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
