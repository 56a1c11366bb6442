//go:build unix

package mode

import (
	"slices"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
)

func TestHerdrIsShownTheAgent(t *testing.T) {
	for _, tt := range []struct{ env, want []string }{
		{[]string{"HERDR_ENV=1"}, []string{"run", "HERDR_ENV=1", "HERDR_AGENT=opencode"}},
		{[]string{"HERDR_ENV=1", "HERDR_AGENT=other"}, nil},
		{nil, nil},
	} {
		var got []string
		showHerdrTheAgent(process.System{Env: tt.env, Replace: func(_ string, args, env []string) (int, error) {
			got = slices.Concat(args, env)
			return 0, nil
		}}, []string{"run"})
		if !slices.Equal(got, tt.want) {
			t.Errorf("with %q: started again with %q, want %q", tt.env, got, tt.want)
		}
	}
}
