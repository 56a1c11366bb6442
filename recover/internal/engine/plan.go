package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// maxProbes bounds the fresh reads before a post, and again those after it.
	maxProbes = 3
	// probeGap and confirmGap double with each read.
	probeGap   = time.Second
	confirmGap = 3 * time.Second
	// remoteGrace lets a wrapper on the server's machine go first. followerGrace
	// covers a leader that holds the lock and cannot act, after Ctrl+Z for one.
	remoteGrace   = 1500 * time.Millisecond
	followerGrace = 15 * time.Second
	// longWait is the wait after which the project may have moved on without this
	// session. It is a little over 30 minutes, so that the longest backoff is none.
	longWait = 30*time.Minute + 10*time.Second
)

type stage int

const (
	// waiting is for the due time, and then for a fresh read.
	waiting stage = iota
	// aborting is for our abort to take effect.
	aborting
	// posted is for the continuation to start a turn.
	posted
)

// plan is one pending recovery.
type plan struct {
	failure
	// anchor is the failed message, from which the continuation's ids derive.
	anchor string
	// prompt and reply are the session's newest as the plan knows them.
	prompt *activity.Prompt
	reply  *activity.Reply
	// idles is the number of idle events that the failure itself accounts for.
	idles int

	attempt int
	model   api.Model
	// chained marks a move along the fallback chain, and manual one that the user asked for.
	chained, manual bool
	// interrupts marks a plan that first ends OpenCode's retry wait, which is subagent's if that is set.
	interrupts bool
	subagent   string
	// preempted means that another's abort was already at work when ours arrived.
	preempted bool

	stage      stage
	since, due time.Time
	// request is the one in flight, or 0.
	request int
	probes  int
	// blind means that the stream broke after the post, so a stop may have gone unseen.
	blind bool
	// published is the countdown in the session's metadata, and adopted means that it is another wrapper's.
	published api.Countdown
	adopted   bool
	// userMovedOn means that the user has prompted another session in the folder.
	userMovedOn bool
}

func (e *Engine) newPlan(t *turn, f failure) *plan {
	t.ending = ending{}
	t.plan = &plan{failure: f, anchor: t.anchor(), prompt: t.Prompt, reply: t.Reply, idles: 1, since: e.now, due: e.now}
	return t.plan
}

// request numbers the plan's next request.
func (e *Engine) request(t *turn) Ref {
	e.serial++
	t.plan.request = e.serial
	return Ref{Directory: t.Directory, SessionID: t.ID, request: e.serial}
}

// dropIfOvertaken ends a plan that has succeeded, or that the user has made pointless.
func (e *Engine) dropIfOvertaken(t *turn) {
	p := t.plan
	if t.Prompt != p.prompt && t.Prompt != nil {
		switch {
		case t.Prompt.Author == activity.ByRecovery:
			// Ours or another wrapper's: either way it remains to see it start.
			if p.stage != posted {
				p.stage, p.request, p.probes, p.due = posted, 0, 0, e.now.Add(confirmGap)
			}
			p.prompt = t.Prompt
		case p.stage == aborting && t.Current() == p.reply:
			// Queued just before our abort, which leaves it for the continuation to answer.
			p.prompt = t.Prompt
			if t.Prompt.Asked.Model != p.failed {
				p.model = t.Prompt.Asked.Model
			}
		}
	}
	resumed := p.stage == posted && t.Prompt == p.prompt && t.Prompt.Author == activity.ByRecovery && t.Prompt.ID != p.anchor
	switch {
	case resumed && (t.Reply != p.reply || t.Prompt.Ran && t.Current() == nil):
		e.note(t, Decision{Message: "turn resumed", Model: t.Prompt.Asked.Model})
		t.plan = nil
	case t.Info.Revert != nil:
		e.stop(t, "undone")
	case t.Prompt != p.prompt || t.Reply != p.reply:
		e.note(t, Decision{Message: "recovery cancelled", Reason: "the session has a newer message"})
		t.plan = nil
	case p.stage == posted:
	case p.adopted && t.Info.Metadata.Countdown.MessageID != p.anchor:
		e.stop(t, "recovery cancelled")
	case p.interrupts && p.stage == waiting:
		if parked := e.parkedUnder(t); parked == nil || parked.Status.Next != t.parked.next {
			t.plan = nil
		}
	case p.reply != nil && p.reply.Completed() && !t.Status.Running() && t.Idles > p.idles:
		e.stop(t, "recovery cancelled")
	}
}

// advance takes the plan's next step, if it is time.
func (e *Engine) advance(t *turn) {
	p := t.plan
	switch {
	case p.request != 0:
		return
	case p.stage == aborting:
		e.awaitAbort(t)
		return
	case p.stage == waiting && p.probes == 0 && !p.interrupts && !p.manual:
		// Rests are shared, so the best model may have changed while we waited.
		if p.adopted {
			p.model, p.due = t.Info.Metadata.Countdown.Model, t.Info.Metadata.Countdown.Due.Time()
		} else if !p.chained {
			p.model = e.retryModel(t)
		} else if model, free, ok := e.bestModel(t); ok && (free.After(e.now) || p.due.After(e.now)) {
			p.model, p.due = model, free
		}
		e.publish(t)
	}
	if !e.reached(t, p.due.Add(e.grace(p))) {
		return
	}
	if p.stage == waiting && p.userMovedOn && !p.manual && e.now.Sub(p.since) > longWait {
		e.giveUp(t, "user-moved-on", p.verdict.Cause+"; not resumed, since you have worked in another session here", p.detail)
		return
	}
	probe := Probe{Ref: e.request(t)}
	if p.interrupts {
		probe.Subagent = p.subagent
	}
	e.act(probe)
}

func (e *Engine) grace(p *plan) time.Duration {
	switch {
	case p.manual || e.role == Leader:
		return 0
	case e.role == Remote:
		return remoteGrace
	}
	return followerGrace
}

// probed acts on a fresh read. Nothing is ever posted or aborted but from here.
func (e *Engine) probed(t *turn, result Probed) {
	p, reading := t.plan, result.Reading
	if result.Gone {
		e.end(t, "recovery cancelled", ending{state: status.Stopped, cause: "the session was deleted"}, "")
		return
	}
	if e.link != status.Online {
		return // it is read again after the catch-up
	}
	if e.heedAnnouncedCancel(t, reading.Session.Metadata.Cancel); t.plan == nil {
		return
	}
	p.probes++
	last, known := e.lastMessage(t, reading)
	switch {
	case result.Failed:
		e.probeAgain(t, "the server did not answer")
	case reading.Session.Revert != nil:
		e.stop(t, "undone")
	case !known && p.interrupts:
		e.putOffInterrupt(t)
	case !known && p.probes < maxProbes:
		// Its events are on their way, and will tell a prompt from a plugin's note.
		e.probeAgain(t, "")
	case !known:
		e.note(t, Decision{Message: "recovery ended", Reason: "a fresh read shows a newer message"})
		t.plan = nil
	case p.interrupts:
		e.abortIfStillParked(t, reading.Status)
	case reading.Status.Running():
		e.probeAgain(t, "the session stayed busy")
	case p.stage == waiting:
		p.probes = 0
		e.post(t)
	case p.probes >= maxProbes || p.blind && last == continuationID(p.anchor):
		e.giveUp(t, "not-started", p.verdict.Cause+"; the continuation did not start", p.detail)
	case last == continuationID(p.anchor):
		e.restart(t)
	case compacts(p):
		// It has no fixed id, so a second request could run it twice.
		e.probeAgain(t, "the compaction did not start")
	default:
		e.post(t) // it never arrived
	}
}

// lastMessage returns the id of the session's last message, and whether that
// is one that the plan knows. Anything else means that the session has moved on.
func (e *Engine) lastMessage(t *turn, reading api.Reading) (id string, known bool) {
	p := t.plan
	if reading.Unreadable {
		// It is a prompt with a format, which only its event can have told us of.
		return p.prompt.ID, len(p.prompt.Format) > 0 && !t.Answered()
	}
	for _, entry := range slices.Backward(reading.Messages) {
		isNote := entry.Info.FromUser() && len(entry.Parts) > 0 &&
			!slices.ContainsFunc(entry.Parts, func(part api.Part) bool { return !part.Ignored || part.Metadata.Turbo })
		if id = entry.Info.ID; !isNote {
			return id, id == p.prompt.ID || p.reply != nil && id == p.reply.ID
		}
	}
	return "", false
}

func (e *Engine) probeAgain(t *turn, problem string) {
	p := t.plan
	switch {
	case p.probes < maxProbes:
		p.due = e.now.Add(probeGap << (p.probes - 1))
	case p.interrupts:
		e.putOffInterrupt(t)
	default:
		e.giveUp(t, "unconfirmed", p.verdict.Cause+"; "+problem, p.detail)
	}
}
