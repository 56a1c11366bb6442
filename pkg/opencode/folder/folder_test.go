package folder_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"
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
			if home, resolved, err := folder.Paths(ctx, client, other); home != bed.Dir || resolved != other {
				t.Errorf("Paths: %q, %q, %v", home, resolved, err)
			}
			catalog, err := folder.Catalog(ctx, client, bed.Project)
			if len(catalog.Models) != 4 || !slices.Contains(catalog.Models, main) || !slices.Contains(catalog.PinnedAgents, "pinned") {
				t.Errorf("Catalog: %v, %v", catalog, err)
			}
			if got, err := folder.DefaultModel(ctx, client, bed.Project); got != main {
				t.Errorf("DefaultModel: %v, %v", got, err)
			}
			if got, err := folder.Plugins(ctx, client, bed.Project); len(got) != 0 || err != nil {
				t.Errorf("Plugins: %v, %v", got, err)
			}
		})
	}
}
