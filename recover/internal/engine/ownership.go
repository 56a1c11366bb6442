package engine

import (
	"math"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// claim says whose job it is, on a server where that matters.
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
	// claimsNext means that the user's next prompt is ours.
	claimsNext bool
	// takingOver is set until a job that was handed to us has been read.
	takingOver *TakeOver
	// adopted means that we answer for the session, even for an end from before we began.
	adopted bool
}

// takePrompt settles whose job a new prompt of the user's begins.
func (o *ownership) takePrompt(prompt fact.Prompted) {
	if prompt.Old {
		return
	}
	o.claim = unclaimed
	if o.claimsNext {
		o.claim, o.claimsNext = claimed, false
	}
}

func (o *ownership) adopt() { o.claim, o.adopted = claimed, true }

func (o *ownership) yield() {
	if o.claim == claimed {
		o.claim = yielded
	}
}

func (j *job) claim(since time.Time) {
	if at := j.Turn.Prompt.At; at.IsZero() || at.Before(since) {
		j.owner.claimsNext = true
		return
	}
	if j.owner.claim == unclaimed {
		j.owner.adopt()
	}
	// A quick failure can come before the claim, and is then judged again.
	if j.phase == ended && j.ending.Rule == notClaimedRule {
		j.becomeRunning()
	}
}

func (j *job) takeOver(turn TakeOver) {
	j.owner.takingOver = &turn
	if j.plan == nil || j.plan.warrant == markedRecovery {
		j.learn(fact.Unread{Directory: turn.Directory})
		j.becomeRereading()
	}
}

// awaitReread goes on with a turn that lost its server or its wrapper, once a read has shown where it stands.
func (j *job) awaitReread() {
	if j.hasErrand(loadErrand) || j.End == nil && !j.Started {
		return
	}
	if turn := j.owner.takingOver; turn != nil {
		j.owner.takingOver = nil
		// In a long turn the read may reach back only to a continuation, which no other client sends.
		onlyContinuationRead := j.Turn.Prompt.ID == "" && j.Prompt.By == fact.ByRecovery
		if onlyContinuationRead {
			j.Turn.Prompt.ID = turn.PromptID
		}
		if turn.PromptID != "" && turn.PromptID != j.Turn.Prompt.ID {
			j.becomeRunning()
			return
		}
		j.inherit(turn)
	}
	if j.EndedAs(fact.Failed) {
		j.readCatalog()
	}
	switch {
	case j.End == nil:
		j.becomeRunning()
	case !j.EndedAs(fact.Failed) || !j.awaitsCatalog():
		j.decide()
	}
}

// inherit makes a job ours, with what it has used of its bounds under another wrapper.
func (j *job) inherit(turn *TakeOver) {
	j.owner.adopt()
	j.policy.Attempts, j.bounds.Recoveries, j.recoveries = turn.Attempts, turn.Recoveries, max(j.recoveries, turn.Recoveries)
	// A turn that has cost more than the limit and still goes on was granted the rest with F5.
	if limit := j.e.limits().MaxCost; limit > 0 {
		j.bounds.Spent.Cost = max(j.bounds.Spent.Cost, math.Mod(j.Turn.Spent.Cost, limit))
	}
	// The attempt of a countdown that is taken up has been counted already.
	if mark := j.Info.Countdown; j.End != nil && mark.MessageID == j.End.Position {
		j.policy.Attempts = max(min(j.policy.Attempts, mark.Attempt)-1, 0)
	}
}
