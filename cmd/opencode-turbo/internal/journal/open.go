package journal

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"unicode"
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
			command += " ~/" + quote(rest)
		} else {
			command += " " + quote(arg)
		}
	}
	return command
}

// ResumeCommand returns the shell command that goes on with the session's turn.
func (s Session) ResumeCommand() string { return "opencode-turbo turbo resume " + quote(s.Session) }

// StopCommand returns the shell command that cancels the session's recovery.
func (s Session) StopCommand() string { return "opencode-turbo turbo stop " + quote(s.Session) }

// OnlyInItsTerminal reports whether the turn runs in a server that no second OpenCode can reach.
func (s Session) OnlyInItsTerminal() bool {
	return s.Live && s.State.InTurn() && s.Wrapper.Server.Kind == Private
}

// Within reports whether folder is the session's folder, or one below it.
func (s Session) Within(folder string) bool {
	relative, err := filepath.Rel(s.Folder, folder)
	return err == nil && filepath.IsLocal(relative)
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_./:@+-]+$`) })

// quote makes one word of text for sh, bash, zsh and fish alike, or on Windows for PowerShell.
func quote(text string) string {
	switch {
	case plainWord().MatchString(text):
		return text
	case runtime.GOOS == "windows":
		return quoteForPowerShell(text)
	case strings.ContainsFunc(text, unprintable):
		return quoteWithPrintf(text)
	}
	// Inside single quotes fish gives a meaning to a backslash, so that goes outside them too.
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// quoteWithPrintf writes in octal what a terminal would act on, or would not copy.
func quoteWithPrintf(text string) string {
	if strings.HasSuffix(text, "\n") {
		text += "/" // a shell drops a last newline from a command's output, and a folder may end in a slash
	}
	var format strings.Builder
	for i, b := range []byte(text) {
		if plainWord().Match([]byte{b}) && (i > 0 || b != '-') {
			format.WriteByte(b)
		} else {
			fmt.Fprintf(&format, `\%03o`, b)
		}
	}
	return `"$(printf '` + format.String() + `')"`
}

// quoteForPowerShell doubles each kind of single quote, since PowerShell also takes the curly ones.
func quoteForPowerShell(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		if unprintable(r) {
			r = '?'
		} else if strings.ContainsRune("'‘’‚‛", r) {
			quoted.WriteRune(r)
		}
		quoted.WriteRune(r)
	}
	return "'" + quoted.String() + "'"
}
