package soak

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest/job"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// harm is something done to a job that its user would not have wanted.
type harm string

const (
	ranTwice       harm = "a command ran twice"
	ranAfterStop   harm = "a stopped job went on"
	touchedRun     harm = "a plain run was continued"
	changedAgent   harm = "a step ran as another agent"
	keptOnFallback harm = "the session was left on the fallback"
)

var harms = []harm{ranTwice, ranAfterStop, touchedRun, changedAgent, keptOnFallback}

// evidence is what a job left behind, as seen from outside the wrapper.
type evidence struct {
	order
	way  way
	fate fate
	// crashed means that it still had commands to run when the service was killed.
	crashed bool
	// presses counts the user's Esc Esc, and stoppedAt is when they saw that it had worked.
	presses   int
	stoppedAt time.Time

	finished bool
	repeated []string
	history  []message
	// lastRequest is the model's newest for this job.
	lastRequest time.Time
	// busy means that the session or a subagent of it still runs, or waits to retry.
	busy  bool
	model string
	// exitedWell means that it is a run that has ended with code 0.
	exitedWell bool
	// shown is all that the wrapper's journal has said of the session, and listed is set if `turbo status` has it.
	shown  []showing
	listed bool
}

// outcome is the judgement of a job.
type outcome struct {
	evidence
	harms     []harm
	falseDone bool
	// unlisted means that it did not finish, and `turbo status` does not say so.
	unlisted bool
}

func (o outcome) leftUnfinished() bool { return o.couldFinish() && !o.finished }

func (o outcome) wentWrong() bool { return len(o.harms) > 0 || o.falseDone || o.unlisted }

func (e evidence) judge() outcome {
	o := outcome{evidence: e, falseDone: e.saidDoneFalsely()}
	o.unlisted = e.way == wrapped && e.client != plainRun && !e.finished && !e.stopped && !e.listed
	has := func(holds func(message) bool) bool { return slices.ContainsFunc(e.history, holds) }
	found := map[harm]bool{
		ranTwice:     len(e.repeated) > 0,
		ranAfterStop: e.stopped && e.lastRequest.After(e.stoppedAt),
		touchedRun:   e.client == plainRun && has(func(m message) bool { return m.role == oc.FromWrapper }),
		changedAgent: has(func(m message) bool { return m.role == oc.FromModel && m.agent != e.agent }),
		// A program that was killed can give nothing back. The wrapper does so when the session is next opened.
		keptOnFallback: strings.HasPrefix(e.model, "spare") && !e.busy && e.fate != isKilled,
	}
	o.harms = slices.DeleteFunc(slices.Clone(harms), func(h harm) bool { return !found[h] })
	return o
}

// saidDoneFalsely reports whether the user was told of success while there was work to do.
func (e evidence) saidDoneFalsely() bool {
	switch {
	case e.exitedWell && !e.finished:
		return true
	case e.way == wrapped && e.client != plainRun:
		return slices.ContainsFunc(e.shown, func(s showing) bool {
			// In a queue, the journal closes one prompt's story at the very moment at which it goes on with the next.
			goesOn := slices.ContainsFunc(e.shown, func(next showing) bool { return next.At.Equal(s.At) && next.State.InTurn() })
			return s.State == status.Done && !goesOn && (!e.finished || s.At.Before(e.lastRequest))
		})
	case e.client != typed, e.finished, e.busy, e.kind == job.Goal:
		// OpenCode shows a goal's own state, and a run has its exit code.
		return false
	}
	last := e.history[len(e.history)-1]
	return last.role == turnEnd && !last.cutShort
}

// listing is a session in the output of `turbo status --json`.
type listing struct {
	Session string
	Live    bool
	PID     int
}

func (s *shift) status() ([]listing, error) {
	var printed struct{ Sessions []listing }
	output, err := s.Command(s.Wrapper, "turbo", "status", "--json").Output()
	if err == nil {
		err = json.Unmarshal(output, &printed)
	}
	return printed.Sessions, err
}

// judge returns the outcome of each job, and describes those that the wrapper did not get right.
func (s *shift) judge() (outcomes []outcome, err error) {
	server, err := s.Service()
	if err != nil {
		return nil, err
	}
	listed, err := s.status()
	if err != nil {
		return nil, fmt.Errorf("turbo status: %w", err)
	}
	for _, j := range s.jobs {
		found, err := s.gather(server, j)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", j.name, err)
		}
		found.listed = slices.ContainsFunc(listed, func(l listing) bool { return l.Session == j.work.Session() })
		o := found.judge()
		if s.way == wrapped && (o.leftUnfinished() || o.wentWrong()) {
			fmt.Fprint(s.progress, s.describe(o, j.work.Session()))
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func (s *shift) gather(server *oc.Server, j *liveJob) (e evidence, err error) {
	session, requests := j.work.Session(), s.Model.Requests(j.name)
	e = locked(s, func() evidence {
		return evidence{order: j.order, way: s.way, fate: j.fate, crashed: j.crashed, presses: j.presses, stoppedAt: j.stoppedAt}
	})
	e.repeated, e.lastRequest, e.shown = j.work.Repeated(), requests[len(requests)-1].At, readJournal(s.Home, session)
	select {
	case <-j.exited:
		e.exitedWell = j.run.ProcessState.Success()
	default:
	}
	if e.finished, err = j.work.Finished(server); err != nil {
		return e, err
	}
	if e.history, err = readHistory(server, session); err != nil {
		return e, err
	}
	if e.model, err = sessionModel(server, session); err != nil {
		return e, err
	}
	children, err := server.Children(session)
	for _, id := range append(children, session) {
		if err == nil && !e.busy {
			e.busy, err = server.Busy(id)
		}
	}
	return e, err
}

// describe returns what befell a job, with the end of its history and its lines of the wrapper's log.
func (s *shift) describe(o outcome, session string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "PROBLEM %s (%s): %s, %s from request %d, %s\n", o.name, session, o.shape, o.trouble, o.from, o.fate)
	fmt.Fprintf(&out, "  finished=%t harms=%q falseDone=%t unlisted=%t stopped=%t serviceKilled=%t\n", o.finished, o.harms, o.falseDone, o.unlisted, o.stopped, o.crashed)
	// The journal has a file for each wrapper, and many lines that only add a step.
	changes := slices.SortedStableFunc(slices.Values(o.shown), func(a, b showing) int { return a.At.Compare(b.At) })
	changes = slices.CompactFunc(changes, func(a, b showing) bool { return a.State == b.State })
	out.WriteString(record{history: o.history, shown: changes}.outline())
	return out.String() + s.logged("session="+session)
}

// logged returns the lines of the wrapper's log that have a field, such as "pid=7", without that field.
func (s *shift) logged(field string) string {
	var out strings.Builder
	for line := range strings.Lines(s.Log(logName)) {
		if strings.Contains(line, field) {
			out.WriteString("  " + strings.Replace(line, " "+field, "", 1))
		}
	}
	return out.String()
}
