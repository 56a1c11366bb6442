package opencode2

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// routes returns the method and path of each write.
func routes(writes []string) string {
	var short []string
	for _, write := range writes {
		route, _, _ := strings.Cut(write, " {")
		short = append(short, route)
	}
	return strings.Join(short, ", ")
}

func TestSubagentsAreHandedBack(t *testing.T) {
	child := fact.Subagent{SessionID: "ses_child", Model: spareModel, Variant: "high", Below: []fact.Subagent{{SessionID: "ses_below", Model: spareModel}}}
	const prepared = "PUT ses_child/environment, PATCH ses_child, POST ses_child/model, PUT ses_below/environment, PATCH ses_below, POST ses_below/model, POST ses_child/synthetic, "
	for recording, want := range map[string]string{
		"failure": prepared + "PUT S/environment, POST S/synthetic",
		"waiting": prepared + "POST S/synthetic",
	} {
		inBubble(t, recording, func(t *testing.T) {
			r, position := played(t, recording)
			r.state.SetEnvironment(map[string]string{"A": "b"})
			r.copySession("ses_child")
			r.copySession("ses_below")
			subagents := []fact.Subagent{child, {SessionID: "ses_deleted"}}
			order := map[string]fact.Order{
				"failure": fact.Continue{After: position, Subagents: subagents}, "waiting": fact.Tell{Position: position, Subagents: subagents},
			}[recording]
			err := r.do(order).Err
			writes := r.written()
			if routes(writes) != want || err != nil {
				t.Fatalf("wrote %s: %v", routes(writes), err)
			}
			switched, note, last := writes[2], writes[6], writes[len(writes)-1]
			if !strings.Contains(switched, `"id":"spare","variant":"high"`) || !strings.Contains(note, "ses_below") || !strings.Contains(note, `"resume":false`) {
				t.Errorf("the subagent got %s and %s", switched, note)
			}
			if !strings.Contains(last, "sessionID ses_child") || strings.Contains(last, "ses_below") || strings.Contains(last, "ses_deleted") {
				t.Errorf("the parent got %s", last)
			}
			// The parent must not resume a subagent that is still on the model that failed.
			for _, request := range []string{"POST ses_below/model", "POST ses_child/model", "PUT ses_child/environment", "GET ses_child/inbox"} {
				clear(r.failing)
				r.fail(request)
				if err := r.do(order).Err; err == nil || strings.Contains(routes(r.written()), "S/synthetic") {
					t.Errorf("the parent was told though %s failed", request)
				}
			}
		})
	}
}

func TestASubagentThatHasFinishedIsNotResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "failure")
		r.copySession("ses_child")
		r.answer("/api/session/ses_child/message", `[{"id": "3", "type": "idle", "outcome": "succeeded"},
			{"id": "2", "type": "assistant", "finish": "stop", "content": [{"type": "text", "text": "Found it."}]}]`)
		r.do(fact.Continue{After: position, Subagents: []fact.Subagent{{SessionID: "ses_child", Model: spareModel}}})
		if writes := r.written(); len(writes) != 1 || !strings.Contains(writes[0], "Found it.") || strings.Contains(writes[0], "Resume it") {
			t.Errorf("wrote %q", writes)
		}
		r.answer("/api/session/active", `{"ses_busy": {}}`)
		r.copySession("ses_busy")
		r.answer("/api/session/ses_busy/message", `[{"id": "2", "type": "assistant"}]`)
		r.do(fact.Continue{After: position, Subagents: []fact.Subagent{{SessionID: "ses_busy"}}})
		if writes := r.written(); strings.Contains(fmt.Sprint(writes), "has since finished") {
			t.Errorf("of one that runs, it wrote %q", writes)
		}
		r.copySession("ses_below")
		r.do(fact.Continue{After: position, Subagents: []fact.Subagent{{SessionID: "ses_child", Below: []fact.Subagent{{SessionID: "ses_below"}}}}})
		if writes := r.written(); len(writes) != 2 || !strings.Contains(writes[1], "Resume it") {
			t.Errorf("with a subagent of its own to resume, it wrote %q", writes)
		}
	})
}

func TestTwoSubagentsAtOnePositionAreBothTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "waiting")
		for _, id := range []string{"ses_first", "ses_second"} {
			r.copySession(id)
			order := fact.Tell{Position: position, Subagents: []fact.Subagent{{SessionID: id}}}
			r.do(order)
			writes := r.written()
			if len(writes) != 1 {
				t.Fatalf("for %s it wrote %q", id, writes)
			}
			r.store("S/inbox", regexp.MustCompile(`msg_\w+`).FindString(writes[0]), "synthetic", ourItem)
			r.do(order)
			r.wantWrites(position)
		}
	})
}

func TestABackgroundSubagentRunsUntilItsParentIsTold(t *testing.T) {
	// These are places in the recording. The subagent's events lie between the first two.
	const parentEnds, parentIsTold = 26, 37
	afterParent := func(e [][]byte) [][]byte { return e[:parentIsTold] }
	tell := func(r *rig) { r.play(r.events[parentIsTold]) }
	for name, c := range map[string]struct {
		before func(events [][]byte) [][]byte
		then   func(*rig)
	}{
		"it ends after its parent": {afterParent, tell},
		"it ends just before its parent": {func(e [][]byte) [][]byte {
			return slices.Concat(e[:parentEnds], e[parentEnds+1:parentIsTold], e[parentEnds:parentEnds+1])
		}, tell},
		"its parent is never told": {afterParent, func(r *rig) { r.pass(announceTimeout) }},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, "bgchild")
			subagentEnded := func() bool {
				return slices.ContainsFunc(all[fact.TurnEnded](r.take()), func(end fact.TurnEnded) bool { return end.Switchable })
			}
			r.do(fact.CatchUp{})
			r.runs()
			r.play(c.before(r.events)...)
			if r.pass(3 * time.Second); subagentEnded() {
				t.Error("on a busy service, the job could show as Done before the parent is told")
			}
			if c.then(r); !subagentEnded() {
				t.Error("the subagent's end was not reported")
			}
		})
	}
}

// A hand-over, or the end of a gap, may fall between a background subagent's end and the message that tells its parent.
func TestAReadFindsASubagentWhoseParentIsYetToBeTold(t *testing.T) {
	const subagent, parentIsTold = "ses_d4de7932effeD4qAJV08jQqX6W", 37
	// progressOfSubagent returns the type of the newest fact that says how the subagent's turn stands.
	progressOfSubagent := func(r *rig) (kind string) {
		for _, f := range r.take() {
			switch f.Body.(type) {
			case fact.Working, fact.TurnEnded:
				if f.SessionID == subagent {
					kind = fmt.Sprintf("%T", f.Body)
				}
			}
		}
		return kind
	}
	for name, then := range map[string]func(*rig){
		"it is told":       func(r *rig) { r.play(r.events[parentIsTold]) },
		"it is never told": func(r *rig) { r.pass(announceTimeout) },
	} {
		inBubble(t, name, func(t *testing.T) {
			r := unheard(t, "bgchild")
			var stored struct{ Data []json.RawMessage }
			json.Unmarshal([]byte(r.answers[r.path("S/message")]), &stored)
			beforeBeingTold, _ := json.Marshal(stored.Data[3:])
			r.answer("S/message", string(beforeBeingTold))
			r.idles()
			r.do(fact.CatchUp{Sessions: []string{r.id, subagent}})
			if got := progressOfSubagent(r); got != "fact.Working" {
				t.Errorf("the read gave %q, so the job would show as Done", got)
			}
			then(r)
			if got := progressOfSubagent(r); got != "fact.TurnEnded" {
				t.Errorf("then came %q", got)
			}
		})
	}
	inBubble(t, "it was told before the subagent is read", func(t *testing.T) {
		r := unheard(t, "bgchild")
		r.idles()
		r.do(fact.CatchUp{Sessions: []string{r.id}})
		r.do(fact.CatchUp{Sessions: []string{subagent}})
		if got := progressOfSubagent(r); got != "fact.TurnEnded" {
			t.Errorf("the read gave %q, so Done would come late", got)
		}
	})
}
