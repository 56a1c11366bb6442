package status

import (
	"slices"
	"time"
)

// Turn names a job that one supervisor leaves to another.
type Turn struct {
	Directory, SessionID string
	// PromptID, if set, is the user's prompt that began it. If the session has since had another
	// that is not in Memory.Unseen, nothing is taken over.
	PromptID string
	Used
	// Backlog is as in Session.
	Backlog []Prompt
	Memory  Memory
	// SubagentsHeard is as in Session. A subagent that has failed since then was left with no supervisor, and is
	// recovered by the new one. If it is zero, only those are whose countdown had begun.
	SubagentsHeard time.Time
	// Resume asks for what RetryNow does, once the session has been read.
	Resume bool
}

// Used is how much of the user's bounds a job has used up. F5 on a job that has ended grants them anew.
type Used struct {
	// Attempts counts the recoveries since a step last succeeded, and Recoveries all of them.
	Attempts, Recoveries int
	// Spent counts against the limits on cost and tokens. Waived was spent before the last F5, and does not.
	Spent, Waived Spending
	// WaivedRounds are the rounds of a goal from before the last F5.
	WaivedRounds int
	// Since is when the limit on time began to run. Zero stands for the start of the job.
	Since time.Time
}

// Memory is what a supervisor remembers of a job that a read of its session does not show.
type Memory struct {
	// Stopped means that the user has stopped the job. OpenCode may still run it, as when background work has woken the model.
	Stopped bool
	// EscapedAt is when the user last pressed Esc Esc. That may have been meant for a failure which had yet to be heard of.
	EscapedAt time.Time
	// GoalLeftPaused means that only the user may resume the job's goal.
	GoalLeftPaused bool
	// ReturnedTo is how many prompts at the start of the Backlog the model has been sent back to.
	ReturnedTo int
	// FailedPrompts are those that failed for good, with others queued behind them.
	FailedPrompts []Prompt
	Unseen        Unseen
	// OpenSubagents are the ids of the subagents that run or are being recovered. A restart of the server may cut them off.
	OpenSubagents []string
	// Midway is the cause of a recovery that has stopped the turn, or asked for that, and is about to continue it.
	// The next supervisor could not tell that stop from the user's, so it is better to let this one finish.
	Midway string
}

// Unseen is what a terminal has sent to a session, and its supervisor has yet to see there.
// A prompt may wait in the queue, or its event may be on its way.
type Unseen struct {
	PromptIDs []string
	// CommandSent, if set, is when a command was sent. The server chooses the id of its prompt.
	CommandSent time.Time
}

// SendTimeout is the longest that an idle session is taken to need to store what it was sent.
const SendTimeout = 30 * time.Second

// IsEmpty reports whether nothing is unseen.
func (u Unseen) IsEmpty() bool { return len(u.PromptIDs) == 0 && u.CommandSent.IsZero() }

// Covers reports whether the prompt with that id and time belongs to the job. A Turn that names no prompt at all covers any.
func (t Turn) Covers(promptID string, at time.Time) bool {
	unseen := t.Memory.Unseen
	if t.PromptID == "" && unseen.IsEmpty() {
		return true
	}
	began := t.PromptID != "" && t.PromptID == promptID
	followsCommand := !unseen.CommandSent.IsZero() && !at.Before(unseen.CommandSent) && at.Sub(unseen.CommandSent) < SendTimeout
	return began || followsCommand || slices.Contains(unseen.PromptIDs, promptID)
}

// Spending is a cost in dollars, and a count of the tokens that models have read and written.
type Spending struct {
	Cost   float64
	Tokens int
}

// Handover returns what another supervisor needs to take the session's job over.
func (s Session) Handover() Turn {
	return Turn{
		Directory: s.Directory, SessionID: s.ID, PromptID: s.PromptID,
		Used: s.Used, Backlog: s.Backlog, Memory: s.Memory, SubagentsHeard: s.SubagentsHeard,
	}
}
