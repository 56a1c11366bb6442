package policy

import (
	"fmt"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Bounds holds how much of the user's limits a whole job has used, with its subagents.
type Bounds struct {
	// Recoveries counts against recover.maxPerPrompt.
	Recoveries int
	// Spent counts against recover.maxCost and recover.maxTokens. Waived was spent before the last F5, and does not.
	Spent, Waived status.Spending
	// Since is when recover.maxTimeMs began to run.
	Since time.Time
	// Round and MaxRounds are those of the job's goal. WaivedRounds came before the last F5.
	Round, MaxRounds, WaivedRounds int
	// StoppedLoop has the words for a loop for which a subagent was stopped. The rest of the job is then stopped too.
	StoppedLoop string
}

// RoundsLeft returns how many more rounds the goal may begin. OpenCode's own count starts again at each resume.
func (b *Bounds) RoundsLeft() int { return b.MaxRounds + b.WaivedRounds - b.Round }

// RoundsUsed says that the goal may begin no more rounds.
func (b *Bounds) RoundsUsed() string {
	return fmt.Sprintf("the goal has used its %d rounds", b.MaxRounds)
}

// Spend counts a step.
func (b *Bounds) Spend(step fact.StepEnded) {
	b.Spent.Cost += step.Cost
	b.Spent.Tokens += step.Input + step.Output
}

// Inherit takes over what another wrapper counted. read is what a read of the turn
// adds up to, which covers the steps since that wrapper ended but may not reach back to the start.
func (b *Bounds) Inherit(used status.Used, read status.Spending) {
	b.Recoveries, b.Waived, b.WaivedRounds = used.Recoveries, used.Waived, used.WaivedRounds
	b.Spent.Cost = max(b.Spent.Cost, used.Spent.Cost, read.Cost-used.Waived.Cost)
	b.Spent.Tokens = max(b.Spent.Tokens, used.Spent.Tokens, read.Tokens-used.Waived.Tokens)
	if !used.Since.IsZero() {
		b.Since = used.Since
	}
}

// TimeIsUpAt returns when the job reaches recover.maxTimeMs, or the zero time.
func (p *Policy) TimeIsUpAt(b Bounds) time.Time {
	if limit := p.Settings.Recover.MaxTime; limit > 0 && !b.Since.IsZero() {
		return b.Since.Add(limit)
	}
	return time.Time{}
}

// Passed returns the ending for a job that has passed a bound at which it is stopped.
func (p *Policy) Passed(b Bounds) (end Ending, passed bool) {
	limits, timeIsUp := p.Settings.Recover, p.TimeIsUpAt(b)
	switch {
	case limits.MaxCost > 0 && b.Spent.Cost >= limits.MaxCost:
		return AtLimit("max-cost", fmt.Sprintf("spent $%.2f; the limit is $%.2f", b.Spent.Cost, limits.MaxCost)), true
	case limits.MaxTokens > 0 && b.Spent.Tokens >= limits.MaxTokens:
		return AtLimit("max-tokens", fmt.Sprintf("used %d tokens; the limit is %d", b.Spent.Tokens, limits.MaxTokens)), true
	case !timeIsUp.IsZero() && !p.Now.Before(timeIsUp):
		return AtLimit("max-time", "reached the time limit of "+Span(limits.MaxTime)), true
	case b.RoundsLeft() < 0:
		return AtLimit("max-rounds", b.RoundsUsed()), true
	}
	return LoopEnding(b.StoppedLoop), b.StoppedLoop != ""
}

// AtLimit returns the ending of a job that has reached a limit which the user set.
func AtLimit(rule, cause string) Ending {
	return Ending{State: status.Unfinished, Cause: cause, AtLimit: true}.Because(rule, "")
}
