package ui

import (
	"sync"

	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

// Screen holds what the program in the pane has said about itself. Its zero value
// knows nothing: the row then shows the newest session that is ours, by name.
// Its methods are safe for concurrent use, and do not block.
type Screen struct {
	mu    sync.Mutex
	state screenState
	// changed is closed at the next change. It is nil while nobody waits.
	changed chan struct{}
}

type screenState struct {
	row.Choice
	// retryKey is set while the program reports the retry key and Esc Esc itself.
	retryKey string
}

// Show says that this session is on screen, or with "" that none is.
func (s *Screen) Show(sessionID string) {
	s.change(func(state *screenState) { state.Choice = row.Choice{SessionID: sessionID, OnScreen: true} })
}

// Suggest has the row show a session that may not be on screen, and so name it.
// With "" that is the newest one that is ours.
func (s *Screen) Suggest(sessionID string) {
	s.change(func(state *screenState) { state.Choice = row.Choice{SessionID: sessionID} })
}

// ReportsKeys says that the program itself reports this retry key and Esc Esc, so
// the pane leaves them alone. With "" the pane watches for F5 and Esc Esc again.
func (s *Screen) ReportsKeys(retryKey string) {
	s.change(func(state *screenState) { state.retryKey = retryKey })
}

func (s *Screen) change(apply func(*screenState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.state
	if apply(&s.state); s.state != before && s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// read returns the state, and a channel that is closed when that changes.
func (s *Screen) read() (screenState, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.state, s.changed
}
