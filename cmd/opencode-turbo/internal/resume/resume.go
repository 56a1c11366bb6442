// Package resume does what F5 does for jobs in the journal, from any terminal. A live
// wrapper that has a job is asked. For the others, it starts a process with no terminal.
package resume

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
)

const (
	// askedTimeout is how long a live wrapper may take to show that a job goes on.
	askedTimeout = 20 * time.Second
	// settleDelay is how long a job is watched once it goes on.
	settleDelay = 2 * time.Second
	// startTimeout is that time for a new process, whose server may have to start first.
	startTimeout = 2 * time.Minute
)

// Outcome is what came of resuming one job.
type Outcome struct {
	// Session is how the job stands afterwards.
	journal.Session
	// Err says why it does not go on, or is nil.
	Err error
	// InBackground means that a process was started for it, and NewEnvironment that it has this terminal's environment.
	InBackground, NewEnvironment bool
	// taken means that another process has resumed it first.
	taken bool
}

// Done says in a few words what was done.
func (o Outcome) Done() string {
	switch {
	case errors.Is(o.Err, errEndedAgain):
		return o.Err.Error()
	case o.Err != nil:
		return "not resumed: " + o.Err.Error()
	case o.State == journal.Replaced:
		return "left alone"
	case o.taken:
		return "resumed by another process meanwhile"
	case o.NewEnvironment:
		return "resumed in the background, with this terminal's environment"
	case o.InBackground:
		return "resumed in the background"
	}
	return fmt.Sprintf("resumed by its wrapper (pid %d)", o.Wrapper.PID)
}

// Resumer resumes the jobs of one journal.
type Resumer struct {
	Journal journal.Journal
	// System has this terminal's environment.
	process.System
}

// Resume resumes each session's job, and returns the outcomes in the same order.
// If named is false, the user has not picked these jobs one by one.
func (r Resumer) Resume(sessions []journal.Session, named bool) []Outcome {
	outcomes := make([]Outcome, len(sessions))
	var asking sync.WaitGroup
	for i, session := range sessions {
		outcomes[i].Session = session
		asking.Go(func() { r.ask(&outcomes[i]) })
	}
	asking.Wait()
	var orphans []*Outcome
	for i := range outcomes {
		if errors.Is(outcomes[i].Err, journal.ErrNoWrapper) {
			orphans = append(orphans, &outcomes[i])
		}
	}
	if len(orphans) > 0 {
		r.adopt(orphans, named)
	}
	return outcomes
}

// ask hands a job to the live wrapper that has it.
func (r Resumer) ask(job *Outcome) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), journal.RequestTimeout)
	defer cancel()
	if job.Err = r.Journal.AskToResume(ctx, job.Session); job.Err != nil {
		return
	}
	ctx, cancel = context.WithTimeout(context.Background(), askedTimeout)
	defer cancel()
	r.await(ctx, job, asked)
}

var (
	errNoNews     = errors.New("nothing has happened to it; the log may say why")
	errEndedAgain = errors.New("tried, and it is still not done")
)

// await waits until a wrapper has recorded that the job goes on, or has ended in some new way.
//
// A wrapper that takes a job over may first record how it stood, so the same
// end once more counts only if nothing has followed it by the time that ctx ends.
func (r Resumer) await(ctx context.Context, job *Outcome, since time.Time) {
	before := job.Turn
	now, err := r.Journal.Await(ctx, job.Session, func(s journal.Session) bool {
		isOldNews := !s.State.InTurn() && s.Prompt == before.Prompt && s.State != journal.Done && s.State != journal.Replaced && !s.Since.After(since)
		return s.ChangedAfter(since) && !isOldNews
	})
	if err == nil && now.State.InTurn() {
		// What ended the job may still be there, such as a lapsed login. That shows at the first request.
		ctx, cancel := context.WithTimeout(ctx, settleDelay)
		defer cancel()
		now, _ = r.Journal.Await(ctx, now, func(s journal.Session) bool { return !s.State.InTurn() })
	}
	job.Session, job.Err = now, nil
	switch {
	case err != nil && !now.ChangedAfter(since):
		job.Err = errNoNews
	case !now.State.InTurn() && now.State != journal.Done && now.State != journal.Replaced:
		job.Err = errEndedAgain
	}
}
