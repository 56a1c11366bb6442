package policy

import (
	"fmt"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Bounds holds how much of the user's limits a whole job has used, with its subagents.
type Bounds struct {
	// Recoveries counts against recover.maxPerPrompt.
	Recoveries int
	// Spent counts against recover.maxCost.
	Spent status.Spending
	// StoppedLoop has the words for a loop for which a subagent was stopped. The rest of the job is then stopped too.
	StoppedLoop string
}

// Passed returns the ending for a job that has passed a bound at which it is stopped.
func (p *Policy) Passed(b Bounds) (end Ending, passed bool) {
	if limit := p.Settings.Recover.MaxCost; limit > 0 && b.Spent.Cost >= limit {
		cause := fmt.Sprintf("spent $%.2f; the limit is $%.2f", b.Spent.Cost, limit)
		return Ending{State: status.Unfinished, Cause: cause}.Because("max-cost", ""), true
	}
	return LoopEnding(b.StoppedLoop), b.StoppedLoop != ""
}
