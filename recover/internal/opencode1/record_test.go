package opencode1

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

var record = flag.Bool("record", false, "record testdata/*.events from the real OpenCode")

var (
	mainModel  = api.Model{ProviderID: "test", ModelID: "main"}
	spareModel = api.Model{ProviderID: "test", ModelID: "spare"}
	done       = oc.Reply{Text: "All done."}
	limited    = oc.Failure(429, "Rate limit reached", time.Hour)
)

// scenes are what is recorded. Each has a session of its own, which the real adapter follows.
var scenes = map[string]func(r *recording){
	"answer": func(r *recording) {
		todos := `{"todos": [{"content": "a", "status": "completed", "priority": "low"}, {"content": "b", "status": "cancelled", "priority": "low"}, {"content": "c", "status": "pending", "priority": "low"}]}`
		r.script(oc.Reply{Thought: "Let me see.", Calls: []oc.Call{{Tool: "write", Input: `{"filePath": "a.txt", "content": "hello"}`}}, InputTokens: 9000, OutputTokens: 1000},
			oc.Reply{Calls: []oc.Call{{Tool: "todowrite", Input: todos}}}, done)
		r.turn()
	},
	"failure": func(r *recording) {
		r.script(r.cutStream(), done)
		r.turn(`"agent": "plan"`, `"variant": "high"`, `"system": "terse"`)
		r.resume(mainModel)
	},
	"shell": func(r *recording) {
		r.script(r.cutStream(), done)
		r.turn()
		r.call("/shell", `{"agent": "plan", "command": "echo hi"}`)
		r.resume(mainModel)
	},
	"wait": func(r *recording) {
		r.script(append(r.twoTries(), limited, done)...)
		r.prompt(`"variant": "high"`)
		await(r, r.id, func(wait fact.WaitingToRetry) bool { return wait.Stated })
		r.interrupt()
		r.resume(spareModel)
	},
	"tries": func(r *recording) {
		r.script(append(r.twoTries(), oc.GatewayFailure())...)
		r.turn()
	},
	"stall": func(r *recording) {
		r.script(oc.Reply{Text: "Half a sen", Hold: oc.Forever}, done)
		r.prompt()
		await(r, r.id, func(wrote fact.Wrote) bool { return wrote.Tokens == 3 })
		r.interrupt()
		r.resume(mainModel)
	},
	"endings": func(r *recording) {
		r.script(oc.Reply{Text: "Too long", Finish: "length"}, oc.Reply{Text: "Too bold", Finish: "content_filter"},
			oc.Reply{Thought: "Hm."}, oc.Reply{Unfinished: true}, done)
		for range 4 {
			r.turn()
		}
	},
	"refusal": func(r *recording) {
		r.script(oc.Reply{Calls: []oc.Call{oc.Bash("echo ask")}}, oc.Reply{Calls: []oc.Call{oc.Question("Go on?")}})
		for _, refuse := range []func(string, bool) error{r.server.AnswerPermission, r.server.AnswerQuestion} {
			r.prompt()
			await(r, r.id, func(needs fact.NeedsAnswer) bool { return len(needs.Requests) > 0 })
			r.must(refuse(r.id, false))
			r.ended()
		}
	},
	"compaction": func(r *recording) {
		r.script(done, oc.GatewayFailure(), oc.Reply{Text: "Summary"})
		r.turn()
		r.call("/summarize", `{"providerID": "test", "modelID": "main"}`)
		r.ended()
		r.perform(r.id, fact.Compact{After: r.end.Position, Model: spareModel})
		r.ended()
	},
	"overflow": func(r *recording) {
		r.script(done, oc.Failure(400, "prompt is too long: 300000 tokens > 200000 maximum", 0), oc.Reply{Text: "Summary"}, done)
		r.turn()
		r.turn()
	},
	"hidden-overflow": func(r *recording) {
		r.script(oc.GatewayFailure(), oc.Reply{Text: "Summary"}, done)
		r.turn()
		r.perform(r.id, fact.Compact{After: r.end.Position, Model: spareModel})
		r.ended()
	},
	"subagent": func(r *recording) {
		r.script(oc.Reply{Calls: []oc.Call{oc.Subagent("pinned", "child")}}, done)
		r.model.Play("child", limited, oc.Reply{Text: "Found it."})
		r.prompt()
		var child string
		await(r, r.id, func(working fact.Working) bool {
			for _, tool := range working.Tools {
				child = tool.SessionID
			}
			return child != ""
		})
		await(r, child, func(fact.WaitingToRetry) bool { return true })
		r.interrupt()
		stopped := await(r, child, func(fact.TurnEnded) bool { return true })
		r.perform(child, fact.Continue{After: stopped.Position, Model: spareModel, Line: "Line", Notice: "Notice"})
		await(r, child, func(fact.TurnEnded) bool { return true })
		r.resume(spareModel)
	},
	"unknown-model": func(r *recording) { r.turn(`"model": {"providerID": "test", "modelID": "gone"}`) },
	"format": func(r *recording) {
		r.script(oc.GatewayFailure(), oc.Reply{Calls: []oc.Call{{Tool: "StructuredOutput", Input: `{}`}}})
		r.turn(`"format": {"type": "json_schema", "schema": {"type": "object"}}`)
		r.resume(mainModel)
	},
	"fork": func(r *recording) {
		r.script(oc.GatewayFailure())
		r.turn()
		r.call("/fork", "{}")
	},
	"tell": func(r *recording) {
		same := oc.Reply{Calls: []oc.Call{oc.Bash("sleep 1")}}
		r.script(same, same, oc.GatewayFailure())
		r.prompt()
		working := await(r, r.id, func(working fact.Working) bool { return len(working.Tools) > 0 && working.Tools[0].Running })
		r.perform(r.id, fact.Tell{Position: working.Position, Line: "Line", Notice: "Notice"})
		r.ended()
	},
	"image": func(r *recording) {
		const pixel = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
		r.script(done)
		r.call("/prompt_async", `{"parts": [{"type": "text", "text": "context", "synthetic": true}, {"type": "text", "text": "image"}, {"type": "file", "mime": "image/png", "url": "`+pixel+`"}]}`)
		r.ended()
	},
}

// TestRecord writes the recordings: go test -run TestRecord -record. Run TestScenarios with -update after it.
func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("only with -record")
	}
	r := &recording{t: t, model: oc.NewModel()}
	defer r.model.Close()
	binary, err := oc.V1.Install(os.Stderr)
	r.must(err)
	home, err := oc.V1.NewHome(t.TempDir(), binary, r.model)
	r.must(err)
	r.server, err = home.Serve(binary)
	r.must(err)
	defer r.server.Close()
	client, err := opencode.NewClient(opencode.Server{URL: r.server.URL, Password: oc.Password}, slog.Default())
	r.must(err)
	r.adapter = New(slog.Default(), time.Now(), func(facts ...fact.Fact) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.facts = append(r.facts, facts...)
	}).Connect(client)
	go r.adapter.Follow(t.Context())
	await(r, "", func(fact.Connected) bool { return true })
	r.listen()

	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			r.t, r.name = t, name
			r.take()
			r.id, err = r.server.NewSession(name)
			r.must(err)
			scene(r)
			time.Sleep(time.Second)
			r.must(os.WriteFile("testdata/"+name+".events", []byte(r.take()), 0o644))
		})
	}
}

type recording struct {
	t        *testing.T
	model    *oc.Model
	server   *oc.Server
	adapter  fact.Adapter
	name, id string
	end      fact.TurnEnded

	mu     sync.Mutex
	facts  []fact.Fact
	events []string
}

func (r *recording) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// listen gathers the events about sessions, each with the time of its arrival.
func (r *recording) listen() {
	request, _ := http.NewRequestWithContext(r.t.Context(), "GET", r.server.URL+"/global/event", nil)
	request.SetBasicAuth("opencode", oc.Password)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	wanted := regexp.MustCompile(`^(message|todo|permission|question)\.|^session\.(created|updated|status|error)`)
	go func() {
		defer response.Body.Close()
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			var event struct{ Payload recorded }
			if json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data:")), &event) == nil && wanted.MatchString(event.Payload.Type) {
				r.mu.Lock()
				r.events = append(r.events, fmt.Sprintf("%d %s %s\n", time.Now().UnixMilli(), event.Payload.Type, event.Payload.Properties))
				r.mu.Unlock()
			}
		}
	}()
}

// take returns the events so far, with short ids, a fixed folder, and times that begin at recordedEpoch.
func (r *recording) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := strings.ReplaceAll(strings.Join(r.events, ""), r.server.Directory, folder)
	text = strings.ReplaceAll(text, r.server.URL, "http://127.0.0.1")
	r.events = nil
	numbers := map[string][]string{}
	text = regexp.MustCompile(`\b[a-z]{3}_[0-9a-f]{12}[0-9A-Za-z]{14}`).ReplaceAllStringFunc(text, func(id string) string {
		kind := id[:3]
		if !slices.Contains(numbers[kind], id) {
			numbers[kind] = append(numbers[kind], id)
		}
		return fmt.Sprintf("%s_%02d", kind, slices.Index(numbers[kind], id)+1)
	})
	var first int64
	return timestamp.ReplaceAllStringFunc(text, func(digits string) string {
		at, _ := strconv.ParseInt(digits, 10, 64)
		if first == 0 {
			first = at
		}
		return fmt.Sprint(at - first + recordedEpoch)
	})
}

// await takes the session's facts up to the first one that is wanted.
func await[T fact.Body](r *recording, id string, wanted func(T) bool) (found T) {
	r.t.Helper()
	if !oc.Poll(func() (ok bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.facts = slices.DeleteFunc(r.facts, func(f fact.Fact) bool {
			if ok || f.SessionID != id {
				return false
			}
			found, ok = f.Body.(T)
			ok = ok && wanted(found)
			return true
		})
		return ok
	}) {
		r.t.Fatalf("no %T came:\n%s", found, r.take())
	}
	return found
}

func (r *recording) script(replies ...oc.Reply) { r.model.Play(r.name, replies...) }
func (r *recording) prompt(fields ...string)    { r.must(r.server.Prompt(r.id, r.name, fields...)) }

func (r *recording) ended() {
	r.end = await(r, r.id, func(fact.TurnEnded) bool { return true })
	time.Sleep(300 * time.Millisecond)
}

func (r *recording) turn(fields ...string) {
	r.prompt(fields...)
	r.ended()
}

func (r *recording) call(path, body string) {
	_, err := r.server.Call("POST", "/session/"+r.id+path, body)
	r.must(err)
	time.Sleep(300 * time.Millisecond)
}

func (r *recording) perform(id string, order fact.Order) fact.Answer {
	r.t.Helper()
	answer := r.adapter.Perform(r.t.Context(), fact.Command{Directory: r.server.Directory, SessionID: id, Do: order})
	r.must(answer.Err)
	return answer
}

func (r *recording) interrupt() {
	if !r.perform(r.id, fact.Interrupt{}).Ours {
		r.t.Fatalf("our abort was taken for another's:\n%s", r.take())
	}
	r.ended()
}

func (r *recording) resume(model api.Model) {
	if newest := r.perform(r.id, fact.Check{Position: r.end.Position}).Reading.Newest; newest != fact.Same {
		r.t.Fatalf("the check found %d", newest)
	}
	r.perform(r.id, fact.Continue{After: r.end.Position, Model: model, Line: "Line", Notice: "Notice"})
	r.ended()
}

// cutStream is a reply that fails when one of its calls has ended and the other still runs.
func (r *recording) cutStream() oc.Reply {
	return oc.Reply{
		Text: "Half a sen", Calls: []oc.Call{oc.Bash("echo ran"), oc.Bash("sleep 60")}, Error: oc.StreamCut,
		Hold: func(context.Context) {
			oc.Poll(func() bool {
				r.mu.Lock()
				defer r.mu.Unlock()
				return strings.Contains(strings.Join(r.events, ""), `"status":"completed"`)
			})
			time.Sleep(500 * time.Millisecond)
		},
	}
}

// twoTries are replies that OpenCode retries by itself. The first has run a call.
func (r *recording) twoTries() []oc.Reply {
	first := r.cutStream()
	first.Error, first.Reset, first.Calls = "", true, first.Calls[:1]
	return []oc.Reply{first, {Text: "Second draft", Reset: true, Hold: first.Hold}}
}
