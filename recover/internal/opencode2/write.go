package opencode2

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// windUpTimeout is how long an interrupted turn may take to report its end.
	windUpTimeout = 10 * time.Second
)

// newSynthetic returns a message for the model, of which the user sees only line.
// Its text is never empty, because providers refuse that or drop the message.
func newSynthetic(id, line string, paragraphs ...string) v2.Synthetic {
	text := strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
	return v2.Synthetic{ID: id, Description: line, Text: cmp.Or(text, "Continue."), Metadata: map[string]bool{ourMark: true}, Delivery: "steer", Resume: true}
}

// writer carries out one command that changes a session.
type writer struct {
	*adapter
	known *session
	id    string
	// isCalledOff reports whether a Withdraw waits behind the command.
	isCalledOff func() bool
}

// mayResume returns fact.ErrMovedOn unless the session's turn has ended at after, and nothing has been undone.
func (w writer) mayResume(l look, after string) error {
	if w.newestOf(l, after) != fact.Same || l.active || l.info.Revert != nil {
		return fact.ErrMovedOn
	}
	return nil
}

// stillWanted repeats that check just before a write, with the events that have come since the read.
func (w writer) stillWanted(l look, after string) (err error) {
	w.locked(func() {
		s := w.known
		movedOn := s.position != after && s.position != l.position || s.info.Revert != nil
		if w.isCalledOff() || s.knowledge == current && movedOn {
			err = fact.ErrMovedOn
		}
	})
	return err
}

// prepare gives the session the model that the turn is to go on with, and its environment.
func (w writer) prepare(ctx context.Context, l look, after string, model choice) error {
	if err := w.stillWanted(l, after); err != nil {
		return err
	}
	if err := w.giveEnvironment(ctx, w.id); err != nil {
		return err
	}
	if err := w.useModel(ctx, l.session, model); err != nil {
		return err
	}
	return w.stillWanted(l, after)
}

func (w writer) post(ctx context.Context, message v2.Synthetic) error {
	w.locked(func() { w.known.posted[message.ID] = true })
	return w.api.Post(ctx, w.id, message)
}

// resume posts the continuation of a turn that has ended.
func (w writer) resume(ctx context.Context, order fact.Continue) error {
	l, err := w.look(ctx, w.id)
	if err != nil {
		return err
	}
	if order.GoalID != "" {
		return w.resumeGoal(ctx, l, order)
	}
	id := order.After + continueSuffix
	_, waits := l.pending(id)
	switch {
	case waits && !l.active && l.info.Revert == nil && w.newestOf(l, order.After) == fact.Continuation:
		// It was stored and never started. Posting it again only starts it.
	case l.stored(id):
		// Another wrapper was first. A repeat would add an empty turn that succeeds.
		return nil
	default:
		if err := w.mayResume(l, order.After); err != nil {
			return err
		}
	}
	message, err := w.prepareContinuation(ctx, l, id, order)
	if err != nil {
		return err
	}
	return w.post(ctx, message)
}

// prepareContinuation prepares the session and its subagents, and returns the message to post.
func (w writer) prepareContinuation(ctx context.Context, l look, id string, order fact.Continue) (v2.Synthetic, error) {
	subagents, err := w.handBack(ctx, order.Subagents)
	if err == nil {
		err = w.prepare(ctx, l, order.After, choice{order.Model, order.Variant, order.Chosen})
	}
	return newSynthetic(id, order.Line, order.Notice, order.Message, subagents), err
}

// compact asks for a compaction, with a message behind it that goes on with the work.
func (w writer) compact(ctx context.Context, order fact.Compact) error {
	l, err := w.look(ctx, w.id)
	if err != nil || l.stored(order.After+compactSuffix) {
		return err
	}
	// A compaction would also delete undone messages for good.
	if err := w.mayResume(l, order.After); err != nil {
		return err
	}
	if err := w.prepare(ctx, l, order.After, choice{model: order.Model, variant: order.Variant}); err != nil {
		return err
	}
	if !l.end.InCompaction {
		// It goes first and waits in the queue, so that it cannot start a turn after a stop.
		message := newSynthetic(order.After+resumeSuffix, order.Line, order.Notice)
		message.Delivery, message.Resume = "queue", false
		err = w.post(ctx, message)
	}
	if err == nil {
		err = w.stillWanted(l, order.After)
	}
	if err == nil {
		err = w.api.Compact(ctx, w.id, order.After+compactSuffix)
	}
	if err != nil {
		return errors.Join(err, w.withdraw(ctx))
	}
	return nil
}

// tell posts a message for the next step of a running turn.
func (w writer) tell(ctx context.Context, order fact.Tell) error {
	l, err := w.look(ctx, w.id)
	id := order.Position + subagentsTag(order.Subagents) + tellSuffix
	if err != nil || l.stored(id) {
		return err
	}
	if l.phase != running || w.newestOf(l, order.Position) == fact.NewerPrompt {
		return fact.ErrMovedOn
	}
	subagents, err := w.handBack(ctx, order.Subagents)
	if err != nil {
		return err
	}
	// It must not start a turn if this one has ended meanwhile.
	message := newSynthetic(id, order.Line, order.Notice, subagents)
	message.Resume = false
	return w.post(ctx, message)
}

// withdraw deletes every message of ours from the inbox.
func (w writer) withdraw(ctx context.Context) error {
	inbox, err := w.api.Inbox(ctx, w.id)
	for _, item := range inbox {
		if promptIn(item).by == fact.ByRecovery {
			err = errors.Join(err, w.api.DeleteFromInbox(ctx, w.id, item.ID))
		}
	}
	return err
}

// upholdStop keeps a message of ours that was in the inbox at a stop from undoing
// that stop: the TUI's Esc Esc asks OpenCode to go on with what is in the inbox.
// It returns a command to withdraw the message, or to stop the turn that it has started.
func (s *session) upholdStop(e *v2.Event) *fact.Command {
	command := &fact.Command{Directory: s.info.Location.Directory, SessionID: s.info.ID}
	switch e.Type {
	case "session.execution.interrupted", "session.execution.failed", "session.execution.succeeded":
		for _, p := range s.inbox {
			if s.phase == ended && s.posted[p.id] && (s.end.Outcome == fact.Stopped || !p.wakes) {
				command.Do = fact.Withdraw{}
				s.overtaken = s.overtaken || s.end.Outcome == fact.Stopped
			}
		}
		// The user's own pending prompt is a reason to go on.
		for _, p := range s.inbox {
			s.overtaken = s.overtaken && p.by != fact.ByUser
		}
	case "session.inbox.enqueued":
		s.overtaken = false
		// OpenCode itself posts the round with which we resume a goal.
		if p, _ := s.pending(e.Data.InboxID); p.round == resumedRound && p.by == fact.ByRecovery {
			s.posted[p.id] = true
		}
	case "session.inbox.delivered", "session.inbox.cancelled":
		if s.overtaken && s.posted[e.Data.InboxID] && s.phase == running {
			command.Do, s.overtaken = fact.Interrupt{}, false
		}
		delete(s.posted, e.Data.InboxID)
	}
	if command.Do == nil {
		return nil
	}
	return command
}

// interrupt stops the session's turn, and reports whether it was this request that did.
// Of two interrupts at once, OpenCode answers true to only one.
func (a *adapter) interrupt(ctx context.Context, id string) (ours bool, err error) {
	var before string
	a.locked(func() { before = a.session(id).end.Position })
	interrupted, err := a.api.Interrupt(ctx, id)
	if err != nil || !interrupted {
		return false, err
	}
	// The answer comes before the turn has wound up.
	for timeout := time.After(windUpTimeout); ; {
		var end fact.TurnEnded
		var reported bool
		var changed <-chan struct{}
		a.locked(func() {
			s := a.session(id)
			end, reported, changed = s.end, !time.Now().Before(s.pauseDue()), a.changed
		})
		if end.Position != before && reported {
			return end.Outcome == fact.Stopped, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false, ctx.Err()
		case <-timeout:
			return true, a.load(ctx, id)
		}
	}
}
