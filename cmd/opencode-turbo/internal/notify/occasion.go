package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// longTurn is the length of a turn that the user may have walked away from.
	longTurn = 30 * time.Second
	// longWait is the length of a wait for a provider that the user should hear of.
	longWait = 10 * time.Minute
)

// occasion is a reason for one notice. A turn gives each occasion's notice once.
type occasion struct {
	event Event
	// instance tells apart the occasions of one event within a turn.
	instance string
}

// recurs reports whether the same occasion deserves a notice again after a break.
func (o occasion) recurs() bool { return o.event == NeedsYou || o.event == Waiting }

// occasions returns those that hold for a session now.
func occasions(s status.Session, now time.Time) (found []occasion) {
	add := func(holds bool, event Event, instance ...any) {
		if holds {
			found = append(found, occasion{event, fmt.Sprint(instance...)})
		}
	}
	fallback, _ := fallbackOf(s, now)
	add(fallback != "", Fallback, fallback)
	add(s.State.InTurn() && longWaitOf(s.Activity, now) != nil, Waiting)
	add(s.Looping, Looping)
	add(s.Stalled, Stalled, s.LastMessage)
	add(s.State == status.NeedsYou, NeedsYou, s.Cause, s.LastMessage)
	add(s.State == status.Failed, Failed, s.Recoveries, s.Cause)
	add(s.State == status.Unfinished, Unfinished, s.Recoveries, s.Cause)
	add(s.State == status.Done && !s.Started.IsZero() && s.Ended.Sub(s.Started) > longTurn, Done)
	return found
}

// message words the notice. It never uses a tool's command, nor the Cause of a
// request, since their arguments may hold secrets that no masking would find.
func message(event Event, s status.Session, now time.Time) string {
	cause := cmp.Or(s.SafeCause, s.Cause)
	switch event {
	case Fallback:
		model, why := fallbackOf(s, now)
		return explain(model+" took over", why)
	case Waiting:
		wait := longWaitOf(s.Activity, now)
		return explain("Waiting until "+wait.Next.Local().Format("Mon 15:04"), cmp.Or(wait.SafeCause, wait.Cause))
	case Looping:
		return explain("Looping", s.Warning)
	case Stalled:
		return explain("Stalled", s.Warning)
	case NeedsYou:
		return explain("Needs you", s.SafeCause)
	case Failed:
		if s.Detail != "" && strings.EqualFold(s.Detail, cause) {
			return explain("Failed", cause)
		}
		return explain("Failed", cmp.Or(cause, "error"), s.Detail)
	case Unfinished:
		return explain("Unfinished", cause)
	}
	return explain(fmt.Sprint("Done in ", s.Ended.Sub(s.Started).Round(time.Second)), strings.Join(s.Remarks, ", "))
}

// longWaitOf returns a long wait of a session or of one of its subagents, or nil.
func longWaitOf(activity status.Activity, now time.Time) *status.Activity {
	if activity.Next.Sub(now) > longWait {
		return &activity
	}
	for _, tool := range activity.Tools {
		if tool.Subagent == nil {
			continue
		}
		if wait := longWaitOf(*tool.Subagent, now); wait != nil {
			return wait
		}
	}
	return nil
}

// fallbackOf returns the model that has taken over the turn and why, or nothing.
func fallbackOf(s status.Session, now time.Time) (model, why string) {
	switch latest := s.Latest; {
	case s.State == status.Recovering && s.Next.After(now):
		return "", "" // it has yet to
	case s.TookOver != "":
		return s.Model.String(), s.TookOver
	case latest.Switch && latest.Model != s.OwnModel && slices.Contains(s.Models, latest.Model):
		// The user's own model is back already, or only a subagent has moved.
		return latest.Model.String(), cmp.Or(latest.SafeCause, latest.Cause)
	}
	return "", ""
}

// limitBehind returns the limit that has made a session wait or fall back, or nil.
func limitBehind(event Event, s status.Session, limits []status.Limit, now time.Time) *status.Limit {
	// suspects are the models whose limit it may be, the likeliest last.
	suspects := append([]api.Model{s.OwnModel}, s.Models...)
	switch event {
	case Waiting:
		suspects = append(suspects, s.Model)
	case Fallback:
		taker, _ := fallbackOf(s, now)
		suspects = slices.DeleteFunc(suspects, func(model api.Model) bool { return model.String() == taker })
	default:
		return nil
	}
	for _, model := range slices.Backward(suspects) {
		if at := slices.IndexFunc(limits, func(l status.Limit) bool { return l.Model == model }); at >= 0 {
			return &limits[at]
		}
	}
	return nil
}
