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
