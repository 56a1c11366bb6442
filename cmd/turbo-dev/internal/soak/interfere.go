package soak

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file has the ways in which a user ends a turn, or its recovery.

const (
	// quietDelay is how long a stopped turn is left for a wrong continuation to show.
	quietDelay = 3 * time.Second
	// inFlightDelay allows for a post that was on its way at the moment of a stop.
	inFlightDelay = 50 * time.Millisecond
	// resumeTimeout is how long a service that has started may take to resume its turns.
	resumeTimeout = 12 * time.Second
)

// call makes a request about the session. route follows its path.
func (u *user) call(method, route, body string) error {
	root := map[oc.Generation]string{oc.V2: "/api"}[u.generation]
	_, err := onServer(u.rig, func(s *oc.Server) ([]byte, error) { return s.Call(method, root+"/session/"+u.session+route, body) })
	return err
}

// interrupt stops the turn, as Esc Esc in any client does. It reports whether OpenCode kept a trace of that.
func (u *user) interrupt() (traced bool, err error) {
	if u.generation == oc.V2 {
		return onServer(u.rig, func(s *oc.Server) (bool, error) {
			var answer struct{ Interrupted bool }
			err := ask(s, "POST", "/api/session/"+u.session+"/interrupt?resume=true", &answer)
			return answer.Interrupted, err
		})
	}
	if err := u.call("POST", "/abort", ""); err != nil {
		return false, err
	}
	// OpenCode 1 drops an abort that comes during the wrapper's own, and one that comes after it shows only as an event.
	last, err := u.reread()
	unseen := last.completed.IsZero() || u.script.ending == stopInterrupt && last.failure == "" && u.broken.Load()
	return last.role != oc.FromModel || !unseen, err
}

// startStrandedPrompt starts a prompt that a service stored just before its end. The next
// one leaves it in the inbox, with or without a wrapper, until Esc Esc asks it to go on.
func (u *user) startStrandedPrompt() error {
	restarted, _ := onServer(u.rig, func(*oc.Server) (time.Time, error) { return u.restarted, nil })
	if !restarted.After(u.restartSeen) || time.Since(restarted) < resumeTimeout || u.record.deleted {
		return nil
	}
	u.restartSeen = restarted
	type item struct {
		Type string
		Time struct{ Created api.Millis }
	}
	stranded, err := onServer(u.rig, func(s *oc.Server) (bool, error) {
		var inbox struct{ Data []item }
		if err := ask(s, "GET", "/api/session/"+u.session+"/inbox", &inbox); err != nil {
			return false, err
		}
		busy, err := s.Busy(u.session)
		return !busy && slices.ContainsFunc(inbox.Data, func(i item) bool { return i.Type == "user" && i.Time.Created.Time().Before(restarted) }), err
	})
	if err == nil && stranded {
		u.count(races, "prompt that a restart left in the inbox, started by its user")
		_, err = u.interrupt()
	}
	return err
}

// parked reports whether OpenCode is in its wait after the last fault.
func (u *user) parked() (bool, error) {
	if w, ok := u.wrapper.(*watcher); ok {
		running, err := v1.On(w.client).Running(context.Background(), u.Project)
		return running[u.session].Type == v1.Retry, err
	}
	return u.busy()
}

func (u *user) stop() error {
	if err := u.await(func() (bool, error) {
		if u.script.ending == stopParked {
			return u.parked()
		}
		return u.script.pastFaults() || u.script.ending == stopInterrupt, nil
	}); err != nil {
		return err
	}
	time.Sleep(u.script.reaction)
	traced, err := u.interrupt()
	// Only a wrapper that saw the keys can tell of a stop that left no trace.
	if err == nil && !traced {
		u.count(races, "stop that left no trace, announced as by Esc Esc")
		err = u.wrapper.cancel(u.session, lastStep(u.record.history).id)
	}
	if err != nil {
		return err
	}
	u.record.stopped = time.Now().Add(inFlightDelay)
	return u.staysStopped(time.Now().Add(quietDelay))
}

// actInCountdown waits for the failure to be stored, and then does what the ending says.
func (u *user) actInCountdown() error {
	var failed message
	err := u.await(func() (done bool, err error) {
		failed, err = u.reread()
		return failed.endsTurn && u.seesCountdown(failed), err
	})
	if err != nil {
		return err
	}
	time.Sleep(u.script.reaction)
	switch u.script.ending {
	case cancelled:
		err = u.wrapper.cancel(u.session, failed.id)
	case undone:
		err = u.undo(failed)
	case deleted:
		if _, err = u.reread(); err == nil {
			u.record.deleted = true
			err = u.call("DELETE", "", "")
		}
	case promptWaiting:
		if err = u.prompt(u.script.nextAgent); err == nil {
			err = u.await(func() (bool, error) { return u.script.pastFaults(), nil })
		}
	}
	if time.Since(u.script.lastFault()) < u.countdownDelay() {
		u.record.stopped = u.script.lastFault()
	} else {
		u.count(races, string(u.script.ending)+", too late to judge")
	}
	if err != nil {
		return err
	}
	return u.staysStopped(failed.completed.Add(u.countdownDelay() + quietDelay))
}

// seesCountdown holds back a user who cancels in the wrapper that acts, until that shows the countdown or the turn has gone on.
func (u *user) seesCountdown(failed message) bool {
	s, own := u.wrapper.(*supervisor)
	if !own || u.script.ending != cancelled || u.script.pastFaults() {
		return true
	}
	now := s.Snapshot().Session(u.session)
	return now.State == status.Recovering && now.LastMessage == failed.id
}

// undo takes back the newest user message, as /undo does. On OpenCode 1 that may be a continuation.
func (u *user) undo(failed message) error {
	route := "/revert"
	u.record.undoneFrom = failed.parent
	if u.generation == oc.V2 {
		route = "/revert/stage"
		for _, m := range slices.Backward(u.record.history) {
			if m.role == oc.FromUser {
				u.record.undoneFrom = m.id
				break
			}
		}
	}
	// OpenCode refuses to undo a turn that runs, as this one does if the user came too late.
	return u.await(func() (bool, error) {
		err := u.call("POST", route, fmt.Sprintf(`{"messageID": %q}`, u.record.undoneFrom))
		if time.Since(u.script.lastFault()) >= u.countdownDelay() || u.script.pastFaults() {
			return err == nil, nil
		}
		return true, err
	})
}

// staysStopped gives a wrong continuation until then to come, and stops one that crossed the user's action.
func (u *user) staysStopped(until time.Time) error {
	time.Sleep(time.Until(until))
	if u.script.ending == promptWaiting {
		return nil
	}
	return u.await(func() (bool, error) {
		busy, err := u.busy()
		if err != nil || !busy {
			return true, err
		}
		u.count(races, "stopped a second time")
		_, err = u.interrupt()
		return false, err
	})
}
