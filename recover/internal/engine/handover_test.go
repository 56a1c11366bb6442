package engine

import (
	"testing"
	"time"
)

func TestAHandOverLeavesAPendingFailureOfASubagentToTheNextWrapper(t *testing.T) {
	got, began := after(t, "server switches", "prompt", "task child", "wait 1m", "in child", "fail 429 after=1h", "in A", "task other", "wait 1m", "in other", "finish", "in A")
	if heard := got.Handover().SubagentsHeard.Sub(began); heard < 59*time.Second || heard > time.Minute+time.Second {
		t.Errorf("it has dealt with the ends of the first %s, though a subagent that failed after a minute still waits", heard)
	}
}

func TestARecoveryIsMidwayFromItsInterruptUntilItsContinuationHasStarted(t *testing.T) {
	for name, c := range map[string]struct {
		lines  []string
		midway bool
	}{
		"the interrupt is on its way":    {[]string{"commands Interrupt wait", "retry 1h rate limit"}, true},
		"the continuation is on its way": {[]string{"commands Continue wait", "retry 1h rate limit"}, true},
		"a subagent's interrupt is":      {[]string{"reporting child", "finish", "wait 1m", "in child", "commands Interrupt wait", "retry 1h rate limit"}, true},
		"the parent has been told":       {[]string{"task child", "task sibling", "in sibling", "tool runs", "in child", "retry 15m rate limit", "wait 10s"}, false},
		"the turn goes on":               {[]string{"retry 1h rate limit"}, false},
		"a failure needs no interrupt":   {[]string{"commands Continue wait", "fail 429"}, false},
	} {
		if got, _ := after(t, append([]string{"server switches", "set chain spare", "prompt"}, c.lines...)...); (got.Memory.Midway != "") != c.midway {
			t.Errorf("%s: Midway is %q", name, got.Memory.Midway)
		}
	}
}

func TestAPromptThatNeverCameIsForgotten(t *testing.T) {
	s := newStory(t.Fatalf)
	for _, step := range []struct {
		line string
		sent int
	}{{"role claims", 0}, {"claim next", 1}, {"wait 1m", 0}} {
		if s.line(step.line); len(s.engine.Snapshot(s.now).Sent) != step.sent {
			t.Errorf("after %q, Sent is %v", step.line, s.engine.Snapshot(s.now).Sent)
		}
	}
}
