//go:build unix

package mode_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	ctrlP       = "\x10"
	leader      = "\x18"
	previousTab = "\x1b[1;3A"
	counting    = `Auto-recovering.*in (59m|1h)`
)

var hourLimit = oc.Failure(403, "quota exceeded, try again in 1 hour", 0)

// before22 reports whether the OpenCode under test is too old to have goals, or to know the limits of OpenCode Go.
func before22() bool { return strings.HasPrefix(oc.V2.Version(), "2.1.") }

// write puts a file into the project.
func (b bed) write(name, content string) {
	b.t.Helper()
	path := filepath.Join(b.Project, name)
	check(b.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(b.t, os.WriteFile(path, []byte(content), 0o644))
}

// withoutTitles leaves every session untitled, as during a limit. more are further settings of OpenCode's.
func (b bed) withoutTitles(more string) {
	b.t.Helper()
	check(b.t, b.WriteConfig("opencode.jsonc", `{"agents": {"title": {"disabled": true}}, `+more+`}`))
}

// asked waits until a script has had n requests, and returns the last of them.
func (b bed) asked(script string, n int) oc.Request {
	b.t.Helper()
	b.await(fmt.Sprint("request ", n, " of ", script), func() bool { return len(b.Model.Requests(script)) >= n })
	return b.Model.Requests(script)[n-1]
}

// held returns reply, which then waits for release.
func held(reply oc.Reply) (waiting oc.Reply, release func()) {
	released := make(chan struct{})
	reply.Before = func(ctx context.Context) {
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return reply, func() { close(released) }
}

// failsPlainly runs a plain `opencode run` that fails. Its script has then been told so, and it must not go on.
func (b bed) failsPlainly(script string, args ...string) {
	b.t.Helper()
	if len(args) == 0 {
		b.Model.Play(script, oc.GatewayFailure(), fine)
	}
	if output, err := b.Command(b.OpenCode, slices.Concat([]string{"run"}, args, []string{script})...).CombinedOutput(); err == nil {
		b.t.Fatalf("the plain run did not fail: %s", output)
	}
}

func (s screen) hides(text string) {
	s.bed.t.Helper()
	s.until("the end of "+text, func() bool { return !strings.Contains(s.Screen(), text) })
}

// insist enters a script's name, and presses Enter until the model is asked.
// OpenCode ignores that key while it loads another folder.
func (s screen) insist(script string) {
	s.bed.t.Helper()
	s.enter(script)
	pressed := time.Now()
	s.until("the prompt "+script, func() bool {
		if time.Since(pressed) > 2*time.Second {
			s.Type("\r")
			pressed = time.Now()
		}
		return len(s.bed.Model.Requests(script)) > 0
	})
}

// home opens the home screen with /new.
func (s screen) home() {
	s.bed.t.Helper()
	s.command("/new")
	s.shows("Ask anything")
	s.shows("Build · ")
	s.row("Ready")
}

// command runs a slash command, once the list of commands offers it.
func (s screen) command(name string) {
	s.bed.t.Helper()
	before := strings.Count(s.Screen(), name)
	s.Type(name)
	s.until("the list with "+name, func() bool { return strings.Count(s.Screen(), name) >= before+2 })
	s.Type("\r")
}

// usersPlugin notes that it was loaded, and holds back a prompt with "slowly" in it for six seconds.
const usersPlugin = `
import fs from "node:fs"
const plain = globalThis.fetch
globalThis.fetch = Object.assign(async (url, init) => {
  if (String(url).endsWith("/prompt") && init.body.includes("slowly")) {
    fs.writeFileSync("held", "")
    await Bun.sleep(6000)
  }
  return plain(url, init)
}, plain)
export default { id: "users", setup() { fs.writeFileSync("loaded", "") } }
`

func (b bed) has(name string) {
	b.t.Helper()
	b.await("the file "+name, func() bool {
		_, err := os.Stat(filepath.Join(b.Project, name))
		return err == nil
	})
}

// leftOvers lists the plugin's folders in the bed's folder for temporary files.
func (b bed) leftOvers() []string {
	found, _ := filepath.Glob(filepath.Join(b.Dir, "opencode-turbo-tui-*"))
	return found
}

func TestOtherClientsJobsAreLeftAlone(t *testing.T) {
	b := newBed(t, `{}`)
	b.withoutTitles("")
	b.Env = append(b.Env, "TMPDIR="+b.Dir)
	const usersSettings = "// mine\n{\"plugins\": [\"./mine\",], \"terminal\": {\"title\": false}}\n"
	check(t, b.WriteConfig("cli.json", usersSettings))
	check(t, b.WriteConfig("mine/tui.js", usersPlugin))

	// --prompt with titles off. The user's plugin loads, and the agent's shell sees nothing of ours.
	showEnv := oc.Reply{Calls: []oc.Call{oc.Bash("env")}}
	b.Model.Play("first", oc.GatewayFailure(), showEnv, fine, oc.GatewayFailure(), fine)
	s := b.open("--prompt", "first")
	s.row("Done.*1 recovery")
	b.has("loaded")
	b.wantCleanShell(b.asked("first", 3))
	folders := b.leftOvers()
	if info, err := os.Stat(strings.Join(folders, "")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the plugin's folders %v are not one private folder: %v", folders, err)
	}

	// The service, which this launch started, has nothing of ours to pass on either.
	service, err := b.Service()
	check(t, err)
	b.Model.Play("remote", showEnv, fine)
	remote, err := service.NewSession("remote")
	check(t, err)
	check(t, service.Prompt(remote, "remote"))
	b.wantCleanShell(b.asked("remote", 2))

	// An Enter that opens a dialog, then another client's job in the session on screen.
	s.command("/models")
	s.shows("reserve")
	s.Type(esc)
	s.hides("reserve")
	b.failsPlainly("first", "-s", b.asked("first", 1).SessionID)
	s.row("Failed.*F5 retry")

	s.home()
	b.failsPlainly("afternew")

	s.command("/sessions")
	s.shows("Sessions")
	s.Type("\r")
	s.row("Failed|Done")
	b.failsPlainly("afterpick")

	// Another client's prompt comes while ours is still on its way.
	s.home()
	b.Model.Play("slowly", oc.GatewayFailure(), fine)
	s.enter("slowly")
	b.has("held")
	b.failsPlainly("meanwhile")
	s.row("Done.*1 recovery")
	b.wantRequests("first", 4)
	for _, script := range []string{"afternew", "afterpick", "meanwhile"} {
		b.wantRequests(script, 1)
	}

	// The user learns in time that a job is not ours, and can take it on.
	session := b.asked("slowly", 1).SessionID
	failure, release := held(oc.GatewayFailure())
	b.Model.Play("slowly", failure, fine)
	check(t, service.Prompt(session, "from elsewhere"))
	s.row("not protected · F5 protect")
	s.Type(f5)
	s.hides("not protected")
	release()
	b.asked("slowly", 2)
	s.row("Done.*1 recovery")

	s.Type(quit)
	s.exits()
	if log := b.Log("auto-recover.log"); strings.Contains(log, "level=WARN") {
		t.Errorf("the log has a warning:\n%s", log)
	}
	if folders := b.leftOvers(); len(folders) > 0 {
		t.Errorf("left behind: %v", folders)
	}
	if now, _ := os.ReadFile(filepath.Join(b.Dir, ".config", "opencode", "cli.json")); string(now) != usersSettings {
		t.Errorf("cli.json became %s", now)
	}
}

func (b bed) wantCleanShell(request oc.Request) {
	b.t.Helper()
	if env := strings.Join(request.Tool, "\n"); !strings.Contains(env, "HOME=") || strings.Contains(env, "opencode-turbo-tui") {
		b.t.Errorf("the agent's shell has this environment:\n%s", env)
	}
}

func TestWhatThisTUISendsIsOurs(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	b.withoutTitles(`"commands": {"prepare": {"template": "prepared !` + "`sleep 12`" + `"}}`)
	b.write("sub/file", "")

	// Another submit key, from settings that the user gives in our variable.
	const usersContent = `{"keybinds": {"input.submit": "ctrl+s"}}`
	env := b.Env
	b.Env = append(slices.Clone(env), "OPENCODE_CLI_CONFIG_CONTENT="+usersContent)
	other := b.open()
	b.Env = env
	other.shows(ready)
	s := b.open()
	s.shows(ready)

	// Two untitled sessions in two terminals at once.
	b.Model.Play("left", oc.GatewayFailure(), oc.Reply{Calls: []oc.Call{oc.Bash("env")}}, fine)
	b.Model.Play("right", oc.GatewayFailure(), oc.GatewayFailure(), fine)
	other.Type("left")
	other.shows("left")
	s.enter("right")
	other.Type("\x13")
	other.row("Done.*1 recovery")
	s.row("Done.*2 recoveries")
	if env := strings.Join(b.asked("left", 3).Tool, ""); !strings.Contains(env, "CONTENT="+usersContent+"\n") {
		t.Errorf("the user's own value is not in the agent's shell:\n%s", env)
	}
	other.Type(quit)

	// A command whose template takes long.
	s.home()
	b.Model.Play("prepared", oc.GatewayFailure(), fine)
	s.enter("/prepare it")
	s.row("Done.*1 recovery")

	// A new session in another folder.
	s.home()
	s.enter("/cd sub")
	s.shows("/cd sub/") // the first Enter takes the folder from the list
	s.hides("No matching")
	s.Type("\r")
	s.shows("project/sub")
	b.Model.Play("moved", oc.GatewayFailure(), fine)
	s.insist("moved")
	s.row("Done.*1 recovery")

	// And one in a new worktree.
	check(t, b.Command("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Start").Run())
	s.home()
	s.command("/worktrees")
	s.shows(`new ctrl\+a`)
	s.Type("\x01")
	s.shows("Name worktree")
	s.enter("branched")
	s.hides("Name worktree")
	b.Model.Play("apart", oc.GatewayFailure(), oc.Reply{Calls: []oc.Call{oc.Bash("pwd")}}, fine)
	s.insist("apart")
	s.row("Done.*1 recovery")
	if folder := strings.Join(b.asked("apart", 3).Tool, ""); !strings.Contains(folder, "branched") {
		t.Errorf("the job ran in %s", folder)
	}

	// A compaction, and then another client's steer, in a running job.
	step, release := held(oc.Reply{Calls: []oc.Call{oc.Bash("true")}})
	steps := 0
	b.Model.Script("long", func(r oc.Request) oc.Reply {
		if r.Number == 0 {
			return step
		}
		if len(r.Tools) == 0 || strings.Contains(strings.ToLower(r.LastUser()), "summar") {
			return oc.Reply{Text: "## Objective\nlong"}
		}
		if steps++; steps == 1 {
			return oc.GatewayFailure()
		}
		return fine
	})
	s.home()
	s.enter("long")
	session := b.asked("long", 1).SessionID
	claims := strings.Count(b.Log("auto-recover.log"), "prompted in this terminal")
	s.Type(leader + "c")
	b.logged("prompted in this terminal", claims+1)
	service, err := b.Service()
	check(t, err)
	check(t, service.Prompt(session, "and one thing more"))
	release()
	s.row("Done.*1 recovery")
}

func TestKeysActOnTheSessionOnScreen(t *testing.T) {
	b := newBed(t, `{"status": {"retryKey": "ctrl+y"}}`)
	b.withoutTitles("")
	limit, release := held(hourLimit)
	b.Model.Play("older", oc.Failure(503, "Overloaded", 0), limit, fine)
	b.Model.Play("newer", hourLimit, hourLimit, hourLimit, hourLimit, fine)
	s := b.open("--prompt", "older")
	s.shows(`Retrying · attempt \d +(x|┃)`) // a toast
	release()
	s.row(counting + `.*ctrl\+y now`)
	s.home()
	s.row(`main limited until \d\d:\d\d.*\+1 waiting to retry`)
	s.command("/retry")
	s.shows("Nothing to retry")
	s.enter("newer")
	s.row(counting)

	// Esc Esc that only closes dialogs.
	for range 2 {
		s.Type(ctrlP)
		s.shows("Commands")
		s.Type(esc)
		s.hides("Commands")
	}
	s.command("/models")
	s.shows("reserve")
	s.Type(esc + esc)
	s.hides("reserve")

	// Each way to retry.
	s.Type(f5)
	s.row(`2/10.*in (59m|1h)`)
	if strings.Contains(b.Log("auto-recover.log"), "recovery cancelled") {
		t.Error("closing dialogs cancelled the countdown")
	}
	s.Type("\x19")
	s.row(`3/10.*in (59m|1h)`)
	s.command("/retry")
	s.row(`4/10.*in (59m|1h)`)

	// Esc Esc on the first of two untitled tabs.
	s.Type(previousTab)
	s.row(`1/10`)
	s.Type(esc + esc)
	s.row(`Stopped · recovery cancelled.*\+1 waiting to retry`)

	// F5 goes to the model that the selector shows.
	s.Type(previousTab)
	s.row(`4/10`)
	s.command("/models")
	s.shows("spare")
	s.Type("reser")
	s.hides("spare")
	s.Type("\r")
	s.shows("Build · reserve")
	s.Type(f5)
	s.row("Done")
	if model := b.asked("newer", 5).Model; model != "reserve" {
		t.Errorf("F5 went to %s", model)
	}
	b.wantRequests("older", 2)
	s.shows("Build · reserve")
}

func TestSessionsWithEqualTitles(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	b.Model.Play("twin", oc.Failure(401, "Invalid API key", 0), fine)
	b.failsPlainly("twin", "--title", "twin")
	failed := b.asked("twin", 1).SessionID
	s := b.open("--prompt", "twin")
	s.row("Done")
	s.Type(quit)
	s.exits()
	s = b.open("-s", failed)
	s.row("Failed.*F5 retry")
	s.Type(f5)
	s.row("Done")
	if retried := b.asked("twin", 3).SessionID; retried != failed {
		t.Errorf("F5 went to %s, not %s", retried, failed)
	}

	// A TUI that opens on a session gives it an environment while a slow plugin still holds up ours.
	s.Type(quit)
	s.exits()
	check(t, b.WriteConfig("cli.json", `{"plugins": ["./slow"]}`))
	check(t, b.WriteConfig("slow/tui.js", `await Bun.sleep(3000); export default { id: "slow", setup() {} }`))
	b.Model.Play("twin", oc.Reply{Calls: []oc.Call{oc.Bash("env")}}, fine)
	b.open("-s", failed, "--prompt", "once more")
	b.wantCleanShell(b.asked("twin", 2))
}

func TestMiniClaimsByText(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	b.withoutTitles("")
	b.Model.Play("typed", oc.GatewayFailure(), fine)
	s := b.open("mini")
	s.shows(ready)
	s.row("Ready")
	s.Type("typed woe\x7f\x7f")
	s.enter("ords")
	s.row(`Done.*1 recovery.*in "typed words"`)

	s.command("/new")
	b.failsPlainly("afternew")

	// The wrapper does not follow the cursor, so it cannot know this text.
	failure, release := held(oc.GatewayFailure())
	b.Model.Play("edited", failure, fine)
	s.Type("later\x1b[H")
	s.enter("edited ")
	s.row(`not protected · F5 protect.*in "edited later"`)
	s.Type(f5)
	s.hides("not protected")
	release()
	s.row("Done.*1 recovery")
	b.wantRequests("afternew", 1)

	b.failsPlainly("newest")
	s = b.open("mini", "--continue")
	s.row(`Failed.*F5 retry.*in "newest"`)
}

func TestAFallbackStaysALoan(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}}`)
	goLimit := oc.Reply{Status: 429, Error: `{"type": "GoUsageLimitError", "message": "usage limit reached"}`}

	// The TUI puts this prompt back into its input box.
	answer, release := held(fine)
	b.Model.Play("returned", goLimit, answer)
	s := b.open("--prompt", "returned prompt")
	b.asked("returned", 2)
	if !before22() {
		s.shows(`returned prompt.*\n.*\n.*Build · spare`)
	}
	release()
	s.row("Done")
	s.until("an empty box", func() bool { return !strings.Contains(strings.Join(s.Lines()[20:], ""), "returned prompt") })
	s.shows(ready + " test")

	// /new copies the selector's model, which is the fallback.
	b.Model.Play("returned", oc.Failure(429, "usage limit reached", 0), oc.Reply{Text: "For ever", Hold: oc.Forever})
	s.enter("once more")
	s.row("Working.*spare took over")
	s.home()
	s.shows("Build · spare")
	b.Model.Play("copied", fine, fine)
	s.enter("copied")
	s.row("Done")
	s.shows(ready + " test")
	if model := b.asked("copied", 1).Model; model != "main" {
		t.Errorf("the new session began on %s", model)
	}

	// There the user can still pick it.
	s.command("/models")
	s.shows("reserve")
	s.Type("spare")
	s.hides("reserve")
	s.Type("\r")
	s.shows("Select variant")
	s.Type("\r")
	s.hides("Select variant")
	s.shows("Build · spare")
	s.enter("and again")
	if model := b.asked("copied", 2).Model; model != "spare" {
		t.Errorf("the user picked spare, and the prompt went to %s", model)
	}
}

// Bun keeps a copy of each script that it loads in a cache under the home folder, which anyone may read.
func TestALaunchLeavesNothingInBunsCache(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	b.Env = append(b.Env, `OPENCODE_CLI_CONFIG_CONTENT={"theme": {"name": "usersSecret"}}`)
	b.Model.Play("asked", fine)
	var cached [2][]string
	for launch := range cached {
		s := b.open("--prompt", "asked")
		s.row("Done")
		s.Close()
		cached[launch], _ = filepath.Glob(filepath.Join(b.Dir, ".bun", "install", "cache", "*", "*"))
	}
	if !slices.Equal(cached[0], cached[1]) {
		t.Errorf("the cache had %v after one launch, and %v after two", cached[0], cached[1])
	}
	for _, file := range cached[1] {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), "usersSecret") {
			t.Errorf("%s has the user's settings", file)
		}
	}
}

// OpenCode 2 makes its cli.json from OpenCode 1's tui.json at its first launch, which is after we have read the plugins.
func TestAFirstLaunchKeepsThePluginsOfTUIJSON(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	check(t, os.RemoveAll(filepath.Join(b.Dir, ".config", "opencode", "cli.json")))
	check(t, b.WriteConfig("tui.json", `{"plugin": [["./mine", {"file": "loaded"}]]}`))
	check(t, b.WriteConfig("mine/tui.js", `export default { id: "users", setup(tui) { Bun.write(tui.options.file, "") } }`))
	s := b.open()
	s.shows(ready)
	s.command("/retry")
	s.shows("Nothing to retry")
	b.has("loaded")
}

func TestTheRetryKeyTakesTheSelectorsVariant(t *testing.T) {
	slowtest.Skip(t)
	const nextVariant = "\x14"
	b := newBed(t, `{}`)
	b.Model.Play("varied", hourLimit, hourLimit, hourLimit, fine)
	s := b.open("--prompt", "varied")
	retry := func(request int, effort string) {
		t.Helper()
		s.row(fmt.Sprintf(`%d/10.*in (59m|1h)`, request-1))
		s.Type(f5)
		if got := b.asked("varied", request); got.Model != "main" || got.Effort != effort {
			t.Fatalf("request %d went to %s with the effort %q, want main with %q", request, got.Model, got.Effort, effort)
		}
	}
	s.row(counting)
	s.Type(nextVariant)
	s.shows("main test · high")
	retry(2, "high")
	retry(3, "high")
	s.row(`3/10`)
	s.Type(nextVariant)
	s.hides("main test · high")
	retry(4, "")
	s.row("Done")
}
