package ui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

const (
	// reminderInterval is how often a long wait is reported again: CI services
	// end a job whose log has been silent for ten minutes.
	reminderInterval = 5 * time.Minute
	// maxTitle is the most characters of a session's title in a line.
	maxTitle = 80
)

// Report writes plain lines as sessions change, for a log. They name no
// command's arguments, and what looks like a secret is masked.
type Report struct {
	Source status.Source
	Out    io.Writer
	ASCII  bool
	// Only names the one session whose waits, recoveries and switches are
	// reported. If it is nil, those of every session are, with their time and
	// title, and also how each turn ends and what it asks of the user.
	Only func() string
	// Verbose adds every phase of a turn, such as thinking or running a tool.
	Verbose bool

	link     status.Link
	warnings []string
	said     map[string]said
}

// said is what was last reported of a session.
type said struct {
	state, warning string
	recovery       time.Time
	fallback       api.Model
	remindsAt      time.Time
}

// Run reports until ctx ends.
func (r *Report) Run(ctx context.Context) {
	changes := r.Source.Changes(ctx)
	for ctx.Err() == nil {
		awaitFrame(ctx, changes, nil, r.report(r.Source.Snapshot(), time.Now().Round(0)))
	}
	r.report(r.Source.Snapshot(), time.Now().Round(0))
}

func (r *Report) report(snapshot status.Snapshot, now time.Time) (again time.Duration) {
	if snapshot.Link != r.link && (snapshot.Link != status.Online || r.link != status.Connecting || r.Only == nil) {
		line := "connected"
		if snapshot.Link != status.Online {
			line = r.renderer().Line(row.View{Link: snapshot.Link, LinkProblem: snapshot.LinkProblem}, now)
		}
		r.print(now, "", line)
	}
	r.link = snapshot.Link
	for _, warning := range snapshot.Warnings {
		if !slices.Contains(r.warnings, warning) {
			r.print(now, "", warning)
		}
	}
	r.warnings = snapshot.Warnings

	before := r.said
	r.said = map[string]said{}
	for _, session := range snapshot.Sessions {
		if !session.Old && (r.Only == nil || r.Only() == session.ID) {
			r.said[session.ID] = r.session(session, before[session.ID], now)
			if row.FirstWait(session.Activity) != nil {
				again = time.Minute
			}
		}
	}
	return again
}

func (r *Report) session(s status.Session, last said, now time.Time) said {
	say := func(s status.Session) {
		r.print(now, cmp.Or(s.Title, s.ID), r.renderer().Line(row.View{Link: status.Online, Session: s}, now))
		last.remindsAt, last.fallback = now.Add(reminderInterval), fallbackOf(s)
	}
	if latest := s.Latest; !latest.Since.IsZero() && !latest.Since.Equal(last.recovery) {
		// The turn may have gone on or ended since, so nothing of its present state belongs here.
		planned := status.Session{ID: s.ID, Title: s.Title, Activity: latest.Activity, Model: latest.Model}
		if latest.Model == s.Model {
			planned.TookOver, planned.OwnModel, planned.OwnModelBack = s.TookOver, s.OwnModel, s.OwnModelBack
		}
		last.recovery = latest.Since
		say(planned)
	}
	state, waits := stateOf(s), row.FirstWait(s.Activity) != nil
	changed, warning := state != last.state, fmt.Sprint(s.Stalled, s.Looping)
	switch {
	case (s.Stalled || s.Looping) && warning != last.warning,
		waits && !changed && now.After(last.remindsAt),
		s.State.InTurn() && s.TookOver != "" && s.Model != last.fallback,
		changed && r.reports(s, waits):
		say(s)
	}
	last.state, last.warning = state, warning
	return last
}

// reports says whether a session's new state gets a line.
func (r *Report) reports(s status.Session, waits bool) bool {
	switch {
	case s.State == status.Ready, s.State == status.Recovering: // a recovery is reported as it is planned
		return false
	case waits:
		return true
	case !s.State.InTurn(), s.State == status.NeedsYou:
		return r.Only == nil || r.Verbose
	}
	return r.Verbose && !s.Looping
}

// stateOf returns a text that changes when the session has something new to report.
func stateOf(s status.Session) string {
	if wait := row.FirstWait(s.Activity); wait != nil {
		return fmt.Sprint(wait.State, wait.Next)
	}
	switch {
	case s.State == status.NeedsYou:
		return fmt.Sprint(s.State, s.Cause)
	case !s.State.InTurn():
		return fmt.Sprint(s.State, cmp.Or(s.PromptID, s.LastMessage), s.Recoveries)
	}
	state := string(s.State)
	for _, tool := range s.Tools {
		state += " " + tool.Name
	}
	return state
}

// fallbackOf returns the model that has taken over, or the zero one.
func fallbackOf(s status.Session) api.Model {
	if s.TookOver == "" {
		return api.Model{}
	}
	return s.Model
}

func (r *Report) renderer() row.Renderer { return row.Renderer{ASCII: r.ASCII, Still: true} }

func (r *Report) print(now time.Time, title, line string) {
	prefix := "opencode-turbo:"
	if r.Only == nil {
		prefix = now.Format(time.TimeOnly)
		if title != "" {
			prefix += " [" + redact.Line(title, maxTitle) + "]"
		}
	}
	fmt.Fprintln(r.Out, row.Clean(prefix+" "+line))
}
