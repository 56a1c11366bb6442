package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

func someModels(process.System) (offer, error) {
	found := offer{own: splitModel("acme/large")}
	found.models = append(found.models, found.own, splitModel("acme/small"), splitModel("acme/small-fast"))
	for i := range 30 {
		found.models = append(found.models, splitModel(fmt.Sprintf("router/vendor/model-%02d", i)))
	}
	return found, nil
}

func noOpenCode(process.System) (offer, error) {
	return offer{}, errors.New("OpenCode is not installed")
}

// goos is the system that the command takes itself to be on.
var goos = "linux"

// outcome is what one run left behind.
type outcome struct {
	code         int
	output, file string
	settings     config.Settings
}

// play runs the command on a settings file with this text, and types the answers, which "|" separates.
func play(t *testing.T, list func(process.System) (offer, error), old, answers string, args ...string) outcome {
	t.Helper()
	dir := t.TempDir()
	create := func(name, text string) *os.File {
		file, err := os.Create(filepath.Join(dir, name))
		if err == nil {
			t.Cleanup(func() { file.Close() })
			_, err = file.WriteAt([]byte(text), 0)
		}
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	settings, out := create("turbo.jsonc", old), create("out", "")
	settings.Close()
	t.Setenv("OPENCODE_TURBO_CONFIG", settings.Name())
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("OPENCODE_CONFIG_DIR", "")
	system := process.System{Stdin: create("in", strings.ReplaceAll(answers, "|", "\n")+"\n"), Stdout: out, Stderr: out, Now: time.Now}
	code := wizard{System: system, listModels: list, goos: goos}.run(args)
	return outcome{code, read(t, out.Name()), read(t, settings.Name()), config.Load().Settings}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (o outcome) want(t *testing.T, code int, chain string, sayings ...string) {
	t.Helper()
	if got := strings.Join(names(o.settings.Fallback.Models), " "); o.code != code || got != chain {
		t.Errorf("exit %d with the chain %q, want %d and %q, after:\n%s", o.code, got, code, chain, o.output)
	}
	for _, text := range sayings {
		if !strings.Contains(o.output, text) {
			t.Errorf("it did not say %q:\n%s", text, o.output)
		}
	}
}

const hasChain = `{"fallback": {"fallbackModel": "old/model"}} // mine`

func TestTheFlag(t *testing.T) {
	for _, tt := range []struct {
		old, list   string
		code        int
		chain, says string
	}{
		{hasChain, "acme/small, router/vendor/model-07", 0, "acme/small router/vendor/model-07", "Saved"},
		{`{"fallback": {"enabled": false}}`, "acme/small", 0, "acme/small", "Saved"},
		{`{"recover": {"enabled": false}}`, "acme/small", 0, "acme/small", "recover.enabled is false"},
		{hasChain, "acme/large", 0, "acme/large", "your default model"},
		{hasChain, "none", 0, "", "Saved"},
		{hasChain, "acme/small,acme/lagre", 1, "old/model", "did you mean acme/large?"},
		{hasChain, "", 2, "old/model", "provider/model"},
		{hasChain, "small", 2, "old/model", "provider/model"},
		{`{"fallback": `, "acme/small", 1, "", "turbo.jsonc:1:"},
	} {
		got := play(t, someModels, tt.old, "", "--fallback", tt.list)
		got.want(t, tt.code, tt.chain, tt.says)
		if tt.code != 0 && got.file != tt.old {
			t.Errorf("%q failed, but changed the file to %s", tt.list, got.file)
		}
	}
	play(t, noOpenCode, "", "", "--fallback", "a/b").want(t, 0, "a/b", "not checked: OpenCode is not installed")
}

func TestPickingModels(t *testing.T) {
	got := play(t, someModels, hasChain, "21|acme/small|2|acme/lagre|model-2|3|ROUTER 05||||")
	got.want(t, 0, "acme/small router/vendor/model-22 router/vendor/model-05",
		"1. acme/large (your default model)", "and 13 more, from router", "no number 21", "already in your list", "did you mean acme/large?")
	if !strings.HasSuffix(got.file, "// mine\n") {
		t.Errorf("the comment is gone: %s", got.file)
	}
	play(t, someModels, hasChain, "none|||").want(t, 0, "")
	play(t, noOpenCode, hasChain, "yes||").want(t, 0, "old/model", "skipped", "Saved")
}

func TestVariantsAndAgentsAreKept(t *testing.T) {
	const agents = `"agents": {"plan": ["acme/large#max"]}`
	const old = `{"fallback": {"fallbackModel": "acme/small#high", ` + agents + `}}`
	for want, got := range map[string]outcome{
		`["acme/small-fast", "acme/small#high"]`: play(t, someModels, old, "3|2||||"),
		`["acme/small#low"]`:                     play(t, someModels, old, "", "--fallback", "acme/small#low"),
		`"enabled": false`:                       play(t, someModels, old, "", "--fallback", "none"),
	} {
		if !strings.Contains(got.file, want) || !strings.Contains(got.file, agents) {
			t.Errorf("want %s and the agents in %s", want, got.file)
		}
	}
}

func TestNothingIsSavedUnasked(t *testing.T) {
	for answers, code := range map[string]int{"|||": 0, "2||yes": 1} {
		got := play(t, someModels, hasChain, answers)
		got.want(t, code, "old/model", "Nothing was changed")
		if got.file != hasChain {
			t.Errorf("%q changed the file to %s", answers, got.file)
		}
	}
}

func TestTheAnswersMatchTheExamples(t *testing.T) {
	answers := map[string]string{
		"overnight.jsonc":    "|maybe|Y|||50",
		"notify-phone.jsonc": "||phone|ntfy|https://ntfy.example/YOUR-TOPIC|no",
	}
	answers["notify-desktop.jsonc"] = "||d|no"
	for name, typed := range answers {
		got := play(t, someModels, "", typed).settings
		t.Setenv("OPENCODE_TURBO_CONFIG", "../../../../examples/settings/"+name)
		want := config.Load().Settings
		want.Fallback.On = config.Default().Fallback.On // the form does not ask for it
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-example +form):\n%s", name, diff)
		}
	}
}

func TestOvernightKeepsTheUsersOwnTime(t *testing.T) {
	const old = `{"recover": {"stallAfterMs": "3m", "keepAwake": true}}`
	if got := play(t, someModels, old, "|yes||").settings.Recover; got.StallAfter != 3*time.Minute || !got.StopLoops {
		t.Errorf("after yes: %+v", got)
	}
	if diff := cmp.Diff(config.Default(), play(t, someModels, old, "|no||").settings); diff != "" {
		t.Errorf("after no:\n%s", diff)
	}
}

func TestTheTestNotice(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs tee")
	}
	received := filepath.Join(t.TempDir(), "notice")
	play(t, someModels, `{"notify": {"command": `+jsonList([]string{"tee", received})+`}}`, "|||yes").want(t, 0, "", "The command ran")
	if got := read(t, received); !strings.Contains(got, "This is a test") || !strings.Contains(got, `"models":[]`) {
		t.Errorf("the command got %q", got)
	}
	play(t, someModels, `{"notify": {"command": ["false"]}}`, "|||yes").want(t, 0, "", "The command failed")
}

func TestLimits(t *testing.T) {
	got := play(t, someModels, `{"recover": {"maxCost": 5}}`, "||||50 euros|$12.50|20M|8|8 hours")
	got.want(t, 0, "", "(now $5.00)", "must be a number of dollars", "Add a unit")
	if r := got.settings.Recover; r.MaxCost != 12.5 || r.MaxTokens != 20e6 || r.MaxTime != 8*time.Hour {
		t.Errorf("got %+v from %s", r, got.file)
	}
	if r := play(t, someModels, got.file, "||||none||0").settings.Recover; r.MaxCost != 0 || r.MaxTokens != 20e6 || r.MaxTime != 0 {
		t.Errorf("after taking two away: %+v", r)
	}
}

func TestOnMacOSOnlyAPopUpThatWasSeenIsSaved(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	goos = "darwin"
	t.Cleanup(func() { goos = "linux" })
	// Like the real one with no permission, this osascript shows nothing and succeeds.
	programs := t.TempDir()
	for _, name := range []string{"jq", "osascript"} {
		if err := os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	for seen, want := range map[string]string{"yes": "display notification", "no|yes": "display alert", "no|no": "", "|": ""} {
		got := play(t, someModels, "", "||desktop|"+seen+"|no")
		got.want(t, 0, "", "The command ran")
		command := strings.Join(got.settings.Notify.Command, " ")
		if !strings.Contains(command, want) || (want == "") != (command == "" && got.settings.Notify.Terminal) {
			t.Errorf("after %q the settings are %+v", seen, got.settings.Notify)
		}
	}
}
