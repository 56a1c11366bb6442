package row

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/plural"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// quietDelay is how long a model may send nothing before the row says so.
	quietDelay = time.Minute
	// causeWidth is what is kept of a long cause when the row is tight.
	causeWidth = 24
)

type heading struct {
	icon, ascii, word string
	tone              tone
}

var headings = map[status.State]heading{
	status.Ready:      {"●", "*", "Ready", faint},
	status.Waiting:    {"⏳", "...", "Waiting", busy},
	status.Thinking:   {"🤔", "~", "Thinking", busy},
	status.Working:    {"", "", "Working", busy},
	status.UsingTools: {"🔧", ">", "", busy},
	status.Compacting: {"📦", "=", "Compacting", busy},
	status.Retrying:   {"⚠️", "!", "Retrying", caution},
	status.Recovering: {"🔄", "@", "Auto-recovering", caution},
	status.NeedsYou:   {"✋", "?", "Needs you", caution},
	status.Done:       {"✅", "+", "Done", good},
	status.Unfinished: {"⚠️", "!", "Unfinished", caution},
	status.Failed:     {"❌", "x", "Failed", bad},
	status.Stopped:    {"■", "#", "Stopped", plain},
}

// heading draws a spinner for one that has no icon.
func (r Renderer) heading(h heading, now time.Time) piece {
	icon := r.symbol(h.icon, h.ascii)
	if icon == "" {
		frames := []rune(r.symbol("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", `|/-\`))
		icon = string(frames[now.UnixMilli()/StreamInterval.Milliseconds()%int64(len(frames))])
	}
	return piece{text: icon + " " + h.word, worth: label, tone: h.tone}
}

// left is the row's left end: how the session stands, and what the user can do.
func (r Renderer) left(view View, now time.Time) []piece {
	var pieces []piece
	problem := piece{text: r.foreign(view.LinkProblem), worth: reason, elastic: true}
	switch view.Link {
	case status.Connecting:
		pieces = []piece{r.heading(heading{"○", "o", "Connecting", faint}, now)}
	case status.Offline:
		pieces = []piece{r.heading(heading{"○", "o", "Offline", bad}, now), problem, {text: "no recovery until it is back", worth: detail, tone: faint}}
	case status.Unsupported:
		pieces = []piece{r.heading(heading{"○", "o", "Recovery off", bad}, now), problem}
	default:
		pieces = r.session(view.Session, now)
		if view.Session.State == status.Ready {
			pieces = append(pieces, limits(view.Limits, now)...)
		}
	}
	pieces = append(pieces, r.settingsWarnings(view)...)
	if view.Link == status.Online {
		pieces = append(pieces, piece{text: r.foreign(view.Session.NextStep), worth: reason, elastic: true})
	}
	return pieces
}

// limits says which models cannot be used just now, before the user prompts one.
func limits(all []status.Limit, now time.Time) (pieces []piece) {
	for _, limit := range all {
		if !limit.Until.After(now) {
			continue
		}
		limited := limit.Model.ModelID + " limited"
		when := " until "
		if !limit.Stated {
			when = ", next try at "
		}
		pieces = append(pieces, piece{text: limited + when + comingTime(limit.Until, now), worth: attempts, tone: caution, short: limited, shortAt: extra})
	}
	return pieces
}

func (r Renderer) settingsWarnings(view View) []piece {
	if len(view.Warnings) == 0 {
		return nil
	}
	first := piece{text: "! " + r.foreign(view.Warnings[0]), worth: trivia, tone: bad, elastic: true}
	if state := view.Session.State; state == status.Ready {
		first.worth = reason
	} else if !state.InTurn() {
		first.worth = modelName
	}
	return []piece{first, {text: some(len(view.Warnings)-1, "more in the log"), worth: trivia, tone: faint}}
}

func (r Renderer) session(s status.Session, now time.Time) []piece {
	pieces := r.activity(s.Activity, now)
	if s.State == status.Stopped && s.Cause == "" {
		why := "by you"
		if s.Refused {
			why = "request refused"
		}
		pieces = append(pieces, piece{text: why, worth: reason})
	}
	if s.State == status.Done {
		pieces = append(pieces, r.done(s, now)...)
	} else if !s.State.InTurn() && s.State != status.Ready {
		pieces = append(pieces, piece{text: pastDate(s.Ended, now), worth: attempts})
	}
	if s.Stalled || s.Looping {
		pieces = append(pieces, piece{text: r.foreign(s.Warning), worth: identity, tone: bad, elastic: true})
	}
	if s.Unprotected && r.InPane {
		pieces = append(pieces, piece{text: "not protected", worth: identity, tone: caution})
	}
	return append(pieces, r.keys(s)...)
}

func (r Renderer) done(s status.Session, now time.Time) (pieces []piece) {
	if !s.Started.IsZero() && !s.Ended.IsZero() {
		pieces = append(pieces, piece{text: timer(s.Ended.Sub(s.Started)), worth: figure})
	}
	if date := pastDate(s.Ended, now); date != "" {
		pieces = append(pieces, piece{text: date, worth: attempts})
	} else if !s.Ended.IsZero() {
		pieces = append(pieces, piece{text: s.Ended.Local().Format(time.TimeOnly), worth: extra})
	}
	pieces = append(pieces, piece{text: plural.Count(s.Recoveries, "recovery", "recoveries"), worth: attempts})
	for _, remark := range s.Remarks {
		pieces = append(pieces, piece{text: r.foreign(remark), worth: keys, tone: caution})
	}
	return pieces
}

// keys says what the retry key and Esc Esc would do.
func (r Renderer) keys(s status.Session) []piece {
	if !r.InPane || !s.Resumable {
		return nil
	}
	key := func(text string) piece { return piece{text: text, worth: keys, tone: faint} }
	retry := func(effect string) piece { return key(cmp.Or(r.RetryKey, "F5") + " " + effect) }
	switch {
	case s.Unprotected:
		return []piece{retry("protect")}
	case s.State == status.Recovering:
		return []piece{retry("now"), key("Esc Esc cancel")}
	case s.State == status.Failed, s.Stalled:
		return []piece{retry("retry")}
	case s.State.InTurn():
		return []piece{retry("now")}
	}
	return []piece{retry("continue")}
}

// activity describes a session or a subagent. Its first piece is the heading.
func (r Renderer) activity(a status.Activity, now time.Time) []piece {
	if a.State == status.UsingTools && len(a.Tools) > 0 {
		return r.tools(a.Tools, now)
	}
	pieces := []piece{r.heading(headings[a.State], now)}
	switch a.State {
	case status.Waiting, status.Thinking, status.Working, status.Compacting:
		pieces = append(pieces, r.writing(a, now)...)
	case status.Retrying, status.Recovering:
		if a.State == status.Recovering {
			pieces[0].short, pieces[0].shortAt = strings.Replace(pieces[0].text, "Auto-r", "R", 1), wording
		}
		attempt := fmt.Sprint("attempt ", a.Attempt)
		if a.MaxAttempts > 0 {
			attempt = fmt.Sprintf("%d/%d", a.Attempt, a.MaxAttempts)
		}
		pieces = append(pieces, piece{text: attempt, worth: attempts}, countdown(now, a.Next))
	}
	cause, message := r.cause(a), r.foreign(a.Detail)
	pieces = append(pieces, cause)
	if a.State != status.NeedsYou && !strings.EqualFold(message, cause.text) {
		pieces = append(pieces, piece{text: message, worth: detail, tone: faint, elastic: true})
	}
	return pieces
}

func (r Renderer) writing(a status.Activity, now time.Time) []piece {
	if r.Still {
		return nil
	}
	pieces := []piece{{text: timer(now.Sub(a.Since)), worth: figure}, {text: tokens(a.Tokens), worth: extra}}
	if quiet := now.Sub(a.Heard); quiet >= quietDelay {
		pieces = append(pieces, piece{text: "quiet for " + span(quiet.Truncate(time.Minute)), worth: reason, tone: caution})
	}
	return pieces
}

func (r Renderer) cause(a status.Activity) piece {
	text := a.Cause
	if !r.InPane {
		text = safeCause(a)
	}
	cause := piece{text: r.foreign(text), worth: reason, elastic: true}
	if a.NextStep != "" {
		// Both must fit, so the cause gives up its end first and the rest last.
		cause.short, cause.shortAt, cause.worth = r.cut(cause.text, causeWidth), wording, keys
	}
	return cause
}

// safeCause returns the cause for use off the screen. What a session needs the
// user for may hold a command's arguments, so Cause never stands in for it.
func safeCause(a status.Activity) string {
	if a.State == status.NeedsYou {
		return a.SafeCause
	}
	return cmp.Or(a.SafeCause, a.Cause)
}
