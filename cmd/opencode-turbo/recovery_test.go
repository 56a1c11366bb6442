//go:build unix

package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// later is a failure that OpenCode does not retry, with a stated wait.
func later(wait time.Duration) oc.Reply { return oc.Failure(400, "gateway hiccup", wait) }

func task(agent, prompt string) oc.Reply {
	return oc.Reply{Calls: []oc.Call{{Tool: "task", Input: `{"description": "Look", "prompt": "` + prompt + `", "subagent_type": "` + agent + `"}`}}}
}

// gate is a Hold that lasts until open is called.
func gate() (hold func(context.Context), open func()) {
	opened, open := context.WithCancel(context.Background())
	return func(ctx context.Context) {
		select {
		case <-opened.Done():
		case <-ctx.Done():
		}
	}, open
}

func (b bed) read(file string) string {
	content, _ := os.ReadFile(filepath.Join(b.Project, file))
	return string(content)
}

func TestRecovery(t *testing.T) {
	s := newBed(t, "").serve(t, wrapper)

	t.Run("the hand-over has the text and the tool calls", func(t *testing.T) {
		hold, open := gate()
		calls := []oc.Call{oc.Bash("echo once >> effects; echo its-result"), oc.Bash("echo $$ > slow; sleep 600"), {Tool: "bash", Input: `{"command": "never`}}
		id := s.start(t, "handover", []oc.Reply{{Text: "Half a sen", Calls: calls, Hold: hold, Error: oc.StreamCut}, fine}, `"variant": "high"`, `"system": "Be terse."`)
		s.pid(t, "slow")
		await(t, "the first tool", func() bool {
			return strings.Contains(string(must(s.Call("GET", "/session/"+id+"/message", ""))(t)), `"status":"completed"`)
		})
		open()
		wantOutline(t, s.finishes(t, id), "user:build:main failed user:build:main ok")
		second := s.asked(t, "handover", 2)
		contains(t, second.LastUser(), "\nHalf a sen\n", `"bash": completed`, "echo once >> effects", "result: its-result", `"bash": cut off, outcome unknown`)
		lacks(t, second.LastUser(), "Auto-recovering", "User aborted", "never")
		contains(t, strings.Join(second.System, "")+second.Effort, "Be terse.", "high")
		lacks(t, s.Log("auto-recover.log"), "Half a sen", "its-result", oc.Password)
	})

	t.Run("text that OpenCode's own retries cut off is kept", func(t *testing.T) {
		busy := oc.Failure(503, "no", time.Millisecond)
		id := s.start(t, "retried", []oc.Reply{{Text: "Lost by OpenCode ", Hold: func(context.Context) { time.Sleep(time.Second) }, Reset: true}, busy, busy, busy, busy, busy, fine})
		wantOutline(t, s.finishes(t, id), "user:build:main failed user:build:main ok")
		contains(t, s.asked(t, "retried", 7).LastUser(), "Lost by OpenCode")
	})

	t.Run("a queued prompt is answered in its own mode", func(t *testing.T) {
		hold, open := gate()
		id := s.start(t, "queued", []oc.Reply{{Hold: hold, Error: oc.StreamCut}, fine})
		s.asked(t, "queued", 1)
		check(t, s.Prompt(id, "only plan it", `"agent": "plan"`))
		await(t, "the queued prompt", func() bool { return len(must(s.Messages(id))(t)) == 3 })
		open()
		wantOutline(t, s.finishes(t, id), "user:build:main failed user:plan:main user:plan:main ok")
	})

	t.Run("a format is kept", func(t *testing.T) {
		answer := oc.Reply{Calls: []oc.Call{{Tool: "StructuredOutput", Input: `{"n": 1}`}}}
		s.start(t, "format", []oc.Reply{cut, answer}, `"format": {"type": "json_schema", "schema": {"type": "object"}}`)
		contains(t, strings.Join(s.asked(t, "format", 2).System, ""), "StructuredOutput")
	})

	t.Run("a compaction is resumed as one", func(t *testing.T) {
		id := s.start(t, "compact", []oc.Reply{fine, cut, {Text: "A summary."}, fine})
		s.finishes(t, id)
		must(s.Call("POST", "/session/"+id+"/summarize", `{"providerID": "test", "modelID": "main", "auto": true}`))(t)
		s.asked(t, "compact", 4)
		history := s.finishes(t, id)
		wantOutline(t, history, "user:build:main ok user:build:main failed user:build:main ok user:build:main ok")
		if !history[5].Info.Summary {
			t.Error("the second try is no compaction")
		}
	})

	t.Run("in another folder", func(t *testing.T) {
		other := served{s.bed, &oc.Server{URL: s.URL, Directory: must(filepath.EvalSymlinks(t.TempDir()))(t)}}
		wantOutline(t, other.finishes(t, other.start(t, "elsewhere", []oc.Reply{cut, fine})), "user:build:main failed user:build:main ok")
	})

	t.Run("guardrails", func(t *testing.T) {
		const wait = 5 * time.Second
		waiting := func(script string) string {
			id := s.start(t, script, []oc.Reply{later(wait), fine})
			s.logs(t, id, "recovery planned")
			return id
		}
		post := func(id, verb, body string) { must(s.Call("POST", "/session/"+id+verb, body))(t) }

		s.logs(t, s.start(t, "badkey", []oc.Reply{oc.Failure(400, "The API key is not valid", 0)}), "not recovered.*rule=")
		s.Play("child", cut)
		s.finishes(t, s.start(t, "parent", []oc.Reply{task("general", "child"), fine}))
		streaming := s.start(t, "streaming", []oc.Reply{{Text: "Going on ", Hold: oc.Forever}})
		s.asked(t, "streaming", 1)
		post(streaming, "/abort", "")
		parked := s.start(t, "parked", []oc.Reply{oc.Failure(429, "rate limit", time.Hour)})
		await(t, "the retry wait", func() bool { return strings.Contains(string(must(s.Call("GET", "/session/status", ""))(t)), `"retry"`) })
		post(parked, "/abort", "")

		prompted := waiting("prompted")
		check(t, s.Prompt(prompted, "something else"))
		undone := waiting("undone")
		post(undone, "/revert", `{"messageID": "`+must(s.Messages(undone))(t)[0].Info.ID+`"}`)
		must(s.Call("DELETE", "/session/"+waiting("deleted"), ""))(t)
		// This one is due after all of those, so its end shows that their time has passed.
		s.finishes(t, waiting("witness"))

		if requests := s.Requests("witness"); requests[1].At.Sub(requests[0].At) < wait {
			t.Error("Retry-After was not obeyed")
		}
		for _, script := range []string{"badkey", "child", "streaming", "parked", "undone", "deleted"} {
			s.wantRequests(t, script, 1)
		}
		wantOutline(t, s.finishes(t, prompted), "user:build:main failed user:build:main ok")
		wantOutline(t, must(s.Messages(undone))(t), "user:build:main failed")
	})
}

func TestFallback(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	check(t, b.WriteConfig("plugins/rate-limit-fallback.json", "\ufeff{\r\n  // as the plugin has it\r\n"+
		`"fallbackModel": ["test/missing", "test/spare", {"providerID": "test", "modelID": "reserve"}], "retryMessage": "onwards", "logging": true, "cooldownMs": 3000,}`))
	s := b.serve(t, wrapper)
	hour := oc.Failure(429, "Rate limit reached", time.Hour)
	on := func(replies map[string]oc.Reply) func(oc.Request) oc.Reply {
		return func(r oc.Request) oc.Reply { return replies[r.Model] }
	}

	t.Run("when every model rests, the earliest is tried again", func(t *testing.T) {
		limit := func(wait time.Duration) oc.Reply { return oc.Failure(400, "usage limit reached", wait) }
		id := s.start(t, "resting", []oc.Reply{limit(8 * time.Second), limit(8 * time.Second), limit(8 * time.Second), fine})
		history := s.finishes(t, id)
		wantOutline(t, history, "user:build:main failed user:build:spare failed user:build:reserve failed user:build:main ok")
		contains(t, history[2].Parts[0].Text, "test/spare takes over", "on test/main")
		contains(t, s.Log("rate-limit-fallback.log"), "[INFO] Fallback initialized", `model="test/missing"`, "[INFO] Failure detected, switching to fallback",
			"[INFO] Sending new prompt on fallback model", "[INFO] Fallback prompt sent successfully")
	})

	t.Run("an hour-long wait is ended, and a broken fallback skipped", func(t *testing.T) {
		s.Script("hour", on(map[string]oc.Reply{"main": hour, "spare": oc.Failure(404, "The model does not exist", 0), "reserve": fine}))
		wantOutline(t, s.finishes(t, s.start(t, "hour", nil, `"agent": "plan"`)), "user:plan:main stopped user:plan:spare failed user:plan:reserve ok")
		contains(t, s.asked(t, "hour", 2).LastUser(), "onwards")
	})

	t.Run("a parked subagent is moved through its parent", func(t *testing.T) {
		s.Script("child", on(map[string]oc.Reply{"main": hour, "spare": {Text: "Found it."}}))
		s.Script("parent", func(r oc.Request) oc.Reply {
			call := task("general", "child")
			if r.Number == 1 {
				_, named, _ := strings.Cut(r.LastUser(), "task_id ")
				call.Calls[0].Input = strings.Replace(call.Calls[0].Input, "{", `{"task_id": `+named[:strings.Index(named, ",")+1], 1)
			}
			return []oc.Reply{call, call, fine}[r.Number]
		})
		wantOutline(t, s.finishes(t, s.start(t, "parent", nil)), "user:build:main stopped user:build:spare ok ok")
		if first, second := s.asked(t, "child", 1), s.asked(t, "child", 2); first.SessionID != second.SessionID || second.Model != "spare" {
			t.Errorf("the subagent went on as %s on %s", second.SessionID, second.Model)
		}
	})

	t.Run("one with a model of its own is continued, and its parent gets the result", func(t *testing.T) {
		s.Script("pinnedchild", on(map[string]oc.Reply{"main": hour, "spare": {Text: "Found it."}}))
		s.finishes(t, s.start(t, "pinnedparent", []oc.Reply{task("pinned", "pinnedchild"), fine}))
		s.wantRequests(t, "pinnedchild", 2)
		contains(t, s.asked(t, "pinnedparent", 2).LastUser(), "\nFound it.\n")
		lacks(t, s.asked(t, "pinnedparent", 2).LastUser(), "task_id")
	})
}
