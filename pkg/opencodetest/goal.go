package opencodetest

import (
	"encoding/json"
	"fmt"
	"strings"
)

// IsReview reports whether OpenCode 2 is asking, after a round of a /goal, whether to go on.
func (r Request) IsReview() bool { return strings.Contains(r.LastUser(), `{"verdict"`) }

// Verdict returns the answer to a review: "done", "continue" or "blocked". The next round is told the reason.
func Verdict(verdict, reason string) Reply {
	return Reply{Text: fmt.Sprintf(`{"verdict": %s, "reason": %s}`, quote(verdict), quote(reason))}
}

// GoalStatus returns "active", "paused" or "complete", or "" for a session with no goal. It is for OpenCode 2 only.
func (s *Server) GoalStatus(session string) (string, error) {
	var goal struct{ Output struct{ Status string } }
	answer, err := s.Call("POST", "/api/rpc/opencode.goal/get", `{"input": {"sessionID": `+quote(session)+`}}`)
	if err == nil {
		err = json.Unmarshal(answer, &goal)
	}
	return goal.Output.Status, err
}
