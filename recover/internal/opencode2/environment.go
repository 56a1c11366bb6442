package opencode2

import "context"

// SetEnvironment sets the variables that a session gets again before the adapter continues it.
// The service keeps a session's only in memory, so after a restart it has those of whoever started the service.
func (st *State) SetEnvironment(variables map[string]string) {
	st.locked(func() { st.environment = variables })
}

func (a *adapter) giveEnvironment(ctx context.Context, id string) error {
	var variables map[string]string
	a.locked(func() { variables = a.environment })
	if variables == nil {
		return nil
	}
	return a.api.SetEnvironment(ctx, id, variables)
}
