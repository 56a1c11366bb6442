package opencode2

import (
	"context"
	"errors"
	"slices"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// look is a fresh view of a session, which changes nothing that is known of it.
type look struct {
	*session
	messages []v2.Message
	// active means that the server runs a turn in it.
	active bool
}

func (a *adapter) look(ctx context.Context, id string) (look, error) {
	r, err := a.read(ctx, id, newestPage, isFromUser)
	if err != nil {
		return look{}, err
	}
	s := newSession(id)
	s.replay(r, time.Now())
	return look{s, r.messages, r.active}, nil
}

func (l look) toolRunning() bool { return l.step != nil && l.step.toolRunning() }

// stored reports whether the session holds a message with that id, be it in the inbox.
func (l look) stored(id string) bool { return l.knowsOf(id) }

// compare says what the session ends in. told reports whether the adapter knew of a prompt before this look.
func (l look) compare(position string, told func(id string) bool) fact.Newest {
	continuation := position + continueSuffix
	for _, p := range l.inbox {
		if p.wakes && p.id != continuation && p.id != position && (!p.queued || !told(p.id)) {
			return fact.NewerPrompt
		}
	}
	at := slices.IndexFunc(l.messages, func(m v2.Message) bool { return m.ID == position })
	// The inbox survives a stop, so a continuation may wait there behind a later end.
	endedSince := at >= 0 && slices.ContainsFunc(l.messages[at+1:], func(m v2.Message) bool { return m.Type == "idle" && m.Outcome != "succeeded" })
	_, continuationWaits := l.pending(continuation)
	switch {
	case l.position == continuation && !endedSince, l.position == position && continuationWaits:
		return fact.Continuation
	case l.position == position:
		return fact.Same
	case at < 0:
		return fact.NewerPrompt
	}
	for _, m := range l.messages[at+1:] {
		if (m.Type != "compaction" || m.Reason == "manual") && newPrompt(m.ID, m.Type, time.Time{}, m.Payload).wakes {
			return fact.NewerPrompt
		}
	}
	return fact.NewerStep
}

// newestOf is compare, with what the engine has been told.
func (a *adapter) newestOf(l look, position string) (newest fact.Newest) {
	a.locked(func() { newest = l.compare(position, a.session(l.info.ID).knowsOf) })
	return newest
}

func (a *adapter) check(ctx context.Context, id string, order fact.Check) (result fact.Reading, err error) {
	// The session itself is read last, so that its state is the freshest.
	result.NextTry = map[string]time.Time{}
	noteWait := func(l look) {
		if wait, waiting := l.progress(time.Now()).(fact.WaitingToRetry); waiting {
			result.NextTry[l.info.ID] = wait.Next
		}
	}
	for _, other := range order.Running {
		if other == id {
			continue
		}
		if l, err := a.look(ctx, other); err == nil {
			noteWait(l)
			result.ToolRunning = result.ToolRunning || l.toolRunning()
		} else if !errors.Is(err, v2.ErrNoSession) {
			return result, err
		}
	}
	if !order.OtherWorkSince.IsZero() {
		if result.OtherWork, err = a.otherWork(ctx, id, order.OtherWorkSince); err != nil {
			return result, err
		}
	}
	if order.Goal {
		if result.Goal, err = a.checkGoal(ctx, id); err != nil {
			return result, err
		}
	}
	l, err := a.look(ctx, id)
	if err != nil {
		return result, err
	}
	if slices.Contains(order.Running, id) {
		noteWait(l)
	}
	result.Newest = a.newestOf(l, order.Position)
	if result.Newest == fact.Continuation && a.neverStarted(l, order.Position+continueSuffix) {
		result.Newest = fact.Same
	}
	result.Running, result.Undone, result.Cancel = l.active, l.info.Revert != nil, l.info.Metadata.Cancel
	result.ToolRunning = result.ToolRunning || l.toolRunning()
	return result, nil
}

// checkGoal reads a session's goal afresh. Its round is the one that the engine has been told.
func (a *adapter) checkGoal(ctx context.Context, id string) (result fact.Goal, err error) {
	info, err := a.api.Session(ctx, id)
	if err != nil {
		return result, err
	}
	goal, err := a.api.Goal(ctx, info.Location.Directory, id)
	a.locked(func() { result = goalFact(goal, a.session(id).rounds.count) })
	return result, err
}

// neverStarted reports whether a message that we posted lies in the inbox of an idle session, as it
// does if the service died just after storing it. It then counts as not sent. The engine would give up on a
// stored one after a gap, in case it missed a stop, but OpenCode 2 stores the end of every turn that was stopped.
func (a *adapter) neverStarted(l look, id string) bool {
	var ours bool
	a.locked(func() { ours = a.session(l.info.ID).posted[id] })
	_, waits := l.pending(id)
	return ours && waits && !l.active
}

// otherWork gives fact.Reading.OtherWork.
func (a *adapter) otherWork(ctx context.Context, id string, since time.Time) (bool, error) {
	own, err := a.api.Session(ctx, id)
	if err != nil {
		return false, err
	}
	others, err := a.api.SessionsIn(ctx, own.Location.Directory, since)
	if err != nil {
		return false, err
	}
	for _, other := range others {
		if other.ID == id || other.ParentID != "" || other.ID == own.ParentID || other.Time.Updated.Time().Before(since) {
			continue
		}
		isEarlier := func(m v2.Message) bool { return m.Time.Created.Time().Before(since) }
		messages, err := a.readMessages(ctx, other.ID, "", wholeTurn, isEarlier)
		if err != nil || changedFilesUnhindered(slices.DeleteFunc(messages, isEarlier)) {
			return err == nil, err
		}
	}
	return false, nil
}

// changedFilesUnhindered reports whether, after one of the user's prompts, a call changed files before any request failed.
func changedFilesUnhindered(messages []v2.Message) bool {
	changesFiles := func(p v2.Part) bool { return p.State.Status == "completed" && slices.Contains(fileTools, p.Name) }
	unhindered := false
	for _, m := range messages {
		switch {
		case isFromUser(m):
			unhindered = true
		case m.Type == "idle" && m.Outcome != "succeeded", m.Retry != nil:
			unhindered = false
		case unhindered && slices.ContainsFunc(m.Content, changesFiles):
			return true
		}
	}
	return false
}
