package ui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

// reminder is how often a long wait is reported again: CI services end a job
// whose log has been silent for ten minutes.
const reminder = 5 * time.Minute

// Report writes plain lines as sessions change, for a log.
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
	state     string
	recovery  time.Time
	looping   bool
	remindsAt time.Time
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
		if r.Only == nil || r.Only() == session.ID {
			r.said[session.ID] = r.session(session, before[session.ID], now)
			if waitOf(session.Activity) != nil {
				again = time.Minute
			}
		}
	}
	return again
}

func (r *Report) session(s status.Session, last said, now time.Time) said {
	say := func(s status.Session) {
		r.print(now, cmp.Or(s.Title, s.ID), r.renderer().Line(row.View{Link: status.Online, Session: s}, now))
		last.remindsAt = now.Add(reminder)
	}
	if latest := s.Latest; !latest.Since.IsZero() && latest.Since != last.recovery {
		planned := s
		planned.Activity, planned.Model = latest.Activity, latest.Model
		last.recovery = latest.Since
		say(planned)
	}
	wait := waitOf(s.Activity)
	state := fmt.Sprint(s.State, s.LastMessage)
	if s.State.InTurn() {
		state = fmt.Sprint(s.State, toolNames(s.Tools))
	}
	if wait != nil {
		state = fmt.Sprint(wait.State, wait.Next)
	}
	switch changed := state != last.state; {
	case s.Looping && !last.looping, wait != nil && !changed && now.After(last.remindsAt):
		say(s)
	case !changed, s.State == status.Recovering, s.State == status.Ready, s.Looping:
	case wait != nil, r.Verbose, r.Only == nil && (!s.State.InTurn() || s.State == status.NeedsYou):
		say(s)
	}
	last.state, last.looping = state, s.Looping
	return last
}

// waitOf returns the countdown of a session or of one of its subagents, or nil.
func waitOf(activity status.Activity) *status.Activity {
	if !activity.Next.IsZero() {
		return &activity
	}
	for _, tool := range activity.Tools {
		if tool.Subagent != nil && !tool.Subagent.Next.IsZero() {
			return tool.Subagent
		}
	}
	return nil
}

func toolNames(tools []status.Tool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}

func (r *Report) renderer() row.Renderer { return row.Renderer{ASCII: r.ASCII, Still: true} }

func (r *Report) print(now time.Time, title, line string) {
	prefix := "opencode-turbo:"
	if r.Only == nil {
		prefix = now.Format(time.TimeOnly)
		if title != "" {
			prefix += " [" + title + "]"
		}
	}
	fmt.Fprintln(r.Out, row.Clean(prefix+" "+line))
}
