package engine

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// This file asserts the invariants of the package's comment.

func movesAJob(order fact.Order) bool {
	switch order.(type) {
	case fact.Continue, fact.Compact, fact.Tell, fact.Interrupt, fact.Switch:
		return true
	}
	return false
}

// checkedJob returns the job whose present phase waits for this input as the answer to a check, or nil.
func checkedJob(e *Engine, input Input) *job {
	answer, _ := input.(Answered)
	asked := e.sessions[answer.Command.SessionID]
	if _, isCheck := answer.Command.Do.(fact.Check); !isCheck || asked == nil {
		return nil
	}
	if j := asked.job(); asked.ticket == answer.Ticket || j.ticket == answer.Ticket {
		return j
	}
	return nil
}

// delegatedSubagents returns the ids of the subagents that a plan has continued by themselves.
func delegatedSubagents(e *Engine) (ids []string) {
	for _, s := range e.sessions {
		if s.plan == nil {
			continue
		}
		for _, sub := range s.plan.subagents {
			if sub.after != "" {
				ids = append(ids, sub.SessionID)
			}
		}
	}
	return ids
}

// brokenInvariant returns what is wrong with a command that a step has given, or "". checked and delegated are from before that step.
func brokenInvariant(e *Engine, input Input, checked *job, delegated []string, command fact.Command) string {
	s := e.sessions[command.SessionID]
	if !movesAJob(command.Do) || s == nil {
		return ""
	}
	_, interrupts := command.Do.(fact.Interrupt)
	_, switches := command.Do.(fact.Switch)
	_, userOrdered := input.(Stop)
	wasDelegated := slices.Contains(delegated, s.ID) && !s.isDelegated()
	switch {
	case interrupts && (userOrdered || wasDelegated):
	case !e.online():
		return "while events may be missing"
	case !switches && checked != s.job():
		return "with no check just before"
	case !interrupts && s.job().stop.holds:
		return "after the user's stop"
	}
	return ""
}

func TestOnlyTheGateGivesACommandThatMovesAJob(t *testing.T) {
	// What is sent any other way must be written out as a command that moves nothing.
	sends := regexp.MustCompile(`\.(?:send\(|startErrand\(\w+Errand, )([\w.]+)`)
	harmless := regexp.MustCompile(`^(check|fact\.(Forget|Toast|Withdraw|Release|Hold|AskHolder|Load|GiveBack|Mark\w+))$`)
	files, _ := filepath.Glob("*.go")
	found := 0
	for _, file := range files {
		if file == "gate.go" || strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range sends.FindAllSubmatch(source, -1) {
			if found++; !harmless.Match(match[1]) {
				t.Errorf("%s sends %s past the gate", file, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("the pattern finds no command at all")
	}
}

func TestTheGateRefusesACommandWithNoFreshCheck(t *testing.T) {
	s := newStory(t.Fatalf)
	s.line("prompt")
	j := s.engine.sessions["A"].job()
	p := j.planToEndSilence(0)
	if _, refusal := j.pass(p, fact.Interrupt{}, false); refusal == nil {
		t.Error("an unchecked interrupt has passed")
	}
	if _, refusal := j.pass(p, fact.Interrupt{}, true); refusal != nil {
		t.Errorf("a checked one was refused: %+v", refusal)
	}
	s.line("cut")
	if _, refusal := j.pass(p, fact.Switch{}, false); refusal == nil {
		t.Error("a switch has passed in a gap")
	}
}
