package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const folder = "/project"

// world plays OpenCode's part for an Engine: it sends events in the order that
// the real one was measured to, and performs the engine's actions.
type world struct {
	engine   *Engine
	now      time.Time
	sessions map[string]*session
	serial   int

	// done are the actions that would change a session, and toasts.
	done    []Action
	pending []Action
	// slow are the kinds of action that wait in held.
	slow map[string]bool
	held []Action

	cutAt                 time.Time
	readsFail, postsStall bool
}

type session struct {
	info     api.Session
	status   api.Status
	messages []*api.Entry
	// reply is the newest assistant message.
	reply *api.Entry
	// stopping means that an abort is at work, which makes another do nothing.
	stopping bool
}

func newWorld(settings config.Settings) *world {
	w := &world{engine: New(settings), now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC), sessions: map[string]*session{}, slow: map[string]bool{}}
	w.step(Offered{folder, api.Catalog{Models: []api.Model{model("main"), model("spare"), model("reserve")}, PinnedAgents: []string{"pinned"}}})
	w.step(Event{Body: api.Connected{Version: "1.19.5"}})
	return w
}

func model(id string) api.Model { return api.Model{ProviderID: "test", ModelID: id} }

func (w *world) step(input Input) { w.pending = append(w.pending, w.engine.Step(w.now, input)...) }

func (w *world) emit(s *session, body api.Body) {
	if w.cutAt.IsZero() {
		w.step(Event{Directory: cmp.Or(s.info.Directory, folder), SessionID: s.info.ID, Body: body})
	}
}

// stamp gives each message and part an id and a millisecond of its own.
func (w *world) stamp(prefix string) (string, api.Millis) {
	w.serial++
	w.now = w.now.Add(time.Millisecond)
	return fmt.Sprintf("%s_%04d", prefix, w.serial), api.Millis(w.now.UnixMilli())
}

func (w *world) session(id, parent string) *session {
	if w.sessions[id] == nil {
		w.sessions[id] = &session{info: api.Session{ID: id, ParentID: parent, Title: id}, status: api.Status{Type: api.Idle}}
		w.emit(w.sessions[id], api.SessionUpdated{Session: w.sessions[id].info})
	}
	return w.sessions[id]
}

func (w *world) setStatus(s *session, status api.Status) {
	s.status = status
	w.emit(s, api.StatusChanged{Status: status})
}

func (w *world) idle(s *session) { w.setStatus(s, api.Status{Type: api.Idle}) }

func (w *world) part(s *session, entry *api.Entry, part api.Part) api.Part {
	if part.ID == "" {
		part.ID, _ = w.stamp("prt")
	}
	part.MessageID = entry.Info.ID
	entry.Parts = append(slices.DeleteFunc(entry.Parts, func(p api.Part) bool { return p.ID == part.ID }), part)
	w.emit(s, api.PartUpdated{Part: part})
	return part
}

// store keeps a user message; one with a known id replaces that message's fields.
func (w *world) store(s *session, prompt api.Prompt, parts ...api.Part) {
	entry := &api.Entry{}
	if at := slices.IndexFunc(s.messages, func(e *api.Entry) bool { return e.Info.ID == prompt.MessageID }); at >= 0 {
		entry = s.messages[at]
	} else {
		s.messages = append(s.messages, entry)
	}
	entry.Info = api.Message{Role: "user", Agent: prompt.Agent, System: prompt.System, Format: prompt.Format}
	entry.Info.Asked.Model, entry.Info.Asked.Variant = prompt.Model, prompt.Variant
	if entry.Info.ID, entry.Info.Time.Created = w.stamp("msg"); prompt.MessageID != "" {
		entry.Info.ID = prompt.MessageID
	}
	w.emit(s, api.MessageUpdated{Message: entry.Info})
	for _, p := range prompt.Parts {
		parts = append(parts, api.Part{ID: p.ID, Type: p.Type, Text: p.Text, Ignored: p.Ignored, Synthetic: p.Synthetic, Metadata: p.Metadata})
	}
	for _, part := range parts {
		w.part(s, entry, part)
	}
}

func (s *session) newestPrompt() *api.Entry {
	for _, entry := range slices.Backward(s.messages) {
		if entry.Info.FromUser() {
			return entry
		}
	}
	return nil
}

// answer begins a model step.
func (w *world) answer(s *session) {
	w.setStatus(s, api.Status{Type: api.Busy})
	prompt := s.newestPrompt()
	if prompt.Info.Asked.ModelID == "gone" {
		w.emit(s, api.SessionFailed{Error: api.Error{Name: "UnknownError", Data: api.ErrorData{Message: "Model not found: test/gone."}}})
		w.idle(s)
		return
	}
	s.reply = &api.Entry{Info: api.Message{Role: "assistant", ParentID: prompt.Info.ID, Model: prompt.Info.Asked.Model}}
	s.reply.Info.Summary = api.Flag(prompt.Parts[0].Type == api.PartCompaction)
	s.reply.Info.ID, s.reply.Info.Time.Created = w.stamp("msg")
	s.messages = append(s.messages, s.reply)
	w.emit(s, api.MessageUpdated{Message: s.reply.Info})
	w.emit(s, api.MessageUpdated{Message: prompt.Info})
	w.part(s, s.reply, api.Part{Type: api.PartStepStart})
}

func (w *world) startIfIdle(s *session) {
	if !s.status.Running() {
		w.answer(s)
	}
}

func (w *world) complete(s *session, finish string) {
	_, s.reply.Info.Time.Completed = w.stamp("")
	s.reply.Info.Finish = finish
	w.emit(s, api.MessageUpdated{Message: s.reply.Info})
}

// halt and windUp are the two halves of a failure.
func (w *world) halt(s *session, err api.Error) {
	s.reply.Info.Error = &err
	w.emit(s, api.SessionFailed{Error: err})
	w.idle(s)
}

func (w *world) windUp(s *session) {
	s.stopping = false
	w.complete(s, "")
	w.idle(s)
}

func (w *world) abort(s *session) {
	for _, id := range slices.Sorted(maps.Keys(w.sessions)) {
		if child := w.sessions[id]; child.info.ParentID == s.info.ID && child.status.Running() {
			w.abort(child)
		}
	}
	switch s.status.Type {
	case api.Idle:
		w.idle(s)
	case api.Busy:
		w.halt(s, api.Error{Name: "MessageAbortedError"})
		w.windUp(s)
	case api.Retry:
		w.windUp(s)
	}
}

func (s *session) read() api.Reading {
	reading := api.Reading{Session: s.info, Status: s.status}
	for _, entry := range s.messages {
		reading.Messages = append(reading.Messages, *entry)
	}
	if last := reading.Messages[len(reading.Messages)-1]; len(last.Info.Format) > 0 {
		reading.Messages, reading.Unreadable = nil, true
	}
	return reading
}

func (w *world) cut() {
	w.step(Event{Body: api.Disconnected{}})
	w.cutAt = w.now
}

func (w *world) mend() {
	since := w.cutAt
	w.cutAt = time.Time{}
	for _, id := range slices.Sorted(maps.Keys(w.sessions)) {
		if s := w.sessions[id]; len(s.messages) > 0 {
			w.emit(s, api.CaughtUp{Reading: s.read(), Since: since, Until: w.now})
		}
	}
	w.step(Event{Body: api.Connected{Version: "1.19.5"}})
}

// settle performs the engine's actions until there are no more.
func (w *world) settle() {
	for len(w.pending) > 0 {
		action := w.pending[0]
		w.pending = w.pending[1:]
		if w.slow[fmt.Sprintf("%T", action)] {
			w.held = append(w.held, action)
		} else {
			w.perform(action)
		}
	}
}

func (w *world) perform(action Action) {
	switch a := action.(type) {
	case Decision:
		return
	case Probe:
		probed := Probed{Ref: a.Ref, Failed: w.readsFail, Gone: w.sessions[a.SessionID] == nil}
		if !probed.Failed && !probed.Gone {
			if probed.Reading = w.sessions[a.SessionID].read(); a.Subagent != "" {
				probed.Reading.Status = w.sessions[a.Subagent].status
			}
		}
		w.step(probed)
		return
	case Post:
		w.step(Sent{a.Ref})
		w.store(w.sessions[a.SessionID], a.Prompt)
		if !a.Prompt.NoReply && !w.postsStall {
			w.startIfIdle(w.sessions[a.SessionID])
		}
	case Compact:
		s := w.sessions[a.SessionID]
		w.store(s, api.Prompt{Agent: s.newestPrompt().Info.Agent, Model: a.Model}, api.Part{Type: api.PartCompaction, Auto: a.Auto})
		w.startIfIdle(s)
	case Abort:
		s := w.sessions[a.SessionID]
		if !s.stopping {
			w.abort(s)
		}
		w.step(Aborted{a.Ref, s.reply.Info})
	case Announce:
		w.announce(w.sessions[a.SessionID], a.Cancel)
	case Publish:
		w.publish(w.sessions[a.SessionID], a.Countdown)
	}
	w.done = append(w.done, action)
}

func (w *world) announce(s *session, cancel api.Cancel) {
	s.info.Metadata.Cancel = cancel
	w.emit(s, api.SessionUpdated{Session: s.info})
}

func (w *world) publish(s *session, countdown api.Countdown) {
	s.info.Metadata.Countdown = countdown
	w.emit(s, api.SessionUpdated{Session: s.info})
}

// pass lets time go by, with a tick at each of the engine's deadlines and no other.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for w.settle(); ; w.settle() {
		deadline := w.engine.Deadline()
		if deadline.IsZero() || deadline.After(end) {
			break
		}
		if deadline.After(w.now) {
			w.now = deadline
		}
		w.step(Tick{})
	}
	if end.After(w.now) {
		w.now = end
	}
}
