package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// TestScenarios plays the stories in testdata. A line is something that happens
// (see story.play), or one of these checks:
//
//	> TEXT    the engine's next action begins with TEXT; one that no line claims fails the story
//	= TEXT    the session's state begins with TEXT
//	+ TEXT    the last post contains TEXT
//	- TEXT    the last post does not
//
// "N times: LINE; LINE" repeats. A line that begins with "==" starts a new story.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range strings.Split("\n"+string(content), "\n== ")[1:] {
			name, body, _ := strings.Cut(text, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, func(t *testing.T) {
				s := &story{t: t, settings: config.Default(), focus: "A"}
				s.settings.Status.Toasts = false
				for line := range strings.Lines(body) {
					s.line(strings.TrimSpace(line))
				}
				s.line("wait 0s")
			})
		}
	}
}

type story struct {
	*world
	t        *testing.T
	settings config.Settings
	focus    string
	lastPost string
	played   []string
}

func (s *story) failf(format string, values ...any) {
	s.t.Fatalf("%s\nafter:\n  %s", fmt.Sprintf(format, values...), strings.Join(s.played[max(len(s.played)-12, 0):], "\n  "))
}

func (s *story) line(line string) {
	if count, rest, ok := strings.Cut(line, " times: "); ok {
		for range s.number(count) {
			for part := range strings.SplitSeq(rest, "; ") {
				s.line(part)
			}
		}
		return
	}
	s.played = append(s.played, line)
	verb, rest, _ := strings.Cut(line, " ")
	switch verb {
	case "", "#":
		return
	case "set":
		s.set(rest)
		return
	}
	if s.world == nil {
		s.world = newWorld(s.settings)
	}
	switch verb {
	case ">":
		if len(s.done) == 0 {
			s.failf("the engine did nothing; its state is %q", s.state())
		}
		if got := s.describe(s.done[0]); !strings.HasPrefix(got, rest) {
			s.failf("the engine did %q", got)
		}
		s.done = s.done[1:]
	case "=":
		if !strings.HasPrefix(s.state(), rest) {
			s.failf("the state is %q", s.state())
		}
	case "+", "-":
		if strings.Contains(s.lastPost, rest) != (verb == "+") {
			s.failf("the post is:\n%s", s.lastPost)
		}
	default:
		if len(s.done) > 0 {
			s.failf("the engine also did %q", s.describe(s.done[0]))
		}
		s.play(verb, rest)
		s.settle()
	}
}

func (s *story) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		s.failf("%v", err)
	}
	return n
}

func (s *story) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.failf("%v", err)
	}
	return d
}

func (s *story) set(setting string) {
	fallback, limits := &s.settings.Fallback, &s.settings.Recover
	switch name, value, _ := strings.Cut(setting, " "); name {
	case "chain":
		for id := range strings.FieldsSeq(value) {
			fallback.Models = append(fallback.Models, model(id))
		}
	case "pattern":
		fallback.Patterns = append(fallback.Patterns, value)
	case "cooldown":
		fallback.Cooldown = s.duration(value)
	case "interruptAfter":
		fallback.InterruptAfter = s.duration(value)
	case "maxPerPrompt":
		limits.MaxPerPrompt = s.number(value)
	case "maxWait":
		limits.MaxWait = s.duration(value)
	case "never":
		limits.Never = []string{value}
	case "off":
		limits.Enabled = false
	case "toasts":
		s.settings.Status.Toasts = true
	default:
		s.failf("unknown setting")
	}
}

func (s *story) describe(action Action) string {
	switch a := action.(type) {
	case Post:
		p, verb := a.Prompt, "post"
		s.lastPost = ""
		for _, part := range p.Parts {
			s.lastPost += fmt.Sprintf("[shown=%t sent=%t] %s\n", !part.Synthetic, !part.Ignored, part.Text)
		}
		if p.NoReply {
			verb = "amend"
		} else if len(p.Parts) == 0 {
			verb = "restart"
		}
		return strings.Join(strings.Fields(fmt.Sprintln(verb, p.Model.ModelID, p.Agent, p.Variant, p.System, string(p.Format))), " ") + "."
	case Compact:
		return fmt.Sprintf("compact %s auto=%t", a.Model.ModelID, a.Auto)
	case Abort:
		return "abort " + a.SessionID
	case Publish:
		if a.Countdown.MessageID == "" {
			return "withdraw"
		}
		return "publish"
	case Toast:
		return "toast " + a.Toast.Message
	}
	return "announce"
}

func (s *story) state() string {
	session := s.engine.Snapshot(s.now).Session(s.focus)
	switch session.State {
	case status.Recovering:
		return fmt.Sprintf("recovering %d/%d on %s in %s", session.Attempt, session.MaxAttempts, session.Model.ModelID, max(session.Next.Sub(s.now), 0).Round(time.Second))
	case status.Retrying:
		return fmt.Sprintf("retrying %s in %s", session.Cause, max(session.Next.Sub(s.now), 0).Round(time.Second))
	case status.Done:
		return fmt.Sprintf("done in %s with %d", session.Ended.Sub(session.Started).Round(time.Second), session.Recoveries)
	}
	if session.Looping {
		return "looping"
	}
	return strings.TrimSpace(fmt.Sprint(session.State, " ", session.Cause, session.TookOver))
}

// failure reads "STATUS [after=DURATION] MESSAGE", where STATUS may be a class.
func (s *story) failure(text string) api.Error {
	match := regexp.MustCompile(`^(\S+)(?: after=(\S+))? ?(.*)$`).FindStringSubmatch(text)
	err := api.Error{Name: match[1], Data: api.ErrorData{Message: match[3]}}
	if code, notNumber := strconv.Atoi(match[1]); notNumber == nil {
		err.Name, err.Data.StatusCode = "APIError", code
	}
	if match[2] != "" {
		err.Data.ResponseHeaders = map[string]string{"retry-after-ms": fmt.Sprint(s.duration(match[2]).Milliseconds())}
	}
	return err
}

// prompt reads "[agent=A] [model=M] [variant=V] [system=S] [format=F]".
func prompt(fields string) api.Prompt {
	field := func(name string) string {
		_, after, _ := strings.Cut(fields, name+"=")
		value, _, _ := strings.Cut(after, " ")
		return value
	}
	return api.Prompt{
		Agent: cmp.Or(field("agent"), "build"), Model: model(cmp.Or(field("model"), "main")),
		Variant: field("variant"), System: field("system"), Format: []byte(field("format")),
	}
}

func (s *story) play(verb, rest string) {
	if verb == "in" {
		s.focus = rest
		return
	}
	if s.environment(verb, rest) {
		return
	}
	if session := s.session(s.focus, ""); !s.user(session, verb, rest) && !s.opencode(session, verb, rest) {
		s.failf("unknown line")
	}
}

func (s *story) environment(verb, rest string) (known bool) {
	switch verb {
	case "wait":
		s.pass(s.duration(rest))
	case "sleep": // a laptop's: no tick until it is over
		s.now = s.now.Add(s.duration(rest))
		s.step(Tick{})
	case "role":
		s.step(Elected{map[string]Role{"leader": Leader, "follower": Follower, "remote": Remote}[rest], true})
	case "join": // the engine is from now on that of a wrapper which starts at this moment
		s.engine, s.cutAt = New(s.settings), s.now
		s.environment("role", rest)
		s.mend()
	case "cut":
		s.cut()
	case "mend":
		s.mend()
	case "crash":
		s.step(Crashed{})
		s.cutAt = s.now
		for _, session := range s.sessions {
			session.status = api.Status{Type: api.Idle}
		}
	case "version":
		s.step(Event{Body: api.Connected{Version: rest}})
	case "reads":
		s.readsFail = rest == "fail"
	case "posts":
		s.postsStall = rest == "stall"
	case "hold":
		s.slow["engine."+rest] = true
	case "release":
		s.pending, s.held, s.slow = slices.Concat(s.held, s.pending), nil, map[string]bool{}
	default:
		return false
	}
	return true
}

func (s *story) user(session *session, verb, rest string) (known bool) {
	switch verb {
	case "prompt":
		s.store(session, prompt(rest), api.Part{Type: api.PartText, Text: "do it"})
		if session.reply == nil || session.reply.Info.Completed() {
			s.startIfIdle(session)
		}
	case "move": // to another folder
		session.info.Directory = rest
	case "unseen": // a prompt whose events are still on their way
		s.cutAt = s.now
		s.store(session, prompt(rest), api.Part{Type: api.PartText, Text: "do it"})
		s.cutAt = time.Time{}
	case "note":
		s.store(session, prompt("agent=plugin"), api.Part{Type: api.PartText, Ignored: true})
	case "compact":
		s.store(session, prompt(""), api.Part{Type: api.PartCompaction, Auto: rest == "auto"})
		s.answer(session)
	case "abort":
		if session.stopping = rest == "begins"; !session.stopping {
			s.abort(session)
		}
	case "subtask": // a slash command that runs in a subagent
		s.store(session, prompt(""), api.Part{Type: api.PartSubtask})
		s.answer(session)
	case "undo":
		session.info.Revert = &api.Revert{}
		if rest != "unseen" {
			s.emit(session, api.SessionUpdated{Session: session.info})
		}
	case "delete":
		s.emit(session, api.SessionDeleted{})
		delete(s.sessions, s.focus)
	case "escape":
		if rest == "elsewhere" {
			s.announce(session, api.Cancel{MessageID: session.reply.Info.ID, At: api.Millis(s.now.UnixMilli())})
		} else {
			s.step(Cancel{s.focus})
		}
	case "F5":
		s.step(RetryNow{s.focus})
	default:
		return false
	}
	return true
}

func (s *story) opencode(session *session, verb, rest string) (known bool) {
	switch verb {
	case "text":
		part := s.part(session, session.reply, api.Part{Type: api.PartText})
		s.emit(session, api.PartDelta{PartID: part.ID, Text: rest})
	case "tool": // STATUS NAME
		state, name, _ := strings.Cut(rest, " ")
		s.part(session, session.reply, api.Part{ID: session.reply.Info.ID + name, Type: api.PartTool, Tool: name, State: api.ToolState{Status: api.ToolStatus(state), Input: []byte(`{"for":"` + name + `"}`)}})
	case "task": // SESSION [fields]
		id, fields, _ := strings.Cut(rest, " ")
		call := api.Part{Type: api.PartTool, Tool: "task", State: api.ToolState{Status: api.ToolRunning, Input: []byte(`{"task":1}`)}}
		call.State.Metadata.SessionID = id
		child := s.session(id, s.focus)
		s.part(session, session.reply, call)
		s.store(child, prompt(fields), api.Part{Type: api.PartText})
		s.answer(child)
	case "background": // SESSION: a subagent whose task call has returned
		child := s.session(rest, s.focus)
		s.store(child, prompt(""), api.Part{Type: api.PartText})
		s.answer(child)
	case "ask":
		s.emit(session, api.RequestAsked{Request: api.Request{ID: "per_1", Permission: rest}})
	case "step", "empty":
		s.complete(session, map[string]string{"step": "tool-calls", "empty": "unknown"}[verb])
		s.answer(session)
	case "finish":
		s.complete(session, "stop")
		s.idle(session)
	case "retry": // WAIT MESSAGE
		wait, message, _ := strings.Cut(rest, " ")
		s.setStatus(session, api.Status{Type: api.Retry, Attempt: session.status.Attempt + 1, Message: message, Next: api.Millis(s.now.Add(s.duration(wait)).UnixMilli())})
	case "again": // OpenCode's own next try
		s.setStatus(session, api.Status{Type: api.Busy, Attempt: session.status.Attempt})
		s.part(session, session.reply, api.Part{Type: api.PartStepStart})
	case "fail":
		s.halt(session, s.failure(rest))
		s.windUp(session)
	case "halt":
		s.halt(session, s.failure(rest))
	case "windup":
		s.windUp(session)
	case "error":
		s.emit(session, api.SessionFailed{Error: s.failure(rest)})
	case "busy":
		s.setStatus(session, api.Status{Type: api.Busy})
	case "idle":
		s.idle(session)
	case "other": // another wrapper's continuation
		s.store(session, api.Prompt{MessageID: continuationID(session.reply.Info.ID), Agent: "build", Model: model("main")}, api.Part{Type: api.PartText, Metadata: api.PartMetadata{Turbo: true}})
		s.answer(session)
	case "fork": // into SESSION
		fork := s.session(rest, "")
		for _, entry := range session.messages {
			fork.messages = append(fork.messages, entry)
			s.emit(fork, api.MessageUpdated{Message: entry.Info})
			for _, part := range entry.Parts {
				s.emit(fork, api.PartUpdated{Part: part})
			}
		}
	default:
		return false
	}
	return true
}
