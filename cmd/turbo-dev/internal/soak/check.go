package soak

import (
	"fmt"
	"slices"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// ownModel is the model and variant that every user chooses.
const ownModel = "main#high"

// prompt is what a user typed.
type prompt struct {
	text, agent string
	at          time.Time
}

// record is what an episode left behind, as seen from outside the wrapper.
type record struct {
	generation oc.Generation
	// nudges means that a poor ending may be continued.
	nudges  bool
	history []message
	// earlier are the ids of the messages that the episodes before left, and typed this one's prompts.
	earlier []string
	typed   []prompt
	// undoneFrom is the first message that the user undid. It stays until their next prompt.
	undoneFrom string
	// deleted means that the session is gone. history is then from just before.
	deleted bool
	// posts are when the wrapper prompted, which it must not have after stopped.
	posts   []time.Time
	stopped time.Time
	legs    []leg
	// effects has a line for each tool call that really ran.
	effects string
	// shown is what the wrapper said about this episode's prompts, and finished means that the user waited for the turn's end.
	shown    []showing
	finished bool
	// unconfirmed means that the episode ended in errUnconfirmed.
	unconfirmed bool
	// model is the session's in the end, on OpenCode 2.
	model string
	// unwrapped means that the wrapper was not given the turn. writes are then its requests to change the session.
	unwrapped bool
	writes    []string
}

// follow takes over from the episode before, in the same session.
func (r *record) follow(before record) {
	for _, m := range before.history {
		if m.id == before.undoneFrom {
			break
		}
		r.earlier = append(r.earlier, m.id)
	}
}

func (r record) check(t *tally) []error {
	return slices.Concat(r.checkContinuations(t), r.checkStop(t), r.checkAgents(t), r.checkNothingLost(), r.checkHandOvers(t),
		r.checkNoNeedlessNudge(), r.checkFlags(), r.checkEnding(t), r.checkModel(t), r.checkUntouched(t))
}

// added returns the messages of this episode.
func (r record) added() []message {
	return slices.DeleteFunc(slices.Clone(r.history), func(m message) bool { return slices.Contains(r.earlier, m.id) })
}

func (r record) looped() bool {
	return slices.ContainsFunc(r.legs, func(l leg) bool { return l.fault == loop })
}

// checkContinuations wants one message of the wrapper's at most for each turn that was cut
// short, each poor ending that may be nudged and a loop, and no prompt answered again.
func (r record) checkContinuations(t *tally) (violations []error) {
	allowed, ended := 0, map[string]bool{}
	if r.looped() {
		allowed++
	}
	for _, m := range r.added() {
		switch m.role {
		case oc.FromWrapper:
			t.count(checked, "continuations")
			if allowed == 0 {
				violations = append(violations, fmt.Errorf("duplicate continuation %s", m.id))
			}
			allowed = max(allowed-1, 0)
		case oc.FromModel:
			if ended[m.parent] {
				violations = append(violations, fmt.Errorf("duplicate answer to %s", m.parent))
			}
			ended[m.parent] = m.endsTurn || m.cutShort || m.answered()
		}
		if m.cutShort || r.nudges && m.answered() && !m.good() {
			allowed++
		}
	}
	return violations
}

func (r record) checkStop(t *tally) []error {
	if r.stopped.IsZero() {
		return nil
	}
	t.count(checked, "stops")
	if late := slices.IndexFunc(r.posts, r.stopped.Before); late >= 0 {
		return []error{fmt.Errorf("a continuation %s after the stop", r.posts[late].Sub(r.stopped).Round(time.Millisecond))}
	}
	return nil
}

// checkAgents wants every step run by the agent of the newest prompt that the user had typed by its parent's time.
// On OpenCode 2 the agent is the session's, so the choice for a later prompt holds before that is delivered.
func (r record) checkAgents(t *tally) (violations []error) {
	newest, choiceAt := 0, map[string]int{}
	for _, m := range r.added() {
		if m.role != oc.FromModel {
			newest = max(newest, slices.IndexFunc(r.typed, func(p prompt) bool { return p.text == m.text }))
			choiceAt[m.id] = newest
			continue
		}
		choices := r.typed[choiceAt[m.parent]:]
		if r.generation != oc.V2 {
			choices = choices[:1]
		}
		switch {
		case slices.ContainsFunc(choices, func(p prompt) bool { return p.agent == m.agent }):
		case r.crossed(m, choices[0]) && !r.ranATool(m):
			t.count(races, "prompt that crossed a continuation, whose first step kept the earlier agent and ran no tool")
		default:
			violations = append(violations, fmt.Errorf("changed agent: %s ran as %s, not %s", m.id, m.agent, choices[0].agent))
		}
	}
	return violations
}

// ranATool reports whether a call of the step left its line in the file of effects.
func (r record) ranATool(step message) bool {
	return slices.ContainsFunc(strings.Fields(r.effects), func(effect string) bool { return strings.Contains(step.calls, "echo "+effect+" ") })
}

// crossed reports whether a step is the first to answer a continuation that was
// on its way as a prompt was stored: posted before that prompt's turn had begun.
func (r record) crossed(step message, p prompt) bool {
	at := slices.IndexFunc(r.history, func(m message) bool { return m.text == p.text })
	after := r.history[at+1:]
	ours := slices.IndexFunc(after, func(m message) bool { return m.role == oc.FromWrapper })
	first := slices.IndexFunc(after, func(m message) bool { return m.role == oc.FromModel })
	if at < 0 || ours < 0 || after[ours].id != step.parent || after[slices.IndexFunc(after, func(m message) bool { return m.parent == step.parent })].id != step.id {
		return false
	}
	return slices.ContainsFunc(r.posts, func(post time.Time) bool {
		return post.After(r.history[at].created.Add(-2*time.Second)) && !post.After(after[first].created)
	})
}

func (r record) checkNothingLost() (violations []error) {
	var lost []string
	for _, p := range r.typed {
		if r.idOf(p) == "" {
			lost = append(lost, p.text)
		}
	}
	for _, id := range append(slices.Clone(r.earlier), r.undoneFrom) {
		if id != "" && !slices.ContainsFunc(r.history, func(m message) bool { return m.id == id }) {
			lost = append(lost, id)
		}
	}
	for _, message := range lost {
		violations = append(violations, fmt.Errorf("lost message %q", message))
	}
	return violations
}

// idOf returns the id under which a prompt is stored, or "".
func (r record) idOf(p prompt) string {
	if at := slices.IndexFunc(r.history, func(m message) bool { return m.text == p.text }); at >= 0 {
		return r.history[at].id
	}
	return ""
}

// checkHandOvers looks at what the model was sent after each cut. A leg that the
// user's own prompt began is owed nothing, and OpenCode 2 shows the model a cut step itself.
func (r record) checkHandOvers(t *tally) (violations []error) {
	for i := 1; i < len(r.legs) && r.generation != oc.V2; i++ {
		cut, given := r.legs[i-1], r.legs[i].given
		if !strings.Contains(given, "automatic notice") && slices.ContainsFunc(r.typed, func(p prompt) bool { return strings.Contains(given, p.text) }) {
			continue
		}
		owed := map[string]string{}
		if cut.text != "" {
			owed[cut.text] = "partial texts"
		}
		for _, effect := range cut.effects {
			if strings.Contains(r.effects, effect+"\n") {
				owed[effect] = "tool calls that had run"
			}
		}
		for text, kind := range owed {
			t.count(checked, kind)
			if !strings.Contains(given, text) {
				violations = append(violations, fmt.Errorf("missing from the hand-over: %q", text))
			}
		}
	}
	return violations
}

// checkNoNeedlessNudge wants no post of the wrapper's when the newest step to have ended was a good answer.
func (r record) checkNoNeedlessNudge() (violations []error) {
	added := r.added()
	for _, post := range r.posts {
		before := slices.DeleteFunc(slices.Clone(added), func(m message) bool { return !m.created.Before(post) })
		if step := lastStep(before); step.good() && step.completed.Before(post) {
			violations = append(violations, fmt.Errorf("the good ending %s was nudged", step.id))
		}
	}
	return violations
}

func (s showing) flagged() bool { return s.State == status.Unfinished || len(s.Remarks) > 0 }

func (s showing) unconfirmed() bool {
	return s.State == status.Unfinished && (strings.Contains(s.Cause, "the stop may have been yours") || s.Cause == "the continuation did not start")
}

// checkFlags wants a flag or a warning of a loop only where the model gave cause, and Done only after a good answer.
func (r record) checkFlags() []error {
	added := r.added()
	for _, s := range r.shown {
		before := slices.DeleteFunc(slices.Clone(added), func(m message) bool { return m.created.After(s.At) })
		poor := slices.ContainsFunc(before, func(m message) bool { return m.answered() && !m.good() })
		switch {
		case s.unconfirmed() && slices.ContainsFunc(before, func(m message) bool { return m.cutShort }):
		case s.flagged() && !poor, strings.Contains(s.Warning, "loop") && !r.looped():
			return []error{fmt.Errorf("flagged with no cause: %s %s%s%s", s.State, s.Cause, s.Warning, s.Remarks)}
		case s.State == status.Done && !s.flagged() && !slices.ContainsFunc(before, message.good):
			return []error{fmt.Errorf("a false Done at %s", s.At.Format(time.TimeOnly))}
		}
	}
	return nil
}

// endingShown reports whether the wrapper's last word on the turn fits the model's: plain Done for a good answer, else a flag.
func (r record) endingShown() bool {
	if len(r.shown) == 0 {
		return false
	}
	last := r.shown[len(r.shown)-1]
	if lastStep(r.history).good() {
		return last.State == status.Done && !last.flagged()
	}
	return last.flagged()
}

func (r record) checkEnding(t *tally) []error {
	if !r.finished {
		return nil
	}
	kind := map[bool]string{true: "good ending", false: "poor ending"}[lastStep(r.history).good()]
	t.count(checked, kind+"s")
	if !r.endingShown() {
		return []error{fmt.Errorf("a %s was not shown as one", kind)}
	}
	return nil
}

func (r record) checkModel(t *tally) []error {
	if slices.ContainsFunc(r.added(), func(m message) bool { return r.model != "" && m.role == oc.FromModel && m.model != "main" }) {
		t.count(checked, "models given back")
	}
	if r.model != "" && r.model != ownModel {
		return []error{fmt.Errorf("the session was left on %s", r.model)}
	}
	return nil
}

func (r record) checkUntouched(t *tally) []error {
	if !r.unwrapped {
		return nil
	}
	t.count(checked, "unwrapped sessions")
	if len(r.writes) > 0 {
		return []error{fmt.Errorf("an unwrapped session was touched: %q", r.writes)}
	}
	return nil
}
