package engine

import (
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Input is one of the types in this file.
type Input interface{ applyTo(*Engine) }

type (
	// Event is an event of the server. api.Connected must come after the
	// catch-up that it calls for, since it lets pending recoveries go on.
	Event api.Event
	// Tick says that a Deadline may have passed.
	Tick struct{}
	// LinkDown says why the server cannot be followed.
	LinkDown struct {
		Link    status.Link
		Problem string
	}
	// Elected changes the role. Shared means that other wrappers can reach the server.
	Elected struct {
		Role   Role
		Shared bool
	}
	// Offered says what the server offers in a folder.
	Offered struct {
		Directory string
		Catalog   api.Catalog
	}
	// Crashed says that OpenCode died, and that the next connection is to a new one.
	Crashed struct{}

	// Cancel is the user's Esc Esc, and RetryNow their F5.
	Cancel   struct{ SessionID string }
	RetryNow struct{ SessionID string }

	// Probed answers a Probe. Gone means that the session no longer exists.
	Probed struct {
		Ref
		Reading      api.Reading
		Failed, Gone bool
	}
	// Sent answers a Post, once the request has ended. One that failed may have
	// arrived all the same, so a fresh read follows either way.
	Sent struct{ Ref }
	// Aborted answers an Abort. Last is the newest assistant message right after
	// it, and zero if either request failed.
	Aborted struct {
		Ref
		Last api.Message
	}
)

func (in Event) applyTo(e *Engine)    { e.event(api.Event(in)) }
func (Tick) applyTo(e *Engine)        { e.reviewAll() }
func (in LinkDown) applyTo(e *Engine) { e.link, e.linkProblem = in.Link, in.Problem }
func (in Offered) applyTo(e *Engine)  { e.offered(in.Directory, in.Catalog) }
func (Crashed) applyTo(e *Engine)     { e.crashed() }

func (in Elected) applyTo(e *Engine) {
	e.role, e.shared = in.Role, in.Shared
	e.reviewAll()
}

func (in Cancel) applyTo(e *Engine)   { e.withTurn(in.SessionID, e.userCancelled) }
func (in RetryNow) applyTo(e *Engine) { e.withTurn(in.SessionID, e.retryNow) }

func (in Probed) applyTo(e *Engine) {
	e.withPlan(in.Ref, func(t *turn) { e.probed(t, in) })
}

func (in Sent) applyTo(e *Engine) { e.withPlan(in.Ref, func(*turn) {}) }

func (in Aborted) applyTo(e *Engine) {
	e.withPlan(in.Ref, func(t *turn) { e.aborted(t, in.Last) })
}

func (e *Engine) withTurn(sessionID string, change func(*turn)) {
	if t := e.turns[sessionID]; t != nil {
		change(t)
		e.review(t)
	}
}

// withPlan drops the answer to a request that has since been overtaken.
func (e *Engine) withPlan(ref Ref, change func(*turn)) {
	if t := e.turns[ref.SessionID]; t != nil && t.plan != nil && t.plan.request == ref.request {
		t.plan.request = 0
		e.withTurn(ref.SessionID, change)
	}
}
