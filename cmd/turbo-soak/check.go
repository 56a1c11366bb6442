package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// record is what an episode left behind, as seen from outside the wrapper.
type record struct {
	history []api.Entry
	// earlier are the ids of the messages that the episodes before left, and typed this one's prompts.
	earlier, typed []string
	// undoneFrom is the first message that the user undid. It stays until their next prompt.
	undoneFrom string
	// posts are when the wrapper prompted, which it must not have after stopped.
	posts   []time.Time
	stopped time.Time
	legs    []leg
	// effects has a line for each tool call that really ran.
	effects string
}

// follow takes over from the episode before, in the same session.
func (r *record) follow(before record) {
	for _, entry := range before.history {
		if entry.Info.ID == before.undoneFrom {
			break
		}
		r.earlier = append(r.earlier, entry.Info.ID)
	}
}

func (r record) check(t *tally) []error {
	return slices.Concat(r.checkContinuations(t), r.checkStop(t), r.checkAgents(), r.checkNothingLost(), r.checkHandOvers(t))
}

func isContinuation(entry api.Entry) bool {
	return slices.ContainsFunc(entry.Parts, func(part api.Part) bool { return part.Metadata.Turbo })
}

func (r record) isNew(entry api.Entry) bool { return !slices.Contains(r.earlier, entry.Info.ID) }

// checkContinuations wants one continuation at most for each step that did not
// finish, and no prompt answered again after its turn had ended.
func (r record) checkContinuations(t *tally) (violations []error) {
	unfinished, ended := 0, map[string]bool{}
	for _, entry := range r.history {
		switch info := entry.Info; {
		case !r.isNew(entry):
		case isContinuation(entry):
			t.count(checked, "continuations")
			if unfinished == 0 {
				violations = append(violations, fmt.Errorf("duplicate continuation %s", info.ID))
			}
			unfinished = max(unfinished-1, 0)
		case !info.FromUser():
			if ended[info.ParentID] {
				violations = append(violations, fmt.Errorf("duplicate answer to %s", info.ParentID))
			}
			if info.Error != nil || info.Finish == "" {
				unfinished++
			}
			ended[info.ParentID] = info.Error != nil || info.Finish != "tool-calls"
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
func (r record) checkAgents() (violations []error) {
	chosen, wanted := "", map[string]string{}
	for _, entry := range r.history {
		info := entry.Info
		if info.FromUser() {
			if !isContinuation(entry) {
				chosen = info.Agent
			}
			wanted[info.ID] = chosen
		} else if r.isNew(entry) && info.Agent != wanted[info.ParentID] {
			violations = append(violations, fmt.Errorf("changed agent: %s ran as %s, not %s", info.ID, info.Agent, wanted[info.ParentID]))
		}
	}
	return violations
}

func (r record) checkNothingLost() (violations []error) {
	lost := missingPrompts(r.history, r.typed)
	for _, id := range append(slices.Clone(r.earlier), r.undoneFrom) {
		if id != "" && !slices.ContainsFunc(r.history, func(entry api.Entry) bool { return entry.Info.ID == id }) {
			lost = append(lost, id)
		}
	}
	for _, message := range lost {
		violations = append(violations, fmt.Errorf("lost message %q", message))
	}
	return violations
}

func missingPrompts(history []api.Entry, typed []string) []string {
	return slices.DeleteFunc(slices.Clone(typed), func(text string) bool {
		return slices.ContainsFunc(history, func(entry api.Entry) bool { return len(entry.Parts) > 0 && entry.Parts[0].Text == text })
	})
}

// checkHandOvers looks at what the model was sent after each cut. A leg that
// the user's own prompt began is owed nothing.
func (r record) checkHandOvers(t *tally) (violations []error) {
	for i := 1; i < len(r.legs); i++ {
		cut, given := r.legs[i-1], r.legs[i].given
		if !strings.Contains(given, "automatic notice") && slices.ContainsFunc(r.typed, func(text string) bool { return strings.Contains(given, text) }) {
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

// outline writes the end of a history, a message a line.
func outline(history []api.Entry) string {
	var out strings.Builder
	for _, entry := range history[max(len(history)-10, 0):] {
		info := entry.Info
		fmt.Fprintf(&out, "  %s %-9s %-5s %s %s%s %s", info.Time.Created.Time().Format("15:04:05.000"), info.Role, info.Agent, info.ID, info.Asked.ModelID, info.ModelID, info.Finish)
		if info.Error != nil {
			out.WriteString(info.Error.Name)
		}
		if info.Completed() {
			out.WriteString(" until " + info.Time.Completed.Time().Format("15:04:05.000"))
		}
		out.WriteString("\n")
	}
	return out.String()
}
