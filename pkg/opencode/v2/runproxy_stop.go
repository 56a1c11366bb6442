package v2

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	stopInterval = 50 * time.Millisecond
	// wakeTimeout is how long after the end of its background work a session may still start a turn.
	wakeTimeout = 500 * time.Millisecond
)

// Stop ends the turn in the server, with its subagents and the shell commands that it started.
//
// One interrupt is not enough. Background work outlives it, and the end of such
// work starts a new turn. So Stop goes on until the session has stayed idle.
func (p *RunProxy) Stop(ctx context.Context) error {
	prompt := p.prompt.Load()
	if prompt == nil {
		return nil
	}
	if _, err := p.client.Interrupt(ctx, prompt.sessionID); err != nil {
		return err
	}
	for mayWakeUntil := (time.Time{}); ; {
		own, background, err := p.stopOnce(ctx, prompt)
		if background {
			mayWakeUntil = time.Now().Add(wakeTimeout)
		}
		if err != nil || !own && time.Now().After(mayWakeUntil) {
			return err
		}
		time.Sleep(stopInterval)
	}
}

// stopOnce stops whatever runs now, and reports whether that was the session
// itself, and whether it was a subagent or a shell command.
func (p *RunProxy) stopOnce(ctx context.Context, prompt *prompted) (own, background bool, err error) {
	family, err := p.family(ctx, prompt.sessionID)
	if err != nil {
		return false, false, err
	}
	active, err := p.client.Active(ctx)
	for _, id := range family {
		if active[id] {
			own, background = own || id == prompt.sessionID, background || id != prompt.sessionID
			_, failure := p.client.Interrupt(ctx, id)
			err = errors.Join(err, failure)
		}
	}
	// While the session runs, a shell command may be its step's, which the interrupt ends.
	if err != nil || own {
		return own, background, err
	}
	shells, err := p.client.Shells(ctx, prompt.directory)
	for _, shell := range shells {
		// One that an earlier turn started, such as a development server, is not this run's to end.
		if slices.Contains(family, shell.Metadata.SessionID) && !slices.Contains(prompt.earlierShells, shell.ID) {
			background = true
			err = errors.Join(err, p.client.EndShell(ctx, prompt.directory, shell.ID))
		}
	}
	return own, background, err
}

// family returns a session and all those below it.
func (p *RunProxy) family(ctx context.Context, id string) ([]string, error) {
	family := []string{id}
	for i := 0; i < len(family); i++ {
		children, err := p.client.Children(ctx, family[i])
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			family = append(family, child.ID)
		}
	}
	return family, nil
}
