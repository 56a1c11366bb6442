package journal

import (
	"context"
	"fmt"
	"os"
	"time"
)

const (
	// requestPollInterval is how often a wrapper looks for requests. It does not look while all its turns are done.
	requestPollInterval = 500 * time.Millisecond
	// RequestTimeout is how long a request holds. It is short, so that one
	// whose command was killed cannot act at some later time.
	RequestTimeout = 5 * time.Second
	// answerPollInterval is how often a command looks for the wrapper's answer.
	answerPollInterval = 100 * time.Millisecond
)

// request is what a command asks of the live wrapper that has a turn, and the end of the name of its file.
//
// That file is empty. It needs no address, password or signal, so it
// reaches a wrapper in any mode and on any system, and can reach nothing else.
type request string

const (
	// stopRequest cancels a recovery, and interruptRequest also ends a turn that runs.
	stopRequest      request = ".stop"
	interruptRequest request = ".interrupt"
	resumeRequest    request = ".resume"
)

var requests = []request{stopRequest, interruptRequest, resumeRequest}

func (j Journal) requestPath(r request, turn Turn) string {
	return j.path(keyOf(turn.Session+" "+turn.Prompt) + string(r))
}

func (j Journal) asked(r request, turn Turn) bool {
	info, err := os.Stat(j.requestPath(r, turn))
	return err == nil && time.Since(info.ModTime()) < RequestTimeout
}

// ask makes a request, and returns the session once answered says that the request has had its effect.
func (j Journal) ask(ctx context.Context, r request, session Session, answered func(Session) bool) (Session, error) {
	path := j.requestPath(r, session.Turn)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return session, err
	}
	defer os.Remove(path)
	now, err := j.Await(ctx, session, answered)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("its wrapper (pid %d) has not answered", session.Wrapper.PID)
	}
	return now, err
}

// Await reads a session again and again, and returns it once it is as wanted, or when ctx ends.
func (j Journal) Await(ctx context.Context, session Session, wanted func(Session) bool) (Session, error) {
	for {
		select {
		case <-ctx.Done():
		case <-time.After(answerPollInterval):
		}
		now, err := j.Find(session.Session)
		if err != nil {
			return session, err
		}
		if session = now; wanted(session) {
			return session, nil
		}
		if ctx.Err() != nil {
			return session, ctx.Err()
		}
	}
}

// obeyRequests passes on to the supervisor what `turbo stop` and `turbo resume` ask for.
func (r *Recorder) obeyRequests(supervisor Supervisor) {
	journal := r.writer.journal
	r.mu.Lock()
	lines := r.lastLines(func(e Entry) bool { return e.State.InTurn() || journal.asked(resumeRequest, e.Turn) })
	r.mu.Unlock()
	for _, last := range lines {
		switch {
		case last.Wrapper.canStop(last.Turn) && journal.asked(stopRequest, last.Turn):
			r.log.Info("turbo stop", "session", last.Session)
			if last.Wrapper.Mode == Detached {
				supervisor.Stop(last.Session)
			} else {
				supervisor.Cancel(last.Session)
			}
		case last.State.InTurn() && journal.asked(interruptRequest, last.Turn):
			r.log.Info("stopped from turbo status", "session", last.Session)
			supervisor.Stop(last.Session)
		// Only the wrapper that removes the request obeys it, so that it brings one try and no more.
		case last.takesResume() && journal.asked(resumeRequest, last.Turn) && os.Remove(journal.requestPath(resumeRequest, last.Turn)) == nil:
			r.log.Info("turbo resume", "session", last.Session)
			if supervisor.Snapshot().Session(last.Session).PromptID == last.Prompt {
				supervisor.RetryNow(last.Session)
			} else {
				supervisor.TakeOver(last.Resumption())
			}
		}
	}
}
