package opencode2

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// sessionEvents are the events about a session that no stored message covers.
var sessionEvents = map[string]func(*session, *v2.Event){
	"session.renamed":          func(s *session, e *v2.Event) { s.info.Title = e.Data.Title },
	"session.moved":            func(s *session, e *v2.Event) { s.info.Location = e.Data.Location },
	"session.agent.selected":   func(s *session, e *v2.Event) { s.info.Agent = e.Data.Agent },
	"session.model.selected":   func(s *session, e *v2.Event) { s.info.Model, s.newestSwitch = e.Data.Model, e.MessageID() },
	"session.metadata.updated": func(s *session, e *v2.Event) { s.info.Metadata = readMarks(e.Data.Metadata) },
	"session.revert.staged":    func(s *session, _ *v2.Event) { s.info.Revert = &struct{}{} },
	"session.revert.cleared":   func(s *session, _ *v2.Event) { s.info.Revert = nil },
	"session.revert.committed": func(s *session, _ *v2.Event) { s.info.Revert, s.inbox = nil, nil },
	"session.inbox.enqueued":   onEnqueued,
	"session.inbox.delivered":  onDelivered,
	"session.inbox.cancelled":  func(s *session, e *v2.Event) { s.withdraw(e.Data.InboxID) },
	// An execution counts only once it has delivered a prompt or begun a step.
	"session.execution.started": func(*session, *v2.Event) {},
	"session.tool.progress":     onCall(func(_ *session, c *call, e *v2.Event) { c.progress(readMetadata(e.Data.Metadata)) }),
	"permission.asked":          func(s *session, e *v2.Event) { s.ask(permissionRequest(e.Data.Permission)) },
	"permission.replied":        func(s *session, e *v2.Event) { s.answer(e.Data.RequestID) },
	"form.created":              func(s *session, e *v2.Event) { s.ask(formRequest(e.Data.Form)) },
	"form.replied":              func(s *session, e *v2.Event) { s.answer(e.Data.ID) },
	"form.cancelled":            func(s *session, e *v2.Event) { s.answer(e.Data.ID) },
	v2.GoalChanged:              onGoalChanged,
	"shell.created":             func(s *session, e *v2.Event) { s.addShell(e.Data.Info.Shell) },
	"experimental.job.updated":  func(s *session, e *v2.Event) { s.noteJob(e.Job(), e.Created.Time()) },
}

// turnEvents are the events that OpenCode also stores as messages.
var turnEvents = map[string]func(*session, *v2.Event){
	"session.execution.succeeded":   onFinished,
	"session.execution.failed":      onFinished,
	"session.execution.interrupted": onFinished,
	"session.synthetic":             onSynthetic,
	"session.step.started": func(s *session, e *v2.Event) {
		s.startStep(e.Data.StepID, e.Data.Model, e.Data.Agent, cmp.Or(e.Data.Started, e.Created).Time())
	},
	"session.compaction.started": func(s *session, e *v2.Event) {
		s.startCompaction(cmp.Or(e.Data.InputID, e.MessageID()), e.Data.Reason, e.Created.Time())
	},
	"session.step.ended":        onStep(onStepEnded),
	"session.step.failed":       onStep(onStepEnded),
	"session.compaction.ended":  onCompactionEnded,
	"session.compaction.failed": onCompactionEnded,
	"session.retry.scheduled": onStep(func(s *session, e *v2.Event) {
		s.scheduleRetry(v2.Retry{Attempt: e.Data.Attempt, At: e.Data.At, Error: e.Data.Error}, e.Created.Time())
	}),
	"session.reasoning.started": onStep(func(s *session, e *v2.Event) { s.step.enter(status.Thinking, e.Created.Time()) }),
	"session.text.started":      onStep(func(s *session, e *v2.Event) { s.step.enter(status.Working, e.Created.Time()) }),
	"session.reasoning.ended":   onStep(func(s *session, e *v2.Event) { s.step.reasoned = s.step.reasoned || e.Data.Text != "" }),
	"session.text.ended":        onStep(func(s *session, e *v2.Event) { s.step.addText(e.Data.Text) }),
	"session.tool.input.started": onStep(func(s *session, e *v2.Event) {
		s.step.enter(status.Working, e.Created.Time())
		s.step.openCall(e.Data.ID, e.Data.Name, e.Created.Time())
	}),
	"session.tool.called": onCall(func(s *session, c *call, e *v2.Event) {
		c.run(e.Data.Input, s.info.Location.Directory, e.Created.Time())
	}),
	"session.tool.success": onCall(onCallEnded),
	"session.tool.failed":  onCall(onCallEnded),
}

// deltaEvents are the pieces of a streaming reply.
var deltaEvents = []string{"session.text.delta", "session.reasoning.delta", "session.tool.input.delta", "session.compaction.delta"}

// serverEvents are the events that need no session to be known.
var serverEvents = map[string]func(*State, *v2.Event, time.Time){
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

func (s *session) addShell(info v2.Shell) {
	if s.shell(info.ID) != nil {
		return
	}
	added := shell{id: info.ID, tool: status.Tool{Name: shellTool, Command: adapt.Shorten(info.Command, adapt.KeptCommand), Since: info.Time.Started.Time()}}
	if info.Metadata.Background {
		added.kind = forUser
	}
	s.shells = append(s.shells, added)
}

// noteJob takes background work of any kind but shells and subagents, which have events of their own.
func (s *session) noteJob(job v2.Job, at time.Time) {
	known := s.shell(job.ID)
	switch {
	case job.Kind == shellTool || job.Kind == subagentTool:
	case job.Status == "running" && known == nil:
		s.shells = append(s.shells, shell{id: job.ID, kind: inBackground, tool: status.Tool{Name: job.Kind, Since: job.Time.Started.Time()}})
	case job.Status == "running":
		known.announceBy = time.Time{}
	case known != nil:
		known.announceBy = at.Add(announceTimeout)
	}
}

func readMarks(metadata json.RawMessage) (read v2.Marks) {
	// Other programs keep what they like there.
	_ = json.Unmarshal(metadata, &read)
	return read
}

func onEnqueued(s *session, e *v2.Event) {
	item := e.Data.Item
	item.ID, item.Time.Created = e.Data.InboxID, e.Created
	if !s.knowsOf(item.ID) && item.Type != moveItem {
		s.enqueue(s.rounds.take(promptIn(item)))
	}
}

func onDelivered(s *session, e *v2.Event) {
	if delivered, found := s.takeFromInbox(e.Data.InboxID); found && !s.covers(e) {
		if s.linedUp[delivered.id] {
			s.notePrompt(delivered)
		}
		s.deliver(delivered, e.Created.Time())
		if delivered.typed {
			s.forgetBefore(delivered)
		}
	}
}

func onFinished(s *session, e *v2.Event) {
	if e.Data.Reason == "shutdown" {
		s.suspend(e.Created.Time())
	} else {
		s.finish(e.MessageID(), strings.TrimPrefix(e.Type, "session.execution."), e.Data.Error, e.Created.Time())
	}
}

// onStep passes on only the events of the newest step. A turn begins by closing the calls that a crash left open in older ones.
func onStep(change func(*session, *v2.Event)) func(*session, *v2.Event) {
	return func(s *session, e *v2.Event) {
		if s.step != nil && s.step.id == e.Data.StepID {
			change(s, e)
		}
	}
}

// onCall passes on only the events of the newest step's open calls.
func onCall(change func(*session, *call, *v2.Event)) func(*session, *v2.Event) {
	return onStep(func(s *session, e *v2.Event) {
		if c := s.step.call(e.Data.ID); c != nil && !c.ended {
			change(s, c, e)
		}
	})
}

func onStepEnded(s *session, e *v2.Event) {
	s.endStep(e.Data.Finish, e.Data.Error, e.Data.Usage, e.Created.Time())
}

func onCompactionEnded(s *session, e *v2.Event) {
	// A manual compaction whose model cannot be found has started too, so there is always a step.
	if s.step != nil && s.step.compaction != "" {
		onStepEnded(s, e)
	}
}

func onCallEnded(s *session, c *call, e *v2.Event) {
	s.endCall(c, e.Data.ToolState)
	metadata := readMetadata(e.Data.Metadata)
	if metadata.Status == "running" && s.shell(metadata.ShellID) != nil {
		s.shell(metadata.ShellID).kind = inBackground
	}
	// On OpenCode 2.2 only its call tells of such a job, and only the message for the model of its end.
	if strings.HasPrefix(metadata.JobID, "image_") {
		job := v2.Job{ID: metadata.JobID, Kind: "image", Status: "running"}
		job.Time.Started = e.Created
		s.noteJob(job, e.Created.Time())
	}
}

// onSynthetic takes a message that OpenCode has stored without passing it through the inbox.
func onSynthetic(s *session, e *v2.Event) {
	var payload v2.Payload
	_ = json.Unmarshal(e.Data.Metadata, &payload.Metadata) // it may have none
	s.deliver(prompt{id: e.MessageID(), at: e.Created.Time(), restart: isRestartNotice(payload)}, e.Created.Time())
}
