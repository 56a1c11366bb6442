package fact

import "time"

// Goal gives the session's /goal whenever any of these fields changes. The zero Goal is none, as after /goal clear.
//
// A goal becomes active just before the Prompted of its first or resumed round, and Round changes just after
// a round's Prompted. The pause or completion that goes with the end of a turn comes before that TurnEnded.
// A restart is different: it pauses the goal at once, and the service then runs the turn to its end.
//
// All the rounds between two pauses are one turn. The reviewer's request between them shows as Working,
// has no StepEnded, and OpenCode retries it with no WaitingToRetry.
// An active goal whose turn has ended waits for background work.
type Goal struct {
	ID    string
	State GoalState
	// Pause says why it is GoalPaused, and Reason says so in OpenCode's or the reviewer's words.
	Pause  GoalPause
	Reason string
	// Round is the number of the newest round. As in OpenCode, a new goal's first two rounds are both round 1,
	// and one that reaches MaxRounds is the last. OpenCode counts from 1 again at each resume.
	// Round does so only when the user resumes, so it can pass MaxRounds.
	Round, MaxRounds int
	// ChangedAt is the time of the last change, by the server's clock.
	ChangedAt time.Time
}

// GoalState says whether OpenCode will start another round.
type GoalState int

// NoGoal is the state of the zero Goal.
const (
	NoGoal GoalState = iota
	GoalActive
	GoalPaused
	GoalComplete
)

// GoalPause says why a goal is paused.
type GoalPause int

const (
	// PausedOtherwise is any reason not named below: the goal is blocked, makes no progress
	// or has used its rounds. It is the zero value because such a goal is never resumed.
	PausedOtherwise GoalPause = iota
	// PausedByUser is /goal pause.
	PausedByUser
	// PausedByFailure follows a turn that Failed.
	PausedByFailure
	// PausedByInterrupt follows a turn that was Stopped, by the user or by a wrapper.
	PausedByInterrupt
	// PausedByReview means that the reviewer's request failed. OpenCode does not say how.
	PausedByReview
	// PausedByRestart means that the server restarted while the goal was active.
	PausedByRestart
)
