package run

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// stoppedTimeout is how long a stop must last to be final. Another wrapper's
	// interrupt looks like a stop until its continuation arrives.
	stoppedTimeout = 3 * time.Second
	// noTurnTimeout is how long after the prompt was answered there may be no sign of a turn.
	noTurnTimeout = 15 * time.Second
	// fallbackTimeout is how long the supervisor gets to end a wait by moving to another model.
	fallbackTimeout = 2 * time.Second
	// wakeTimeout is how long after a background subagent's end its result may still start the model again.
	wakeTimeout = time.Second
)

// outcome says how a run ends.
type outcome int

const (
	// undecided is a run that goes on.
	undecided outcome = iota
	// finished is a turn that did its work.
	finished
	// failed is a turn that has ended without finishing.
	failed
	// waitsTooLong is a turn in which OpenCode waits beyond recover.maxWaitMs.
	waitsTooLong
	// outOfTime is a turn that the deadline cuts short, or will.
	outOfTime
	// lost is a turn whose server has died or is out of reach.
	lost
	// interrupted is a turn that a signal, or the end of the client, cuts short.
	interrupted
)

// ending is how a run ends. reason is its last line, and is "" if it finished or the client has said why not.
type ending struct {
	outcome outcome
	code    int
	reason  string
}

// judge decides from the supervisor's snapshots when a run is over. How the
// turn went is the supervisor's judgement, which it only translates.
type judge struct {
	// deadline is zero if there is none.
	deadline time.Time
	// offlineTimeout is how long the server may be out of reach.
	offlineTimeout time.Duration

	// standing has been what it is since that time.
	standing standing
	since    time.Time
	// subagentSeen is when a subagent was last seen at work in the background, or first seen gone.
	subagentSeen time.Time
	subagentRuns bool
}

// standing is what has to stay the same for a timeout to run out.
type standing struct {
	link     status.Link
	state    status.State
	waitEnds int64
	answered bool
}

// look judges one snapshot. id is the run's session, or "" before the prompt.
// Until the prompt is answered, an end in the snapshot may be an earlier turn's.
func (j *judge) look(now time.Time, snapshot status.Snapshot, id string, answered bool) ending {
	session := snapshot.Session(id)
	if session.Old {
		session.Activity = status.Activity{State: status.Ready}
	}
	waitEnds := endOfWait(session.Activity)
	if standing := (standing{snapshot.Link, session.State, waitEnds.UnixMilli(), answered}); standing != j.standing {
		j.standing, j.since = standing, now
	}
	lasted := now.Sub(j.since)
	j.followSubagents(now, session.Tools)

	switch {
	case snapshot.Link != status.Online:
		// A first try that is still running needs no supervisor, and may yet finish.
		if (answered || id == "") && (snapshot.Link == status.Unsupported || lasted > j.offlineTimeout) {
			return ending{lost, process.ExitFailed, "failed: " + snapshot.LinkProblem}
		}
	case session.State == status.Failed && !session.Next.IsZero():
		return ending{waitsTooLong, process.ExitFailed, explain(session.Activity)}
	case !j.deadline.IsZero() && waitEnds.After(j.deadline) && lasted > fallbackTimeout:
		reason := "the next try is in " + waitEnds.Sub(now).Round(time.Second).String() + ", which is after the deadline"
		return ending{outOfTime, process.ExitDeadline, reason}
	case !answered:
	case session.State == status.Done:
		if now.Sub(j.subagentSeen) > wakeTimeout {
			return ending{outcome: finished}
		}
	case session.State == status.Failed, session.State == status.Unfinished:
		return ending{failed, process.ExitFailed, explain(session.Activity)}
	case session.State == status.Stopped && lasted > stoppedTimeout:
		return ending{failed, process.ExitFailed, "the turn was stopped before it finished"}
	case session.State == status.Ready && lasted > noTurnTimeout:
		return ending{failed, process.ExitFailed, "failed: the prompt started no turn"}
	}
	return ending{}
}

func (j *judge) followSubagents(now time.Time, tools []status.Tool) {
	runs := slices.ContainsFunc(tools, func(tool status.Tool) bool { return tool.Background && tool.Subagent != nil })
	if runs || j.subagentRuns {
		j.subagentSeen = now
	}
	j.subagentRuns = runs
}

// explain returns a line such as "failed: rate limit: Too many requests".
func explain(activity status.Activity) string {
	return strings.TrimSuffix(string(activity.State)+": "+cmp.Or(activity.Cause, "error")+": "+activity.Detail, ": ")
}

// endOfWait returns the time before which a turn cannot end because it waits
// for a provider, or zero. Subagents count only once they all wait, since until
// then the supervisor does not interrupt them for a fallback.
func endOfWait(activity status.Activity) time.Time {
	end := activity.Next
	for _, tool := range activity.Tools {
		if isBackgroundShell(tool) {
			continue
		}
		if tool.Subagent == nil || endOfWait(*tool.Subagent).IsZero() {
			return time.Time{}
		}
		if own := endOfWait(*tool.Subagent); own.After(end) {
			end = own
		}
	}
	return end
}

func isBackgroundShell(tool status.Tool) bool {
	return tool.Background && tool.Subagent == nil
}
