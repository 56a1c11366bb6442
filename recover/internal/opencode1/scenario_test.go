package opencode1

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact/facttest"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

var update = flag.Bool("update", false, "rewrite the indented lines of testdata/*.txt")

// beat is the time between two lines of a scenario, and between two recorded events, whatever the load was when
// they were recorded. It outlasts the pause that the client makes after a delta of a short stream.
const beat = 95 * time.Millisecond

// TestScenarios plays recorded events to the adapter, on a fake clock. In
// testdata/*.txt, "== NAME" begins a scenario. Each line after it is something that
// happens (see scenario.play), and below it, indented, are the facts, requests and answers that follow.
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
		var played []string
		for _, text := range strings.Split("\n"+string(content), "\n== ")[1:] {
			name, want, _ := strings.Cut(strings.TrimSpace(text)+"\n", "\n")
			got := want
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, func(t *testing.T) {
				// What follows must not depend on the server's clock.
				for _, ahead := range []time.Duration{time.Hour, -time.Hour, 0} {
					synctest.Test(t, func(t *testing.T) { got = runScenario(t, want, ahead) })
					if diff := gocmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" && !*update {
						t.Fatalf("with the server's clock %s ahead, -want +got:\n%s", ahead, diff)
					}
				}
			})
			played = append(played, "== "+name+"\n"+got)
		}
		if *update {
			if err := os.WriteFile(file, []byte(strings.Join(played, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

type scenario struct {
	t       *testing.T
	server  *server
	adapter fact.Adapter
	leave   func()
	checker *facttest.Checker
	// tape has the recorded lines that are yet to be played. times gives each recorded
	// time the one at which it was played, which is shift later.
	tape  []string
	times map[string]string
	shift int64
	// relayed makes the adapter take its server for one behind our plugin.
	relayed bool
	// focus is the session that lines are about.
	focus string

	mu         sync.Mutex
	transcript strings.Builder
	// hidden matches the output that the scenario is not about.
	hidden           *regexp.Regexp
	quiet, showParts bool
	positions        map[string]string
	lastHeard        time.Time
}

func runScenario(t *testing.T, script string, ahead time.Duration) string {
	s := &scenario{t: t, focus: "ses_01", times: map[string]string{}, positions: map[string]string{}}
	s.hidden = regexp.MustCompile(`^\S* ?(Connected|Disconnected|Described|ModelSet|Working|Wrote)\b`)
	s.server = newServer(s.note, ahead)
	listener := &http.Server{Handler: s.server}
	go listener.Serve(s.server)
	defer listener.Close()
	s.join()
	defer func() { s.leave() }()
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "\t") {
			continue
		}
		line, quiet := strings.CutSuffix(strings.TrimSpace(line), " quietly")
		s.locked(func() {
			s.quiet = quiet
			s.transcript.WriteString(line + map[bool]string{true: " quietly"}[quiet] + "\n")
		})
		verb, rest, _ := strings.Cut(line, " ")
		s.play(verb, rest)
		time.Sleep(beat)
		synctest.Wait()
	}
	return s.transcript.String()
}

func (s *scenario) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *scenario) note(text string) {
	s.locked(func() {
		if !s.showParts {
			text, _, _ = strings.Cut(text, "\n")
		}
		if !s.quiet && !s.hidden.MatchString(text) {
			for line := range strings.Lines(text) {
				s.transcript.WriteString("\t" + strings.TrimRight(line, " \n") + "\n")
			}
		}
	})
}

func (s *scenario) report(facts ...fact.Fact) {
	if err := s.checker.Check(facts...); err != nil {
		s.t.Error(err)
	}
	for _, f := range facts {
		s.locked(func() {
			if position := reflect.ValueOf(f.Body).FieldByName("Position"); position.IsValid() {
				s.positions[f.SessionID] = position.String()
			}
			if connected, ok := f.Body.(fact.Connected); ok {
				s.lastHeard = connected.LastHeard
			}
		})
		s.note(strings.TrimSpace(f.SessionID + " " + reflect.TypeOf(f.Body).Name() + " " + show(f.Body)))
	}
}

// join starts an adapter that knows nothing.
func (s *scenario) join() {
	transport := http.DefaultTransport.(*http.Transport)
	usual := transport.DialContext
	transport.DialContext = s.server.dial
	client, err := opencode.NewClient(opencode.Server{URL: "http://127.0.0.1"}, nil)
	if s.relayed {
		client = opencode.NewMovingClient(plugin.ClientName, 1, func() (opencode.Server, error) { return opencode.Server{URL: "http://127.0.0.1"}, nil }, nil)
	}
	transport.DialContext = usual
	s.must(err)
	s.checker = new(facttest.Checker)
	s.adapter = New(slog.New(slog.DiscardHandler), time.Now(), s.report).Connect(client)
	ctx, cancel := context.WithCancel(s.t.Context())
	var following sync.WaitGroup
	following.Go(func() { s.adapter.Follow(ctx) })
	s.leave = func() {
		cancel()
		following.Wait()
	}
	time.Sleep(time.Second)
}

func (s *scenario) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	s.must(err)
	return d
}

func (s *scenario) play(verb, rest string) {
	server := s.server
	switch verb {
	case "#":
	case "tape": // NAME of the recording
		content, err := os.ReadFile("testdata/" + rest + ".events")
		s.must(err)
		s.tape = slices.Collect(strings.Lines(string(content)))
	case "to", "before": // EVENT: plays the tape, see label. "to end" plays all of it.
		s.playTape(rest, verb == "to")
	case "send": // EVENT that is not on the tape, see madeUp
		s.sendMadeUp(rest)
	case "do": // COMMAND, see order
		s.perform(rest)
	case "in":
		s.focus = rest
	case "wait":
		time.Sleep(s.duration(rest))
	case "show": // a pattern for the only facts to show
		s.locked(func() { s.hidden = hideAllBut(rest) })
	case "show-parts": // of the prompts that are posted
		s.locked(func() { s.showParts = true })
	case "join": // as a wrapper that starts now
		s.leave()
		s.join()
	case "join-by-relay":
		s.leave()
		s.relayed = true
		s.join()
	case "version":
		server.change(func() { server.version = rest })
	case "cut", "crash":
		server.change(func() {
			if server.stream != nil {
				close(server.stream)
			}
			server.stream, server.down = nil, true
			if verb == "crash" {
				clear(server.statuses)
			}
		})
	case "mend":
		server.change(func() { server.down = false })
		time.Sleep(2 * time.Second)
	case "delay", "deliver": // events, while reads see the truth
		server.change(func() { server.delayed = verb == "delay" })
	case "foretell": // ID: that message's next event on the tape shows it as its last one does
		about := func(line string) bool {
			return strings.Contains(line, `message.updated {"sessionID":"ses_01","info":{"id":"`+rest+`"`)
		}
		first := slices.IndexFunc(s.tape, about)
		for _, line := range s.tape {
			if about(line) {
				s.tape[first] = line
			}
		}
	case "lose": // the delayed events
		server.change(func() { server.queue, server.delayed = nil, false })
	case "deliver-until": // TEXT: the delayed events up to the first that has it
		server.change(func() {
			at := slices.IndexFunc(server.queue, func(event string) bool { return strings.Contains(event, rest) })
			for _, event := range server.queue[:at+1] {
				server.stream <- event
			}
			server.queue = server.queue[at+1:]
		})
	case "fail": // the requests whose path has this text, or none
		server.change(func() { server.failing = rest })
	case "miss": // the requests whose path has this text get a 404, as from a proxy
		server.change(func() { server.missing = rest })
	case "hold": // the answers to the requests whose path has this text
		server.change(func() { server.held, server.release = rest, make(chan struct{}) })
	case "release":
		server.change(func() { close(server.release) })
	default:
		s.t.Fatalf("unknown verb %q", verb)
	}
}

func hideAllBut(pattern string) *regexp.Regexp {
	kinds := strings.Fields("Connected Disconnected Described ModelSet Prompted StepEnded Working Wrote WaitingToRetry TurnEnded")
	kinds = slices.DeleteFunc(kinds, regexp.MustCompile(pattern).MatchString)
	return regexp.MustCompile(`^\S* ?(` + strings.Join(append(kinds, "nothing"), "|") + `)\b`)
}

// label names an event for "to" and "before".
func label(event recorded) string {
	p := parse[properties](event.Properties)
	switch message, part := parse[v1.Message](p.Info), parse[v1.Part](p.Part); {
	case event.Type == "session.status":
		return string(parse[v1.Status](p.Status).Type)
	case event.Type == "message.updated" && message.Completed():
		return "completed"
	case event.Type == "message.updated":
		return message.ID
	case part.Type == v1.PartTool:
		return "tool " + string(part.State.Status)
	case part.Type != "":
		return string(part.Type)
	}
	return event.Type[strings.LastIndex(event.Type, ".")+1:]
}

func (s *scenario) playTape(until string, including bool) {
	for len(s.tape) > 0 {
		fields := strings.SplitN(s.tape[0], " ", 3)
		event := recorded{Type: fields[1], Properties: []byte(fields[2])}
		reached := label(event) == until && parse[properties](event.Properties).SessionID == s.focus
		if reached && !including {
			return
		}
		s.tape = s.tape[1:]
		time.Sleep(beat)
		at, _ := strconv.ParseInt(fields[0], 10, 64)
		s.shift = time.Now().UnixMilli() - at
		event.Properties = timestamp.ReplaceAllFunc(event.Properties, func(digits []byte) []byte { return []byte(s.playedTime(string(digits), at)) })
		s.emit(event)
		if reached {
			return
		}
	}
	if until != "end" {
		s.t.Fatalf("the tape has no further %q", until)
	}
}

// playedTime moves a recorded time to when it is first played. One that lay ahead stays as far ahead.
func (s *scenario) playedTime(digits string, arrival int64) string {
	if s.times[digits] == "" {
		at, _ := strconv.ParseInt(digits, 10, 64)
		s.times[digits] = fmt.Sprint(max(at, arrival) + s.shift)
	}
	return s.times[digits]
}

func (s *scenario) emit(event recorded) {
	s.server.change(func() {
		s.server.store(event)
		s.server.send(event)
	})
	synctest.Wait()
}

// madeUp are events in the shapes of the recorded ones. $1 and so on are the words after the name.
var madeUp = map[string][]string{
	"idle":          {`session.status "status": {"type": "idle"}`},
	"busy":          {`session.status "status": {"type": "busy"}`},
	"retry":         {`session.status "status": {"type": "retry", "attempt": 1, "message": "Overloaded", "next": $NOW}`},
	"error":         {`session.error "error": {"name": "$1", "data": {"message": "database is locked"}}`},
	"deleted":       {`session.deleted "info": {"id": "$S"}`},
	"disposed":      {`server.instance.disposed "directory": "/project"`},
	"session":       {`session.updated "info": {"id": "$S", "title": "$1", "time": {"created": 1, "updated": $NOW} $2}`},
	"message":       {userMessage},
	"old-message":   {strings.Replace(userMessage, "$NOW", "1", 1)},
	"reply":         {replyMessage + `"time": {"created": $NOW}}`},
	"answer":        {replyMessage + `"agent": "$3", "time": {"created": $NOW}}`},
	"aborted":       {replyMessage + `"error": {"name": "MessageAbortedError"}, "time": {"created": $NOW, "completed": $NOW}}`},
	"finished":      {replyMessage + `"finish": "stop", "summary": $3, "time": {"created": $NOW, "completed": $NOW}}`},
	"run-session":   {`session.updated "info": {"id": "$S", "permission": [{"permission": "plan_enter", "action": "deny"}], "time": {"created": 1, "updated": $NOW}}`},
	"failed":        {replyMessage + `"error": {"name": "APIError"}, "time": {"created": $NOW, "completed": $NOW}}`},
	"back":          {strings.Replace(userMessage, "reserve", "main", 1), userPart + `"text": "a note", "ignored": true}`},
	"edit":          {replyMessage + `"time": {"created": $NOW}}`, `message.part.updated "part": {"id": "prt$1", "messageID": "$1", "type": "tool", "tool": "$3", "state": {"status": "completed", "input": {"filePath": "a"}}}`},
	"structured":    {replyMessage + `"structured": {}, "time": {"created": $NOW, "completed": $NOW}}`},
	"echo":          {`tui.command.execute "command": "opencode-turbo.echo.$1"`},
	"slow-message":  {strings.Replace(userMessage, "$NOW", "$EARLIER", 1)},
	"removed":       {`message.removed "messageID": "$1"`},
	"asked":         {`permission.asked "id": "$1", "permission": "bash", "tool": {"messageID": "$2"}`},
	"rejected":      {`permission.replied "requestID": "$1", "reply": "reject"`},
	"allowed":       {`permission.replied "requestID": "$1", "reply": "once"`},
	"called":        {replyMessage + `"agent": "$3", "finish": "tool-calls", "time": {"created": $NOW, "completed": $NOW}}`},
	"blank":         {replyMessage + `"summary": $3, "time": {"created": $NOW, "completed": $NOW}}`},
	"tool":          {`message.part.updated "part": {"id": "prt$1$2", "messageID": "$1", "type": "tool", "tool": "$2", "state": {"status": "$3", "input": {}}}`},
	"text":          {userPart + `"text": "$2", "time": {"start": $NOW, "end": $NOW}}`},
	"compaction":    {userMessage, `message.part.updated "part": {"id": "prt$1", "messageID": "$1", "type": "compaction", "auto": $3}`},
	"hidden":        {strings.Replace(userMessage, "reserve", "$3", 1), userPart + `"text": "go on", "synthetic": true}`},
	"lent":          {userMessage, userPart + `"synthetic": true, "metadata": {"opencodeTurbo": true, "opencodeTurboOwn": {"version": 1, "providerID": "test", "modelID": "main"}}}`},
	"old-failure":   {replyMessage + `"error": {"name": "APIError"}, "time": {"created": 1, "completed": $NOW}}`},
	"wrong-session": {`session.updated "info": {"id": "ses_99"}`},
	"patch":         {`message.part.updated "part": {"id": "prt$1patch", "messageID": "$1", "type": "patch"}`},
	"bad-call":      {replyMessage + `"finish": "error", "time": {"created": $NOW, "completed": $NOW}}`},
	"attachment":    {`message.part.updated "part": {"id": "prt$1", "messageID": "$1", "type": "tool", "state": {"attachments": [{"mime": "image/png"}]}}`},
	"shell": {userMessage, userPart + `"synthetic": true, "text": "` + shellText + `"}`,
		strings.NewReplacer("$1", "$2", "$2", "$1").Replace(replyMessage) + `"time": {"created": $NOW, "completed": $NOW}}`},
	"part":    {userPart + `"text": "do it"}`},
	"prompt":  {userMessage, userPart + `"text": "do it"}`},
	"note":    {userMessage, userPart + `"text": "a note", "ignored": true}`},
	"ours":    {userMessage, userPart + `"text": "Notice", "synthetic": true, "metadata": {"opencodeTurbo": true}}`},
	"subtask": {userMessage, `message.part.updated "part": {"id": "prt$1", "messageID": "$1", "type": "subtask"}`},
}

const (
	userMessage  = `message.updated "info": {"id": "$1", "role": "user", "agent": "$2", "model": {"providerID": "test", "modelID": "reserve"}, "time": {"created": $NOW}}`
	replyMessage = `message.updated "info": {"id": "$1", "role": "assistant", "parentID": "$2", `
	userPart     = `message.part.updated "part": {"id": "prt$1", "messageID": "$1", "type": "text", `
)

func (s *scenario) sendMadeUp(line string) {
	words := append(strings.Fields(line), "", "", "")
	if madeUp[words[0]] == nil {
		s.t.Fatalf("unknown event %q", words[0])
	}
	fill := strings.NewReplacer("$S", s.focus, "$NOW", fmt.Sprint(time.Now().UnixMilli()), "$EARLIER", fmt.Sprint(time.Now().UnixMilli()-3000),
		"$1", words[1], "$2", words[2], "$3", words[3])
	for _, template := range madeUp[words[0]] {
		kind, fields, _ := strings.Cut(fill.Replace(template), " ")
		time.Sleep(time.Millisecond)
		s.emit(recorded{Type: kind, Properties: fmt.Appendf(nil, `{"sessionID": %q, %s}`, s.focus, fields)})
	}
}

// order reads a command. One about a position takes the last that was reported.
func (s *scenario) order(line string) fact.Order {
	name, argument, _ := strings.Cut(line, " ")
	position := s.positions[s.focus]
	resume := fact.Continue{After: position, Model: mainModel, Line: "Line", Notice: "Notice"}
	switch name {
	case "catch-up": // [SESSION...]
		return fact.CatchUp{Since: s.lastHeard.Add(-inFlightMargin), Sessions: strings.Fields(argument)}
	case "catch-up-after-crash":
		return fact.CatchUp{Since: s.lastHeard.Add(-inFlightMargin), Sessions: strings.Fields(argument), AfterCrash: true}
	case "check": // [POSITION]
		return fact.Check{Position: cmp.Or(argument, position)}
	case "check-waits": // SESSION...
		return fact.Check{Position: position, Running: strings.Fields(argument)}
	case "check-other-work": // DURATION to look back
		return fact.Check{Position: position, OtherWorkSince: time.Now().Add(-s.duration(argument))}
	case "continue": // [POSITION]
		resume.After = cmp.Or(argument, position)
	case "restart": // POSITION
		resume.After, resume.Stored = argument, true
	case "continue-low":
		resume.Variant = "low"
	case "fall-back-high":
		resume.Model, resume.Variant = spareModel, "high"
	case "continue-chosen":
		resume.Model, resume.Chosen = spareModel, true
	case "fall-back":
		resume.Model, resume.Message = spareModel, "go"
	case "continue-paused", "continue-with-result": // SUBAGENT
		resume.Subagents = []fact.Subagent{{SessionID: argument, Continued: name == "continue-with-result"}}
	default:
		order := map[string]fact.Order{
			"give-back": fact.GiveBack{}, "catalog": fact.ReadCatalog{}, "load": fact.Load{}, "forget": fact.Forget{}, "interrupt": fact.Interrupt{},
			"compact": fact.Compact{After: position, Model: spareModel}, "tell": fact.Tell{Position: position, Line: "Line", Notice: "Notice"},
			"mark-cancel": fact.MarkCancel{Cancel: api.Cancel{MessageID: position, At: 1}}, "toast": fact.Toast{Message: argument},
			"mark-countdown": fact.MarkCountdown{Countdown: api.Countdown{MessageID: position, Due: 1, Attempt: 2, Model: spareModel}},
		}[name]
		if order == nil {
			s.t.Fatalf("unknown command %q", name)
		}
		return order
	}
	return resume
}

func (s *scenario) perform(line string) {
	command := fact.Command{Directory: folder, SessionID: s.focus}
	line, calledOff := strings.CutSuffix(line, " called off")
	if calledOff {
		closed := make(chan struct{})
		close(closed)
		command.CalledOff = closed
	}
	s.locked(func() { command.Do = s.order(line) })
	if _, forgets := command.Do.(fact.Forget); forgets {
		s.checker.Forget(s.focus)
	}
	go func() {
		answer := s.adapter.Perform(s.t.Context(), command)
		switch command.Do.(type) {
		case fact.Check:
			s.note(fmt.Sprint("answer: ", []string{"NewerPrompt", "NewerStep", "Same", "Continuation"}[answer.Reading.Newest], " ", show(answer)))
		case fact.Interrupt:
			s.note("answer: " + cmp.Or(show(answer), "not ours"))
		default:
			if text := show(answer); text != "" {
				s.note("answer: " + text)
			}
		}
	}()
}

// names spell out the facts' numbered values, from zero on.
var names = map[reflect.Type]string{
	reflect.TypeFor[fact.Author]():   "ByOpenCode ByUser ByRecovery",
	reflect.TypeFor[fact.Outcome]():  "Answered Failed Stopped Refused CutOff NotStarted",
	reflect.TypeFor[fact.StepKind](): "- Compaction Empty",
	reflect.TypeFor[fact.Finish]():   "- NoText Length LengthAgain FinishError Filtered NoSummary",
	reflect.TypeFor[fact.Newest]():   "- - - -",
}

// show prints the fields of a struct that are set. It leaves out times in the past, and what changes with each recording.
func show(value any) string {
	var fields []string
	for field, v := range reflect.ValueOf(value).Fields() {
		text := showValue(v)
		switch {
		case text == "" || text == "-" || slices.Contains([]string{"Digest", "ResponseHeaders", "ResponseBody", "Directory", "LastHeard"}, field.Name):
		case field.Name == "Text" && field.Index[0] > 1 && text == "do it": // every made-up prompt has it
		case field.Name == "Offset" && time.Duration(v.Int()) < 2*time.Second:
		case names[v.Type()] != "" || field.Anonymous:
			fields = append(fields, strings.Trim(text, "{}"))
		case v.Kind() == reflect.Bool:
			fields = append(fields, field.Name)
		default:
			fields = append(fields, field.Name+"="+text)
		}
	}
	return strings.Join(fields, " ")
}

func showValue(v reflect.Value) string {
	if list := names[v.Type()]; list != "" {
		return strings.Fields(list)[v.Int()]
	}
	if v.IsZero() {
		return ""
	}
	var items []string
	switch value := v.Interface().(type) {
	case time.Time:
		if !value.After(time.Now()) {
			return ""
		}
		return "in " + time.Until(value).Round(time.Minute).String()
	case api.Error:
		message, _, _ := strings.Cut(value.Data.Message, "\n")
		return fmt.Sprintf("%s(%.30s)", value.Name, message)
	case api.Model:
		return value.ModelID
	case error, json.RawMessage:
		return fmt.Sprintf("%s", value)
	case map[string]time.Time:
		for id, at := range value {
			items = append(items, id+" "+showValue(reflect.ValueOf(at)))
		}
		return strings.Join(items, ", ")
	}
	switch v.Kind() {
	case reflect.Struct:
		if text := show(v.Interface()); text != "" {
			return "{" + text + "}"
		}
		return ""
	case reflect.Slice:
		for _, item := range v.Seq2() {
			items = append(items, showValue(item))
		}
		return strings.Join(items, ",")
	}
	return fmt.Sprint(v.Interface())
}
