package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file settles whose job it is, on a server that also holds the jobs of other programs.
// A job is ours only on evidence: a claim of one of its prompts, a hand-over, F5, or the lock of a wrapper that died.

const (
	// keptPromptIDs bounds the claims that wait for their prompt, and the prompts that wait for a claim.
	keptPromptIDs = 32
	// holderInterval is how often the lock is looked at, while another wrapper's death or birth would matter.
	holderInterval = 2 * time.Second
	// inheritedCommandTimeout is how long a command that was handed over may still take to begin its prompt.
	inheritedCommandTimeout = 3 * time.Second
)

// claim says whose job it is.
type claim int

const (
	unclaimed claim = iota
	claimed
	// yielded is a job of ours that another wrapper has since continued.
	yielded
)

// ownership is how a job came to be this wrapper's.
type ownership struct {
	claim claim
	// expected are prompts that were claimed before their event came. seen are the job's prompts so far.
	expected, seen []string
	// commandSent, if set, is when we sent a command whose prompt has not come. The user's next prompt is then ours, whatever its id.
	commandSent time.Time
	// unclaimedAt, if set, limits that to a prompt from before this time. On a busy machine its event may come much later.
	unclaimedAt time.Time
	// claimedAt is the time of the newest claim.
	claimedAt time.Time
	// takingOver is set until a job that was handed to us has been read.
	takingOver *TakeOver
	// adopted means that we answer for the session, even for an end from before we began.
	adopted bool

	// holder is the last answer about the job's lock, and askAgainAt is when that answer goes stale.
	holder     fact.Holder
	askAgainAt time.Time
	// lockedPrompt is the prompt that we last took the lock for. locked stays true until we give it up.
	lockedPrompt string
	locked       bool
}

// takePrompt settles whose job it is after a prompt of the user's. One that joins a job leaves that job with its owner.
func (o *ownership) takePrompt(prompt fact.Prompted, joins bool) {
	if prompt.Old {
		return
	}
	if !joins {
		o.claim, o.seen = unclaimed, nil
		o.forgetHolder()
	}
	o.seen = keepLast(o.seen, prompt.ID)
	inTime := o.unclaimedAt.IsZero() || prompt.At.Before(o.unclaimedAt)
	if !o.commandSent.IsZero() && inTime || slices.Contains(o.expected, prompt.ID) {
		o.claim, o.commandSent = claimed, time.Time{}
		o.expected = slices.DeleteFunc(slices.Clone(o.expected), func(id string) bool { return id == prompt.ID })
	}
}

// expect takes on another wrapper's claims, whose prompts may come only after our read of the session.
func (o *ownership) expect(unseen status.Unseen, now time.Time) {
	for _, id := range unseen.PromptIDs {
		o.expected = keepLast(o.expected, id)
	}
	if !unseen.CommandSent.IsZero() {
		o.commandSent = unseen.CommandSent
		o.unclaimedAt = moment.Earliest(now.Add(inheritedCommandTimeout), unseen.CommandSent.Add(status.SendTimeout))
	}
}

// unseen returns the claims that still wait for their prompt.
func (o *ownership) unseen() status.Unseen {
	if o.unclaimedAt.IsZero() {
		return status.Unseen{PromptIDs: o.expected, CommandSent: o.commandSent}
	}
	return status.Unseen{PromptIDs: o.expected}
}

func keepLast(ids []string, id string) []string {
	return append(slices.Clip(ids[max(len(ids)+1-keptPromptIDs, 0):]), id)
}

func (o *ownership) adopt() { o.claim, o.adopted = claimed, true }

// yield leaves the job to the wrapper that has continued it, and gives that one time to take the lock.
func (o *ownership) yield(now time.Time) {
	if o.claim == claimed {
		o.claim, o.askAgainAt = yielded, now.Add(3*holderInterval)
	}
}

// lockIsFree reports whether the last answer about the job's lock was that no live wrapper holds it.
func (o *ownership) lockIsFree() bool {
	return o.holder.Is == fact.Unheld || o.holder.Is == fact.Abandoned
}

func (o *ownership) forgetHolder() { o.holder, o.askAgainAt = fact.Holder{}, time.Time{} }

// mayYetBegin reports whether what we have sent and not seen may still begin a job. A prompt that was refused or deleted never does.
func (j *job) mayYetBegin() bool {
	recent := j.e.now.Sub(j.owner.claimedAt) < status.SendTimeout
	return !j.owner.unseen().IsEmpty() && (recent || j.goesOn())
}

// skipsOthers reports whether the jobs of other programs are left unread, as for a script on a shared server.
// No screen shows them there, and its own job would wait behind the reads.
func (e *Engine) skipsOthers() bool { return e.unattended && e.part.ClaimsOnly }

// foreign reports whether the job was begun by another program.
func (j *job) foreign() bool { return j.e.part.ClaimsOnly && j.owner.claim == unclaimed }

func (j *job) onScreen() bool {
	shown := j.e.sessions[j.e.shown]
	return shown != nil && shown.job() == j
}

// goesOn reports whether the job is yet to end.
func (j *job) goesOn() bool {
	for member := range j.family() {
		if !member.settled() || member.Running() {
			return true
		}
	}
	return j.goal.underWay
}

// isJoinedBy reports whether a prompt that has just come adds to the job, and begins no new one.
// A turn that we last saw running proves nothing, since it may have ended in a gap.
func (j *job) isJoinedBy(prompt fact.Prompted) bool {
	awaitsContinuation := j.plan != nil && j.phase != inspecting
	subagentsRun := j.e.online() && slices.ContainsFunc(j.Children, (*track.Session).Running)
	return prompt.Queued || awaitsContinuation || subagentsRun || j.goal.underWay
}

// unprotected reports whether the job is known to run with no wrapper that acts for it.
func (j *job) unprotected() bool {
	watcherLeads := j.e.part.Role == Follower
	return j.foreign() && j.goesOn() && j.owner.lockIsFree() && !watcherLeads
}

// claim takes the evidence that a prompt came through this wrapper.
func (j *job) claim(promptID string) {
	o := &j.owner
	o.claimedAt = j.e.now
	if j.readSkipped {
		j.readSkipped = false
		j.startErrand(loadErrand, fact.Load{})
	}
	switch {
	case promptID == "":
		if o.commandSent, o.unclaimedAt = j.e.now, (time.Time{}); !j.goesOn() {
			return
		}
	case !slices.Contains(o.seen, promptID) && promptID != j.Turn.Prompt.ID:
		o.expected = keepLast(o.expected, promptID)
		return
	}
	if o.claim == unclaimed {
		o.adopt()
	}
	// A quick failure can come before the claim, and is then judged again.
	if j.ending.Rule == notClaimedRule {
		j.becomeRunning()
	}
}

// tendLock holds the lock of a job that is ours and goes on. It also keeps an eye on
// another wrapper's lock, where this wrapper would take the job on if that one died.
func (j *job) tendLock() {
	o := &j.owner
	if !j.e.part.ClaimsOnly || j.hasErrand(lockErrand) {
		return
	}
	active := j.goesOn() && j.e.limits().Enabled
	wanted := active && o.claim == claimed
	shownHere := o.claim == unclaimed && j.onScreen()
	// A job that looks ended may go on for its wrapper, which then still needs the model that it has borrowed.
	watched := active && (o.claim == yielded || shownHere) || shownHere && j.Models.Borrowed
	switch {
	case o.locked && !wanted:
		o.locked, o.holder = false, fact.Holder{}
		j.startErrand(lockErrand, fact.Release{})
	case o.locked && o.lockedPrompt == j.Turn.Prompt.ID:
	case !wanted && !watched:
		o.forgetHolder()
	case j.e.now.Before(o.askAgainAt) && (watched || o.holder.Is == fact.HeldByOther):
		j.wakeAt(o.askAgainAt)
	case wanted:
		o.lockedPrompt = j.Turn.Prompt.ID
		j.startErrand(lockErrand, fact.Hold{PromptID: o.lockedPrompt})
	default:
		j.startErrand(lockErrand, fact.AskHolder{})
	}
}

// holderKnown takes an answer about the lock. A job of ours whose wrapper has died becomes this one's.
func (j *job) holderKnown(holder fact.Holder) {
	o := &j.owner
	if holder.Is == fact.Unasked {
		return
	}
	o.holder, o.askAgainAt, o.locked = holder, j.e.now.Add(holderInterval), holder.Is == fact.HeldByUs
	if !o.lockIsFree() {
		return
	}
	// A countdown's mark is evidence too, since only a wrapper that owns a job leaves one.
	wasOurs := holder.Is == fact.Abandoned && holder.PromptID == j.Turn.Prompt.ID || j.countdownMarked()
	switch {
	case o.claim == yielded:
		o.claim = claimed
	case wasOurs && j.onScreen() && j.unprotected():
		j.note(Decision{Message: "taking over from a wrapper that has ended"})
		j.takeOver(TakeOver{Directory: j.Info.Directory, PromptID: j.Turn.Prompt.ID, Used: status.Used{Attempts: j.policy.Attempts}})
	}
}
