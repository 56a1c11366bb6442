package opencode2

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// sessionEvents are the events about a session that no stored message covers.
var sessionEvents = map[string]func(*session, *event){
	"session.renamed":          func(s *session, e *event) { s.info.Title = e.Data.Title },
	"session.moved":            func(s *session, e *event) { s.info.Location = e.Data.Location },
	"session.agent.selected":   func(s *session, e *event) { s.info.Agent = e.Data.Agent },
	"session.model.selected":   func(s *session, e *event) { s.info.Model, s.newestSwitch = e.Data.Model, e.messageID() },
	"session.metadata.updated": func(s *session, e *event) { s.info.Metadata = readMarks(e.Data.Metadata) },
	"session.revert.staged":    func(s *session, _ *event) { s.info.Revert = &struct{}{} },
	"session.revert.cleared":   func(s *session, _ *event) { s.info.Revert = nil },
	"session.revert.committed": func(s *session, _ *event) { s.info.Revert, s.inbox = nil, nil },
	"session.inbox.enqueued":   onEnqueued,
	"session.inbox.delivered":  onDelivered,
	"session.inbox.cancelled":  func(s *session, e *event) { s.withdraw(e.Data.InboxID) },
	// An execution counts only once it has delivered a prompt or begun a step.
	"session.execution.started": func(*session, *event) {},
	"session.tool.progress":     onCall(func(_ *session, c *call, e *event) { c.progress(readMetadata(e.Data.Metadata)) }),
	"permission.asked":          func(s *session, e *event) { s.ask(e.Data.permission.request()) },
	"permission.replied":        func(s *session, e *event) { s.answer(e.Data.RequestID) },
	"form.created":              func(s *session, e *event) { s.ask(e.Data.Form.request()) },
	"form.replied":              func(s *session, e *event) { s.answer(e.Data.ID) },
	"form.cancelled":            func(s *session, e *event) { s.answer(e.Data.ID) },
	"shell.created":             func(s *session, e *event) { s.addShell(e.Data.Info) },
}

// turnEvents are the events that OpenCode also stores as messages.
var turnEvents = map[string]func(*session, *event){
	"session.execution.succeeded":   onFinished,
	"session.execution.failed":      onFinished,
	"session.execution.interrupted": onFinished,
	"session.synthetic":             func(s *session, e *event) { s.deliver(prompt{id: e.messageID()}, e.Created.Time()) },
	"session.step.started": func(s *session, e *event) {
		s.startStep(e.Data.StepID, e.Data.Model, e.Data.Agent, cmp.Or(e.Data.Started, e.Created).Time())
	},
	"session.compaction.started": func(s *session, e *event) {
		s.startCompaction(cmp.Or(e.Data.InputID, e.messageID()), e.Data.Reason, e.Created.Time())
	},
	"session.step.ended":        onStep(onStepEnded),
	"session.step.failed":       onStep(onStepEnded),
	"session.compaction.ended":  onCompactionEnded,
	"session.compaction.failed": onCompactionEnded,
	"session.retry.scheduled": onStep(func(s *session, e *event) {
		s.scheduleRetry(retry{e.Data.Attempt, e.Data.At, e.Data.Error}, e.Created.Time())
	}),
	"session.reasoning.started": onStep(func(s *session, e *event) { s.step.enter(status.Thinking, e.Created.Time()) }),
	"session.text.started":      onStep(func(s *session, e *event) { s.step.enter(status.Working, e.Created.Time()) }),
	"session.reasoning.ended":   onStep(func(s *session, e *event) { s.step.reasoned = s.step.reasoned || e.Data.Text != "" }),
	"session.text.ended":        onStep(func(s *session, e *event) { s.step.addText(e.Data.Text) }),
	"session.tool.input.started": onStep(func(s *session, e *event) {
		s.step.enter(status.Working, e.Created.Time())
		s.step.openCall(e.Data.ID, e.Data.Name, e.Created.Time())
	}),
	"session.tool.called":  onCall(func(s *session, c *call, e *event) { c.run(e.Data.Input, s.info.Location.Directory, e.Created.Time()) }),
	"session.tool.success": onCall(onCallEnded),
	"session.tool.failed":  onCall(onCallEnded),
}

// deltaEvents are the pieces of a streaming reply.
var deltaEvents = []string{"session.text.delta", "session.reasoning.delta", "session.tool.input.delta", "session.compaction.delta"}

// serverEvents are the events that need no session to be known.
var serverEvents = map[string]func(*State, *event, time.Time){
	"session.created":   (*State).created,
	"session.deleted":   (*State).deleted,
	"shell.exited":      (*State).shellEnded,
	"shell.deleted":     (*State).shellEnded,
	"config.updated":    (*State).reloaded,
	"model.updated":     (*State).reloaded,
	"agent.updated":     (*State).reloaded,
	"location.shutdown": (*State).reloaded,
}

func isRead(kind string) bool {
	return sessionEvents[kind] != nil || turnEvents[kind] != nil || serverEvents[kind] != nil || slices.Contains(deltaEvents, kind)
}

// unusedEvents are the other session events that this version knows of.
var unusedEvents = strings.Fields(`session.usage.updated session.usage.recorded session.instructions.updated session.step.streamed
	session.tool.input.ended session.shell.started session.shell.ended session.viewed session.archived session.unarchived
	session.permissions session.forked session.inbox.delivery.changed session.skill.activated session.message.content.updated`)

func (s *session) addShell(info shellInfo) {
	if s.shell(info.ID) != nil {
		return
	}
	added := shell{id: info.ID, tool: status.Tool{Name: shellTool, Command: activity.Shorten(info.Command, keptCommand), Since: info.Time.Started.Time()}}
	if info.Metadata.Background {
		added.kind = forUser
	}
	s.shells = append(s.shells, added)
}

func readMarks(metadata json.RawMessage) (read marks) {
	// Other programs keep what they like there.
	_ = json.Unmarshal(metadata, &read)
	return read
}

func onEnqueued(s *session, e *event) {
	if id := e.Data.InboxID; !s.reported[id] {
		s.enqueue(newPrompt(id, e.Data.Item.Type, e.Created.Time(), e.Data.Item.Payload))
	}
}

func onDelivered(s *session, e *event) {
	if delivered, found := s.takeFromInbox(e.Data.InboxID); found && !s.covers(e) {
		s.deliver(delivered, e.Created.Time())
		if delivered.typed {
			s.forgetBefore(delivered)
		}
	}
}

func onFinished(s *session, e *event) {
	if e.Data.Reason == "shutdown" {
		s.suspend(e.Created.Time())
	} else {
		s.finish(e.messageID(), strings.TrimPrefix(e.Type, "session.execution."), e.Data.Error, e.Created.Time())
	}
}

// onStep passes on only the events of the newest step. A turn begins by closing the calls that a crash left open in older ones.
func onStep(change func(*session, *event)) func(*session, *event) {
	return func(s *session, e *event) {
		if s.step != nil && s.step.id == e.Data.StepID {
			change(s, e)
		}
	}
}

// onCall passes on only the events of the newest step's open calls.
func onCall(change func(*session, *call, *event)) func(*session, *event) {
	return onStep(func(s *session, e *event) {
		if c := s.step.call(e.Data.ID); c != nil && !c.ended {
			change(s, c, e)
		}
	})
}

func onStepEnded(s *session, e *event) {
	s.endStep(e.Data.Finish, e.Data.Error, e.Data.usage, e.Created.Time())
}

func onCompactionEnded(s *session, e *event) {
	// A manual compaction whose model cannot be found has started too, so there is always a step.
	if s.step != nil && s.step.compaction != "" {
		onStepEnded(s, e)
	}
}

func onCallEnded(s *session, c *call, e *event) {
	s.endCall(c, e.Data.toolState)
	if metadata := readMetadata(e.Data.Metadata); metadata.Status == "running" && s.shell(metadata.ShellID) != nil {
		s.shell(metadata.ShellID).kind = inBackground
	}
}
