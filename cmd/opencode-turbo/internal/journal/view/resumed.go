package view

import (
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

// Resumed tells in two lines how a job stands after `turbo resume`, and what was done.
func (s Screen) Resumed(session journal.Session, done string) string {
	return pad(s.heading(session.State), stateWidth) + s.title(session.Turn, stateWidth) + "\n" +
		s.shortID(session.Turn) + s.wrapList(stateWidth, append([]string{done}, s.details(session.Turn)...)...) + "\n"
}
