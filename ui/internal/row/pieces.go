package row

import (
	"fmt"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// quietAfter is how long a model may send nothing before the row says so.
const quietAfter = time.Minute

// worth orders pieces: when the row is too long, the least go first.
type worth int

const (
	trivia worth = iota
	modelName
	detail
	keys
	neighbours
	reason
	figure
	label
)

type tone int

const (
	plain tone = iota
	faint
	busy
	caution
	good
	bad
)

// piece is one item of the row. An elastic one is shortened before it is dropped.
type piece struct {
	text    string
	worth   worth
	tone    tone
	elastic bool
}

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
	status.Failed:     {"❌", "x", "Failed", bad},
	status.Stopped:    {"■", "#", "Stopped", plain},
}

func (r Renderer) heading(h heading, now time.Time) piece {
	icon, frames := h.icon, []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	if r.ASCII {
		icon, frames = h.ascii, []rune(`|/-\`)
	}
	if icon == "" {
		icon = string(frames[now.UnixMilli()/100%int64(len(frames))])
	}
	return piece{text: icon + " " + h.word, worth: label, tone: h.tone}
}

func (r Renderer) left(view View, now time.Time) []piece {
	var pieces []piece
	switch view.Link {
	case status.Connecting:
		pieces = []piece{r.heading(heading{"○", "o", "Connecting", faint}, now)}
	case status.Offline:
		pieces = []piece{r.heading(heading{"○", "o", "Offline", bad}, now), {view.LinkProblem, reason, plain, true}, {"no recovery until it is back", detail, faint, false}}
	case status.Unsupported:
		pieces = []piece{r.heading(heading{"○", "o", "Recovery off", bad}, now), {view.LinkProblem, reason, plain, true}}
	default:
		pieces = r.session(view.Session, now)
	}
	if len(view.Warnings) > 0 {
		warning := piece{"! " + view.Warnings[0], trivia, bad, true}
		if state := view.Session.State; state == status.Ready {
			warning.worth = reason
		} else if !state.InTurn() {
			warning.worth = modelName
		}
		pieces = append(pieces, warning)
		if more := len(view.Warnings) - 1; more > 0 {
			pieces = append(pieces, piece{fmt.Sprintf("%d more in the log", more), trivia, faint, false})
		}
	}
	return pieces
}

func (r Renderer) session(s status.Session, now time.Time) []piece {
	pieces := r.activity(s.Activity, now)
	switch s.State {
	case status.Recovering:
		if r.Keys && s.Next.After(now) {
			pieces = append(pieces, piece{"F5 now", keys, faint, false}, piece{"Esc Esc cancel", keys, faint, false})
		}
	case status.Failed:
		if r.Keys && s.CanRetry() {
			pieces = append(pieces, piece{"F5 retry", keys, faint, false})
		}
	case status.Stopped:
		if s.Refused {
			pieces = append(pieces, piece{"request refused", reason, plain, false})
		} else if s.Cause == "" {
			pieces = append(pieces, piece{"by you", reason, plain, false})
		}
	case status.Done:
		if !s.Started.IsZero() && !s.Ended.IsZero() {
			pieces = append(pieces, piece{timer(s.Ended.Sub(s.Started)), figure, plain, false}, piece{s.Ended.Local().Format(time.TimeOnly), neighbours, plain, false})
		}
		pieces = append(pieces, piece{count(s.Recoveries, "recovery", "recoveries"), reason, plain, false})
	}
	if s.Looping {
		pieces = append(pieces, piece{"empty replies in a loop: this costs money", label, bad, true})
	}
	return pieces
}

func (r Renderer) activity(a status.Activity, now time.Time) []piece {
	pieces := []piece{r.heading(headings[a.State], now)}
	switch a.State {
	case status.UsingTools:
		return r.tools(a.Tools, now)
	case status.Waiting, status.Thinking, status.Working, status.Compacting:
		if r.Still {
			break
		}
		pieces = append(pieces, piece{timer(now.Sub(a.Since)), figure, plain, false}, piece{tokens(a.Tokens), keys, plain, false})
		if quiet := now.Sub(a.Heard); quiet >= quietAfter {
			pieces = append(pieces, piece{"quiet for " + span(quiet.Truncate(time.Minute)), reason, caution, false})
		}
	case status.Retrying, status.Recovering:
		attempt := fmt.Sprint("attempt ", a.Attempt)
		if a.MaxAttempts > 0 {
			attempt = fmt.Sprintf("%d/%d", a.Attempt, a.MaxAttempts)
		}
		pieces = append(pieces, piece{attempt, figure, plain, false}, piece{countdown(now, a.Next), figure, plain, false})
	}
	pieces = append(pieces, piece{a.Cause, reason, plain, true})
	if !strings.EqualFold(a.Detail, a.Cause) {
		pieces = append(pieces, piece{a.Detail, detail, faint, true})
	}
	return pieces
}

func (r Renderer) tools(tools []status.Tool, now time.Time) []piece {
	var pieces []piece
	for i, tool := range tools {
		head := headings[status.UsingTools]
		head.word = tool.Name
		name, elapsed := r.heading(head, now), piece{timer(now.Sub(tool.Since)), figure, plain, false}
		if tool.Timeout > 0 {
			elapsed.text += " / " + limit(tool.Timeout)
		}
		if r.Still {
			elapsed.text = ""
		}
		if i > 0 {
			name.text, name.worth, elapsed = name.text+" "+elapsed.text, keys, piece{}
		} else if len(tools) > 1 {
			name.text += fmt.Sprintf(" +%d", len(tools)-1)
		}
		pieces = append(pieces, name, elapsed, piece{tokens(tool.Tokens), keys, plain, false})
		if tool.Subagent != nil {
			inner := r.activity(*tool.Subagent, now)
			inner[0].text = r.pick("↳ ", "-> ") + inner[0].text
			for _, p := range inner {
				p.worth = min(p.worth, name.worth, reason)
				pieces = append(pieces, p)
			}
		}
	}
	return pieces
}

func (r Renderer) right(view View) []piece {
	if view.Link != status.Online {
		return nil
	}
	others := func(n int, what string, tone tone) piece {
		if n == 0 {
			return piece{}
		}
		return piece{fmt.Sprintf("+%d %s", n, what), neighbours, tone, false}
	}
	s := view.Session
	model := piece{s.Model.ModelID, modelName, faint, false}
	if s.TookOver != "" {
		model = piece{s.Model.ModelID + " took over: " + s.TookOver, neighbours, caution, true}
	}
	return []piece{others(view.OthersAsking, "waiting for you", caution), others(view.OthersFailed, "failed", bad), others(view.OthersRunning, "running", plain), model}
}

func (r Renderer) pick(unicode, ascii string) string {
	if r.ASCII {
		return ascii
	}
	return unicode
}
