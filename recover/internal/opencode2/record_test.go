package opencode2

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

var record = flag.String("record", "", "record the testdata/*.jsonl whose names match this pattern from the real OpenCode 2")

// A recording has one line for each event of a session and its subagents. They
// are followed by one stored line for each route that a read uses.
type stored struct {
	Path   string          `json:"path"`
	Answer json.RawMessage `json:"answer"`
}

const goalPath = "/api/rpc/opencode.goal/get"

// take is one session that is being recorded.
type take struct {
	*oc.Server
	id    string
	await func(event string, count int)
}

func (k take) post(route, body string) { k.Call("POST", "/api/session/"+k.id+route, body) }

func (k take) goal(text string) { k.post("/command", `{"name": "goal", "text": "`+text+`"}`) }

// scene is a script for the model and what the user does meanwhile.
// One whose name begins with "goal" starts as a goal. The recording ends when act returns.
type scene struct {
	replies []oc.Reply
	act     func(take)
}

func scenes() map[string]scene {
	fine := oc.Reply{Text: "All done."}
	call := func(calls ...oc.Call) oc.Reply { return oc.Reply{Calls: calls} }
	until := func(event string, count int) func(take) { return func(k take) { k.await(event, count) } }
	succeeds, fails := until("execution.succeeded", 1), until("execution.failed", 1)
	stop := func(k take) { k.Interrupt(k.id); k.await("execution.interrupted", 1) }
	limit := oc.Failure(429, "Rate limit reached", time.Hour)
	overflow := oc.Reply{Status: 400, Error: `{"code": "context_length_exceeded", "message": "maximum context length is 200000 tokens"}`}
	summary := oc.Reply{Text: "## Objective\nTest."}
	write := oc.Call{Tool: "write", Input: `{"path": "notes.txt", "content": "some notes"}`}
	background := oc.Call{Tool: "subagent", Input: `{"agent": "general", "description": "Look", "prompt": "slowchild", "background": true}`}
	verdict := func(verdict string) oc.Reply {
		return oc.Reply{Text: `{"verdict": "` + verdict + `", "reason": "It is ` + verdict + `."}`}
	}
	// The goal's first event is its start.
	goalEnds := func(end string, count int) func(take) {
		return func(k take) { k.await("goal.changed", count); k.await("execution."+end, 1) }
	}
	// An empty execution follows any in which a message was queued, as a round is.
	failsInSecondRound := func(k take) { goalEnds("failed", 3)(k); succeeds(k) }
	return map[string]scene{
		"goaldone":    {[]oc.Reply{fine, verdict("continue"), fine, verdict("done")}, goalEnds("succeeded", 3)},
		"goalblocked": {[]oc.Reply{fine, verdict("blocked")}, goalEnds("succeeded", 2)},
		"goalfailure": {[]oc.Reply{fine, verdict("continue"), oc.GatewayFailure()}, failsInSecondRound},
		"goalreview":  {[]oc.Reply{fine, oc.GatewayFailure()}, goalEnds("succeeded", 2)},
		"goalstop":    {[]oc.Reply{limit}, func(k take) { k.await("retry.scheduled", 1); stop(k); k.await("goal.changed", 2) }},
		"goalcleared": {[]oc.Reply{oc.GatewayFailure()}, func(k take) { goalEnds("failed", 2)(k); k.goal("clear"); k.await("goal.changed", 3) }},
		// A wrapper resumes it, and then the user.
		"goalresumed": {[]oc.Reply{fine, verdict("continue"), oc.GatewayFailure(), oc.GatewayFailure(), fine, verdict("done")}, func(k take) {
			failsInSecondRound(k)
			k.post("/synthetic", `{"id": "msg_1`+goalSuffix+`", "text": "Go on.", "resume": false, `+ourMetadata+`}`)
			k.goal("resume")
			k.await("goal.changed", 5)
			k.goal("resume")
			k.await("goal.changed", 7)
			k.await("execution.succeeded", 2)
		}},
		"moved": {[]oc.Reply{oc.GatewayFailure()}, func(k take) {
			fails(k)
			k.post("/move", `{"directory": `+strconv.Quote(filepath.Dir(k.Directory))+`}`)
			succeeds(k)
		}},
		"turneddown": {[]oc.Reply{call(oc.Bash("echo ask me")), fine}, func(k take) {
			k.await("permission.asked", 1)
			asked, _ := k.Call("GET", "/api/session/"+k.id+"/permission", "")
			k.post("/permission/"+string(regexp.MustCompile(`per_\w+`).Find(asked))+"/reply", `{"decision": "reject", "message": "Not that."}`)
			succeeds(k)
		}},
		"tools":    {[]oc.Reply{{Thought: "Let me see.", Text: "First this.", Calls: []oc.Call{oc.Bash("echo hi"), write}}, fine}, succeeds},
		"failure":  {[]oc.Reply{oc.GatewayFailure()}, fails},
		"retry":    {[]oc.Reply{oc.Failure(503, "Overloaded", 0), fine}, succeeds},
		"waiting":  {[]oc.Reply{limit}, until("retry.scheduled", 1)},
		"waitstop": {[]oc.Reply{limit}, func(k take) { k.await("retry.scheduled", 1); stop(k) }},
		"cut":      {[]oc.Reply{{Text: "Half of", Error: oc.StreamCut}, fine}, succeeds},
		"stop":     {[]oc.Reply{{Text: "Half of", Hold: oc.Forever}}, func(k take) { k.await("text.delta", 1); stop(k) }},
		"length":   {[]oc.Reply{{Text: "Long", Finish: "length"}}, fails},
		"filtered": {[]oc.Reply{{Text: "Bad", Finish: "content_filter"}}, fails},
		"thought":  {[]oc.Reply{{Thought: "Only this."}}, succeeds},
		"asking":   {[]oc.Reply{call(oc.Bash("echo ask me"), oc.Question("Go on?"))}, func(k take) { k.await("permission.asked", 1); k.await("form.created", 1) }},
		"refusal": {[]oc.Reply{call(oc.Bash("echo ask me"))}, func(k take) {
			k.AnswerPermission(k.id, false)
			k.await("execution.interrupted", 1)
		}},
		"dismissal": {[]oc.Reply{call(oc.Question("Go on?"))}, func(k take) {
			k.AnswerQuestion(k.id, false)
			k.await("execution.interrupted", 1)
		}},
		"foreground": {[]oc.Reply{call(oc.Subagent("general", "child")), fine}, until("execution.succeeded", 2)},
		"childstop": {[]oc.Reply{call(oc.Subagent("general", "waitingchild"))}, func(k take) {
			k.await("retry.scheduled", 1)
			k.Interrupt(k.id)
			k.await("execution.interrupted", 2)
		}},
		"bgchild":   {[]oc.Reply{call(background), fine}, until("execution.succeeded", 3)},
		"bgshell":   {[]oc.Reply{call(oc.Call{Tool: "shell", Input: `{"command": "sleep 6", "background": true}`}), fine}, until("execution.succeeded", 2)},
		"bgrunning": {[]oc.Reply{call(oc.Call{Tool: "shell", Input: `{"command": "sleep 40", "background": true}`}), fine}, succeeds},
		"bang": {[]oc.Reply{oc.GatewayFailure()}, func(k take) {
			fails(k)
			k.post("/shell", `{"command": "echo mine"}`)
			k.await("inbox.enqueued", 2)
		}},
		"undo": {[]oc.Reply{oc.GatewayFailure()}, func(k take) { fails(k); k.Undo(k.id); k.await("revert.staged", 1) }},
		"queued": {[]oc.Reply{oc.Failure(429, "Rate limit reached", 5*time.Second), oc.GatewayFailure(), fine}, func(k take) {
			k.await("retry.scheduled", 1)
			k.post("/prompt", `{"text": "and this", "delivery": "queue"}`)
			succeeds(k)
		}},
		"plan": {[]oc.Reply{fine}, func(k take) {
			succeeds(k)
			k.Prompt(k.id, "now think", `"agent": "plan"`, `"variant": "high"`)
			k.await("execution.succeeded", 2)
		}},
		"overflow":     {[]oc.Reply{call(oc.Bash("true")), overflow, summary, fine}, succeeds},
		"overflowfail": {[]oc.Reply{call(oc.Bash("true")), overflow, oc.GatewayFailure()}, fails},
		"compact":      {[]oc.Reply{fine, summary}, func(k take) { succeeds(k); k.post("/compact", "{}"); k.await("execution.succeeded", 2) }},
		"compactfail":  {[]oc.Reply{fine, oc.GatewayFailure()}, func(k take) { succeeds(k); k.post("/compact", "{}"); k.await("execution.succeeded", 2) }},
	}
}

func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("run with -record .")
	}
	bed, err := oc.V2.NewBed("no wrapper", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer bed.Close()
	bed.Env = append(bed.Env, `OPENCODE_CONFIG_CONTENT={"snapshots": false}`)
	server, err := bed.StartService()
	if err != nil {
		t.Fatal(err)
	}
	bed.Model.Play("child", oc.Reply{Text: "The child's answer."})
	bed.Model.Play("slowchild", oc.Reply{Text: "The child's answer.", Pace: 2 * time.Second})
	bed.Model.Play("waitingchild", oc.Failure(429, "Rate limit reached", time.Hour))

	var (
		mu sync.Mutex
		// topLevel gives the recorded session to which a session or a shell belongs.
		topLevel = map[string]string{}
		events   = map[string][]string{}
		takes    sync.WaitGroup
	)
	anyID := regexp.MustCompile(`\b(ses|sh)_\w+`)
	connected := make(chan opencode.Connected, 100)
	go v2.On(v2.Service{StateFolder: filepath.Dir(bed.ServiceFile())}.Client(nil)).Follow(t.Context(), opencode.Listener{Connected: func(link opencode.Connected) { connected <- link }, Event: func(data []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		ids, owner := anyID.FindAllString(string(data), -1), ""
		for _, id := range ids {
			owner = cmp.Or(owner, topLevel[id])
		}
		for _, id := range ids {
			owner = cmp.Or(owner, id)
			topLevel[id] = owner
		}
		events[owner] = append(events[owner], string(data))
		return false
	}})
	<-connected
	eventsOf := func(session string) (own, ids []string) {
		mu.Lock()
		defer mu.Unlock()
		for id, owner := range topLevel {
			if owner == session {
				ids = append(ids, id)
			}
		}
		slices.Sort(ids)
		return slices.Clone(events[session]), ids
	}

	few := make(chan struct{}, 4)
	for name, scene := range scenes() {
		if !regexp.MustCompile(*record).MatchString(name) {
			continue
		}
		few <- struct{}{}
		takes.Go(func() {
			defer func() { <-few }()
			bed.Model.Play(name, scene.replies...)
			id, _ := server.NewSession(name)
			if strings.HasPrefix(name, "goal") {
				take{Server: server, id: id}.goal(name)
			} else {
				server.Prompt(id, name)
			}
			scene.act(take{server, id, func(event string, count int) {
				if !oc.Poll(func() bool {
					own, _ := eventsOf(id)
					return strings.Count(strings.Join(own, ""), event+`"`) >= count
				}) {
					t.Errorf("%s: no %s", name, event)
				}
			}})
			lines, ids := eventsOf(id)
			paths := []string{"/api/session/active", "/api/shell"}
			for _, id := range ids {
				if path := "/api/session/" + id; strings.HasPrefix(id, "ses_") {
					paths = append(paths, path, path+"/message", path+"/inbox", path+"/permission", path+"/form")
				}
			}
			for _, path := range append(paths, goalPath) {
				method, body := "GET", ""
				if path == goalPath {
					method, body = "POST", `{"input": {"sessionID": "`+id+`"}}`
				}
				answer, err := server.Call(method, path, body)
				if err != nil {
					t.Errorf("%s: %v", name, err)
				}
				line, _ := json.Marshal(stored{path, answer})
				lines = append(lines, string(line))
			}
			text := bytes.ReplaceAll(fmt.Appendln(nil, strings.Join(lines, "\n")), []byte(bed.Dir), []byte("/home/user"))
			if err := os.WriteFile(filepath.Join("testdata", name+".jsonl"), text, 0o644); err != nil {
				t.Error(err)
			}
		})
	}
	takes.Wait()
}
