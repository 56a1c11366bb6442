//go:build unix

package journal_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestTheMorningAfterALapsedLogin(t *testing.T) { onBothGenerations(t, morning) }

func morning(b bed) {
	var loggedIn atomic.Bool
	// Once the user has logged in, each job writes down the environment that it has, and answers.
	script := func(name, answer string) {
		var steps atomic.Int32
		b.Model.Script(name, func(oc.Request) oc.Reply {
			if !loggedIn.Load() {
				return oc.Failure(401, "Invalid API key", 0)
			} else if steps.Add(1) == 1 {
				return oc.Reply{Calls: []oc.Call{oc.Bash("echo $WHOSE > " + name + ".txt")}}
			}
			return oc.Reply{Text: answer}
		})
	}
	hasEnvironment := func(name, want string) {
		b.t.Helper()
		if got, _ := os.ReadFile(filepath.Join(b.Project, name+".txt")); strings.TrimSpace(string(got)) != want {
			b.t.Errorf("%s ran with the environment %q, want %q", name, got, want)
		}
	}
	run := func(name string) {
		command := b.Command(b.Wrapper, "run", "--auto", "--title", name, name)
		command.Env = append(command.Env, "WHOSE=evening")
		command.Run()
	}
	awaitProcesses := func(ended int) {
		b.t.Helper()
		log := func() string { return b.Log("auto-recover.log") }
		if !oc.Poll(func() bool { return strings.Count(log(), "the detached process ends") == ended && !anyLives(b) }) {
			b.t.Fatalf("%d processes should have ended:\n%s", ended, log())
		}
	}
	b.Env = append(b.Env, "WHOSE=morning")
	script("schema", "14 still fail. Should I drop the legacy table?")
	script("docs", "Written with DB_PASS=hunter.")
	run("schema")
	run("docs")
	schema := b.awaits("schema", "failed")
	b.awaits("docs", "failed")
	b.prints(0, `no job done · 2 not done\n.*resume --all`, "report", "--since", "1h")
	b.prints(1, `Failed +schema.*still not done`, "resume", schema.Session)
	awaitProcesses(1)

	loggedIn.Store(true)
	if b.Generation == oc.V2 {
		b.prints(0, `schema.*resumed in the background\b[^,]`, "resume", schema.Session)
		b.awaits("schema", "done")
		hasEnvironment("schema", "evening")
		awaitProcesses(2)
		b.check(b.StopService())
	}
	// Of two commands at once, only one starts a process.
	var said [2]string
	var commands sync.WaitGroup
	for i := range said {
		commands.Go(func() { said[i], _ = b.turbo("resume", "--all") })
	}
	commands.Wait()
	if both := said[0] + said[1]; !strings.Contains(both, "with this terminal's environment") || !strings.Contains(both, "--auto does not carry over") {
		b.t.Errorf("resume --all said %q", said)
	}
	b.awaits("docs", "done")
	b.awaits("schema", "done")
	hasEnvironment("docs", "morning")
	b.prints(0, `^No job`, "resume", "--all")
	b.prints(1, `nothing to resume`, "resume", schema.Session)

	if b.Generation == oc.V2 {
		b.prints(0, `2 jobs done.*schema[^\n]*\n[^\n]*“Should I drop the legacy table\?”.*“Written with DB_PASS=\[hidden\]`, "report", "--since", "1h")
	}
	awaitProcesses(map[oc.Generation]int{oc.V1: 2, oc.V2: 3}[b.Generation])
	files, _ := filepath.Glob(filepath.Join(b.Dir, ".local/share/opencode/turbo-journal/*.jsonl"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), "legacy") {
			b.t.Errorf("an answer was stored: %s", content)
		}
	}
}

func anyLives(b bed) bool {
	listed, _ := b.turbo("status", "--json")
	return strings.Contains(listed, `"live": true`)
}
