package row

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// nameWidth is the most of a session's title that is shown, and shortNameWidth the least.
	nameWidth, shortNameWidth = 40, 16
	// clockDelay is how long a turn lasts before its clock is worth showing.
	clockDelay = 10 * time.Second
)

// right is the row's right end: the session's name, the other sessions, the job and the model.
func (r Renderer) right(view View, now time.Time) (pieces []piece) {
	if view.Link != status.Online {
		return nil
	}
	if view.Name != "" {
		in := func(width int) string { return `in "` + r.cutMiddle(view.Name, width) + `"` }
		pieces = append(pieces, piece{text: in(nameWidth), worth: identity, short: in(shortNameWidth), shortAt: extra})
	}
	for how, names := range view.others {
		if len(names) > 0 {
			pieces = append(pieces, r.others(standing(how), names))
		}
	}
	return slices.Concat(pieces, r.job(view.Session, now), r.models(view.Session, now))
}

func (r Renderer) others(how standing, names []string) piece {
	words := standings[how]
	counted := piece{text: fmt.Sprintf("+%d %s", len(names), words.words), worth: neighbours, tone: words.tone}
	if words.named {
		counted.short, counted.shortAt = counted.text, job
		shortened := make([]string, len(names))
		for i, name := range names {
			shortened[i] = r.cut(name, nameWidth/min(len(names), 2))
		}
		counted.text += ": " + strings.Join(shortened, ", ")
	}
	return counted
}

// job describes the whole turn, where the left end describes its present phase.
func (r Renderer) job(s status.Session, now time.Time) (pieces []piece) {
	if s.State.InTurn() && r.Still {
		return nil
	}
	if goal := s.Goal; goal.Round > 0 {
		round := fmt.Sprint("round ", goal.Round)
		whole := "goal " + round
		if goal.MaxRounds > 0 {
			whole += fmt.Sprint("/", goal.MaxRounds)
		}
		pieces = append(pieces, piece{text: whole, worth: neighbours, short: round, shortAt: job})
	}
	if s.State.InTurn() && s.Todos > 0 {
		pieces = append(pieces, piece{text: fmt.Sprintf("todos %d/%d", s.TodosDone, s.Todos), worth: job})
	}
	// Nothing ticks while the user is asked, so a clock would stand still.
	if s.State.InTurn() && s.State != status.NeedsYou && !s.Started.IsZero() && now.Sub(s.Started) >= clockDelay {
		pieces = append(pieces, piece{text: "turn " + span(now.Sub(s.Started)), worth: job, tone: faint})
	}
	return append(pieces, piece{text: dollars(s.Cost), worth: job, tone: faint})
}

// models names the model that answers, or at a turn's end all that it was on.
func (r Renderer) models(s status.Session, now time.Time) []piece {
	model := piece{text: s.Model.ModelID, worth: modelName, tone: faint}
	if !s.State.InTurn() && len(s.Models) > 1 {
		var names []string
		for _, used := range s.Models {
			names = append(names, used.ModelID)
		}
		model.text, model.worth = strings.Join(names, r.symbol(" → ", " -> ")), job
	}
	if s.TookOver == "" {
		return []piece{model}
	}
	pieces := []piece{{
		text: model.text + " took over: " + r.foreign(s.TookOver), worth: neighbours, tone: caution,
		short: s.Model.ModelID + " took over", shortAt: extra,
	}}
	if s.OwnModelBack.After(now) {
		pieces = append(pieces, piece{text: s.OwnModel.ModelID + " back at " + comingTime(s.OwnModelBack, now), worth: extra})
	}
	return pieces
}
