package cmdline

import (
	"os"
	"strings"
	"testing"
)

func TestMode(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"project", "models", "run"} {
		if err := os.Mkdir(folder, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for mode, lines := range map[Mode][]string{
		TUI: {"", "project", "./models", "-c project", "--prompt run", "-cs models", "--logLevel DEBUG", "--mini=false", "--cors a b", "--new", "-- run --help"},
		HandThrough: {"models", "future", "--print-logs models", "--new value", "-h", "-cv", "project --mini", "attach", "attach url --mini",
			"serve --help", "--get-yargs-completions opencode ru"},
		Run:    {"run", "--pure run hi", "run -- --help", "run -m a/b models", "run -i hi"},
		Attach: {"attach -p secret url"},
		Serve:  {"serve --port 1"},
		Web:    {"web"},
	} {
		for _, line := range lines {
			if got := V1.Parse(strings.Fields(line), true).Mode; got != mode {
				t.Errorf("%q is %q, want %q", line, got, mode)
			}
			if piped := V1.Parse(strings.Fields(line), false).Mode; (piped == HandThrough) != (mode == HandThrough || mode == TUI || mode == Attach) {
				t.Errorf("without a terminal, %q is %q", line, piped)
			}
		}
	}
}

func TestModeOnOpenCode2(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"project", "service", "web"} {
		if err := os.Mkdir(folder, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for mode, lines := range map[Mode][]string{
		TUI:         {"", "web", "--standalone project", "--server run", "--server=http://a:1 -c", "--log-level debug --prompt serve"},
		Mini:        {"mini", "--standalone mini -m a/b", "mini --replay-limit 5"},
		Run:         {"run hi", "--server http://a:1 run hi"},
		Serve:       {"serve", "serve --service"},
		HandThrough: {"service", "service stop", "attach url", "api /api/info", "update", "--wizard", "--completions zsh", "mini -h"},
	} {
		for _, line := range lines {
			if got := V2.Parse(strings.Fields(line), true).Mode; got != mode {
				t.Errorf("%q is %q, want %q", line, got, mode)
			}
		}
	}
	if mode := V2.Parse([]string{"mini"}, false).Mode; mode != HandThrough {
		t.Errorf("without a terminal, mini is %q", mode)
	}
}

func TestOnlyOpenCode1TakesAListOfFiles(t *testing.T) {
	for generation, want := range map[Generation]string{V1: "a b", V2: "a"} {
		if got := strings.Join(generation.Parse([]string{"run", "-f", "a", "b"}, false).Values("file"), " "); got != want {
			t.Errorf("OpenCode %d attaches %q, want %q", generation, got, want)
		}
	}
}

func TestRewrite(t *testing.T) {
	for line, want := range map[string]string{
		". --prompt hi --fork -m a/b -s old": ". -m a/b NEW",
		"--prompt=hi --auto --session=old":   "--auto NEW",
		"-cm a/b --continue true":            "-m a/b NEW",
		"--cors a b --prompt hi .":           ". --cors a b NEW",
		"-cm=a/b -- --fork":                  "-m=a/b NEW -- --fork",
	} {
		got := V1.Parse(strings.Fields(line), true).Rewrite([]string{"prompt", "fork", "session", "continue"}, "NEW")
		if strings.Join(got, " ") != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestUnknownWordsSurviveRewriting(t *testing.T) {
	args := []string{"run", "-x marks the spot", "", "-5", "- a list", "--odd=a=b"}
	if got := V1.Parse(args, false).Rewrite(nil); strings.Join(got, "|") != strings.Join(args, "|") {
		t.Errorf("got %q", got)
	}
}
