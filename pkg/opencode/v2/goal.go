package v2

import (
	"context"
	"errors"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// GoalChanged is the type of the event that carries a session's Goal.
const GoalChanged = "rpc.opencode.goal.changed"

// Goal is a session's /goal. The zero Goal is none.
type Goal struct {
	ID        string `json:"id"`
	Objective string `json:"objective"`
	// Status is "active", "paused" or "complete".
	Status string `json:"status"`
	// Reason says why it is paused, or else what the reviewer said last.
	Reason    string     `json:"reason"`
	MaxRounds int        `json:"maxRounds"`
	UpdatedAt api.Millis `json:"updatedAt"`
}

// Goal reads the goal of a session in that folder. A server without goals gives none.
func (c *Client) Goal(ctx context.Context, directory, id string) (Goal, error) {
	body := map[string]map[string]string{"input": {"sessionID": id}}
	answer, err := askLoaded[struct{ Output Goal }](ctx, c, request{route: postRPC, ids: []string{"opencode.goal", "get"}, body: body}, directory)
	if errors.Is(err, opencode.ErrNotFound) || errors.Is(err, opencode.ErrBadRequest) {
		return Goal{}, nil
	}
	return answer.Output, err
}

// ResumeGoal does what "/goal resume" does: it starts a round, and has OpenCode count
// the rounds from 1 again. It fails unless the goal is paused.
func (c *Client) ResumeGoal(ctx context.Context, id string) error {
	return c.send(ctx, postCommand, map[string]string{"name": "goal", "text": "resume"}, id)
}
