//go:build packaging && unix

package shell

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// realShell says how to start a shell as a user would, with one start-up file.
type realShell struct {
	name    string
	command []string
	file    string
	content string
	// bypass runs plain OpenCode once.
	bypass string
}

var realShells = []realShell{
	{"bash", []string{"bash", "--rcfile", "../.bashrc"}, ".bashrc",
		`PS1='ready> '; eval "$(opencode-turbo turbo init bash)"`, "command opencode"},
	{"zsh", []string{"zsh", "--no-globalrcs"}, ".zshrc",
		`PS1='ready> '; autoload compinit; compinit -u; eval "$(opencode-turbo turbo init zsh)"`, "command opencode"},
	{"fish", []string{"fish", "--private"}, ".config/fish/config.fish",
		"function fish_prompt; echo 'ready> '; end; set fish_autosuggestion_enabled 0\nopencode-turbo turbo init fish | source", "command opencode"},
	{"powershell", []string{"pwsh", "-NoLogo"}, ".config/powershell/Microsoft.PowerShell_profile.ps1",
		"function prompt { 'ready> ' }; Set-PSReadLineOption -PredictionSource None -EditMode Emacs\nopencode-turbo turbo init powershell | Out-String | Invoke-Expression",
		"& (Get-Command opencode -CommandType Application)[0]"},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestRealShells types into each shell, around each real OpenCode.
func TestRealShells(t *testing.T) {
	wrapper, err := oc.BuildWrapper(t.TempDir())
	check(t, err)
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		for _, shell := range realShells {
			t.Run(generation.String()+"/"+shell.name, func(t *testing.T) {
				if _, err := exec.LookPath(shell.command[0]); err != nil && shell.name == "powershell" {
					t.Skip("pwsh is not installed")
				}
				bed, err := generation.NewBed(wrapper, io.Discard)
				check(t, err)
				defer bed.Close()
				terminal := shell.start(t, bed)
				defer terminal.Close()
				step := func(keys, want string) {
					t.Helper()
					terminal.Type(keys)
					if !terminal.Shows(want) {
						t.Fatalf("after %q, %q never matched the screen:\n%s", keys, want, terminal.Screen())
					}
				}
				completes := func(typed, want string) {
					t.Helper()
					step(typed+"\t", `(?m)ready> `+regexp.QuoteMeta(want)+`/?$`)
					step("\x15", `(?m)^ready>$`) // Ctrl+U
				}

				step("", "ready>")
				step("opencode turbo version\r", `(?m)^opencode-turbo \S+\s+ready>`)
				step(shell.bypass+" --version\r", regexp.QuoteMeta(generation.Version())+`\s+ready>`)
				completes("opencode turbo do", "opencode turbo doctor")
				completes("opencode turbo explain --j", "opencode turbo explain --json")
				completes("opencode-turbo turbo init po", "opencode-turbo turbo init powershell")
				// Where a folder or a message may stand too, OpenCode 2's script for zsh
				// takes a second Tab, with or without us.
				secondTab := ""
				if generation == oc.V2 && shell.name == "zsh" {
					secondTab = "\t"
				}
				// OpenCode 1 has completion only for bash and zsh. This is the Tab that loads it.
				if generation == oc.V2 || shell.name == "bash" || shell.name == "zsh" {
					completes("opencode session li", "opencode session list")
					completes("opencode-turbo run --forma"+secondTab, "opencode-turbo run --format")
				}
				completes("opencode tur"+secondTab, "opencode turbo")
				completes("opencode turbo wa", "opencode turbo watch")
				if generation == oc.V1 && (shell.name == "bash" || shell.name == "fish") {
					completes("opencode a-fol", "opencode a-folder")
				}
			})
		}
	}
}

func (s realShell) start(t *testing.T, bed *oc.Bed) *oc.Terminal {
	file := filepath.Join(bed.Dir, s.file)
	check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	check(t, os.WriteFile(file, []byte(s.content+"\n"), 0o644))
	check(t, os.Mkdir(filepath.Join(bed.Project, "a-folder"), 0o755))
	// With this folder in place, fish does not start to read every manual page.
	check(t, os.MkdirAll(filepath.Join(bed.Dir, ".local/share/fish/generated_completions"), 0o755))

	command := bed.Command(s.command[0], s.command[1:]...)
	path := strings.Join([]string{filepath.Dir(bed.Wrapper), filepath.Dir(bed.OpenCode), os.Getenv("PATH")}, ":")
	command.Env = append(command.Env, "PATH="+path, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
	terminal, err := oc.StartTerminal(command, 120, 30)
	check(t, err)
	return terminal
}
