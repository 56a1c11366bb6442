package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// These cases are about queued prompts, and about jobs that OpenCode 2 leaves undone with no error or an unusual one.

// inOwnFolder gives the case a session in a new folder, with these settings of OpenCode's.
func (p *play) inOwnFolder(settings string) {
	server := *p.server
	server.Directory = filepath.Join(p.bed.Dir, p.name)
	p.must(os.Mkdir(server.Directory, 0o755))
	p.must(os.WriteFile(filepath.Join(server.Directory, "opencode.json"), []byte(settings), 0o644))
	p.stage = &stage{bed: p.bed, server: &server}
	var err error
	p.session, err = server.NewSession(p.name)
	p.must(err)
}

func (p *play) post(route, body string) {
	p.Helper()
	_, err := p.server.Call("POST", "/api/session/"+p.session+route, body)
	p.must(err)
}

func isCompaction(r oc.Request) bool {
	return len(r.Tools) == 0 || strings.Contains(r.LastUser(), "MUST summarize")
}

// mcpServer is a server with one tool. It writes its process id into its folder.
const mcpServer = `echo $$ > mcp.pid
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
  *tools/list*) result='{"tools":[{"name":"look","inputSchema":{"type":"object"}}]}' ;;
  *) result='{}' ;;
  esac
  [ -n "$id" ] && echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done`

var _ = add(
	testCase{name: "a-queue-that-a-limit-took-is-finished-in-order", only: oc.V2, settings: withFallback, play: func(p *play) {
		queued := make(chan struct{})
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			if r.Model != "main" {
				return fine
			}
			reply := usageLimit
			reply.Before = func(context.Context) { <-queued }
			return reply
		})
		p.prompt()
		p.await("the first request", func() bool { return len(p.requests()) > 0 })
		p.post("/prompt", `{"text": "the-second-task", "delivery": "queue"}`)
		p.post("/prompt", `{"text": "the-third-task", "delivery": "queue"}`)
		close(queued)
		p.endsAs(status.Done, "")
		// How much of its queue OpenCode takes during the limit depends on its version.
		var read string
		for _, request := range p.requests() {
			if request.Model == "spare" {
				read += request.LastUser() + "\n"
			}
		}
		tasks := regexp.MustCompile(p.name+"|the-second-task|the-third-task").FindAllString(read, -1)
		if !slices.Equal(tasks, []string{p.name, "the-second-task", "the-third-task"}) {
			p.Errorf("the fallback read:\n%s", read)
		}
	}},
	testCase{name: "a-reviewer-that-sleeps-in-a-limit-is-left", only: oc.V2, alone: true, settings: withFallback, play: func(p *play) {
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			switch {
			case r.Number > 0 && r.Model == "main":
				return longWait
			case r.IsReview():
				return complete
			}
			return fine
		})
		p.Claim(p.session, "")
		p.goalCommand(p.name)
		p.await("the review", func() bool { return len(p.requests()) == 2 })
		// Only another session can show the limit.
		p.bed.Model.Play("also-limited", longCountdown, fine)
		other, err := p.server.NewSession("also-limited")
		p.must(err)
		p.Claim(other, "")
		p.must(p.server.Prompt(other, "also-limited"))
		p.goalEndsAs(status.Done, "", "complete")
	}},
	testCase{name: "a-move-keeps-the-countdown", only: oc.V2, play: func(p *play) {
		p.start(longCountdown, fine)
		p.reaches(status.Recovering)
		folder := filepath.Join(p.bed.Dir, p.name)
		p.must(os.Mkdir(folder, 0o755))
		p.post("/move", fmt.Sprintf(`{"directory": %q}`, folder))
		p.await("the move", func() bool { return p.status().Directory == folder })
		p.pause()
		if session := p.status(); session.State != status.Recovering {
			p.Fatalf("after the move it is %+v", session)
		}
		p.RetryNow(p.session)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(2), 1)
	}},
	testCase{name: "only-changed-files-end-a-long-countdown", only: oc.V2, play: func(p *play) {
		p.inOwnFolder("{}")
		p.start(oc.Failure(400, "Usage limit reached. It resets in 2 hours.", 0))
		p.reaches(status.Recovering)
		write := calls(oc.Call{Tool: "write", Input: `{"path": "a.txt", "content": "a"}`})
		for i, replies := range [][]oc.Reply{{calls(oc.Bash("true")), fine}, {oc.GatewayFailure(), write, fine}, {write, fine}} {
			if state := p.status().State; state != status.Recovering {
				p.Fatalf("after %d other sessions it is %s", i, state)
			}
			script := fmt.Sprint("later-work-", i)
			p.bed.Model.Play(script, replies...)
			other, err := p.server.NewSession(script)
			p.must(err)
			p.Claim(other, "")
			p.must(p.server.Prompt(other, script))
			p.await("the other session's end", func() bool { return p.Snapshot().Session(other).State == status.Done })
		}
		p.endsAs(status.Failed, "you have changed files in another session")
	}},
	testCase{name: "a-rejected-history-is-compacted-on-a-fallback", only: oc.V2, settings: withFallback, play: func(p *play) {
		var compacted atomic.Bool
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			switch {
			case r.Number == 0, r.Model == "spare" && !isCompaction(r):
				return calls(oc.Bash("sleep 0.2"))
			case r.Model == "spare":
				compacted.Store(true)
				return summary
			case !compacted.Load():
				return oc.Failure(400, "Invalid signature in thinking block", 0)
			}
			return fine
		})
		p.prompt()
		p.endsAs(status.Done, "")
		if asked := p.asked(p.name); !strings.HasPrefix(asked, "main main spare") || !strings.HasSuffix(asked, "main") {
			p.Errorf("asked %s", asked)
		}
	}},
	testCase{name: "a-model-that-is-withdrawn-falls-back", settings: withFallback, play: func(p *play) {
		p.start(calls(oc.Bash("true")), oc.Failure(400, "The model `main` does not exist", 0), fine)
		p.endsAs(status.Done, "")
		p.wantAsked("main main spare", 1)
	}},
	testCase{name: "a-compaction-with-no-summary-is-tried-again", only: oc.V2, play: func(p *play) {
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			continued := slices.ContainsFunc(r.User, func(text string) bool { return strings.Contains(text, "automatic notice") })
			switch {
			case r.Number == 0:
				return calls(oc.Bash("true"))
			case isCompaction(r) && p.status().Recoveries == 0:
				return oc.Reply{}
			case isCompaction(r):
				return summary
			case !continued && p.status().Recoveries == 0:
				return overflow
			}
			return fine
		})
		p.prompt()
		p.endsAs(status.Done, "")
		if session := p.status(); session.Recoveries != 1 {
			p.Errorf("%+v", session)
		}
	}},
	testCase{name: "the-agents-steps-run-out", play: func(p *play) {
		key := map[oc.Generation]string{oc.V1: "agent", oc.V2: "agents"}[p.bed.Generation]
		p.inOwnFolder(`{"` + key + `": {"build": {"steps": 2}}}`)
		p.start(calls(oc.Bash("true")), fine)
		p.endsAs(status.Unfinished, "its limit of 2 steps")
	}},
	testCase{name: "empty-after-both-nudges", settings: withNudges, play: func(p *play) {
		p.start(calls(oc.Bash("true")), oc.Reply{})
		p.endsAs(status.Unfinished, "nudged twice")
	}},
	testCase{name: "an-mcp-server-dies", only: oc.V2, play: func(p *play) {
		command, _ := json.Marshal([]string{"sh", "-c", mcpServer})
		p.inOwnFolder(`{"mcp": {"servers": {"tracker": {"type": "local", "command": ` + string(command) + `}, "broken": {"type": "local", "command": ["false"]}}}}`)
		p.await("the server to connect", func() bool {
			servers, _ := p.server.Call("GET", "/api/mcp", "")
			return strings.Contains(string(servers), `"connected"`)
		})
		p.start(calls(oc.Bash("sleep 3; kill $(cat mcp.pid); sleep 5")), fine)
		p.endsAs(status.Done, "the MCP server tracker died")
		if remarks := p.status().Remarks; len(remarks) != 1 {
			p.Errorf("the remarks are %q", remarks)
		}
	}},
	testCase{name: "a-five-hour-wait-shows-its-reset", only: oc.V2, play: func(p *play) {
		p.start(oc.Failure(429, "Rate limit reached", 5*time.Hour))
		if left := time.Until(p.reaches(status.Retrying).Next); left < 4*time.Hour {
			p.Errorf("it shows a wait of %s", left)
		}
		p.Stop(p.session)
		p.reaches(status.Stopped)
	}},
	testCase{name: "a-restart-cancels-a-command-and-forgets-the-environment", only: oc.V2, alone: true, play: func(p *play) {
		p.SetEnvironment(append(slices.Clone(p.bed.Env), "MINE=mine"))
		wait := oc.Call{Tool: "shell", Input: `{"command": "sleep 100", "background": true}`}
		p.start(calls(wait), fine, calls(oc.Bash("echo is-$MINE")), fine)
		p.await("the wait for the command", func() bool { return len(p.requests()) == 2 && !p.status().Ended.IsZero() })
		p.must(p.bed.StopService())
		var err error
		p.server, err = p.bed.StartService()
		p.must(err)
		p.endsAs(status.Done, "")
		if requests := p.requests(); len(requests) != 4 || !strings.Contains(strings.Join(requests[3].Tool, ""), "is-mine") {
			p.Errorf("the model had %d requests, and last read %q", len(requests), requests[len(requests)-1].Tool)
		}
	}},
)
