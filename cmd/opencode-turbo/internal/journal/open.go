package journal

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/printed"
)

// OpenArgs returns the wrapper's arguments that open the session.
func (s Session) OpenArgs() []string {
	server := s.Wrapper.Server
	var args []string
	switch {
	case server.Generation < 2 && s.Reachable():
		args = []string{"attach", server.URL, "--dir"}
	case server.Generation < 2 || server.Kind == Service:
	case s.Reachable():
		args = []string{"--server", server.URL}
	default:
		// Without it OpenCode 2 starts its shared service, which takes over the turns of every other server.
		args = []string{"--standalone"}
	}
	return append(args, s.Folder, "-s", s.Session)
}

// Reachable reports whether the session's server may still be found at its URL.
func (s Session) Reachable() bool {
	return s.Wrapper.Server.Kind == Joined || s.Wrapper.Server.Kind == Hosted && s.Live
}

// OpenCommand returns the shell command that opens the session. A folder below
// home is written with "~", unless home is "".
func (s Session) OpenCommand(home string) string {
	command := "opencode-turbo"
	for _, arg := range s.OpenArgs() {
		if rest, below := strings.CutPrefix(arg, home+"/"); below && home != "" && runtime.GOOS != "windows" {
			command += " ~/" + printed.Quote(rest)
		} else {
			command += " " + printed.Quote(arg)
		}
	}
	return command
}

// ResumeCommand returns the shell command that goes on with the session's turn.
func (s Session) ResumeCommand() string {
	return "opencode-turbo turbo resume " + printed.Quote(s.Session)
}

// StopCommand returns the shell command that cancels the session's recovery.
func (s Session) StopCommand() string { return "opencode-turbo turbo stop " + printed.Quote(s.Session) }

// OnlyInItsTerminal reports whether the turn runs in a server that no second OpenCode can reach.
func (s Session) OnlyInItsTerminal() bool {
	return s.Live && s.State.InTurn() && s.Wrapper.Server.Kind == Private
}

// Within reports whether folder is the session's folder, or one below it.
func (s Session) Within(folder string) bool {
	relative, err := filepath.Rel(s.Folder, folder)
	return err == nil && filepath.IsLocal(relative)
}
