package notify

import (
	"slices"
	"strings"
)

const bell = "\a"

// Sequence returns the bell and, if the terminal has one, the escape sequence
// that makes it show the notice.
//
// A terminal's name counts for more than its variables, which another terminal
// started from it inherits. TERM is all that ssh passes on.
func (n Notice) Sequence(getenv func(string) string) string {
	text := n.Message
	if n.Title != "" {
		text += " (" + n.Title + ")"
	}
	known := strings.ToLower(getenv("TERM") + " " + getenv("TERM_PROGRAM"))
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(known, name) })
	}
	// The word in front also keeps a text that begins with a digit from being a ConEmu command.
	osc9 := "\x1b]9;OpenCode: " + text + "\a"
	osc99 := "\x1b]99;;OpenCode: " + text + "\x1b\\"
	osc777 := "\x1b]777;notify;OpenCode;" + strings.ReplaceAll(text, ";", ",") + "\a"
	sequence := osc9
	switch {
	case is("iterm", "ghostty", "wezterm"):
	case is("foot", "rxvt"):
		sequence = osc777
	case is("alacritty"):
		// alacritty-escapes(7) lists no sequence for a notification.
		return bell
	case is("kitty"), getenv("KITTY_WINDOW_ID") != "":
		sequence = osc99
	case getenv("KONSOLE_VERSION") != "":
		sequence = osc777
	case getenv("VTE_VERSION") != "":
		// VTE drops every OSC 777 notification but a shell's "Command completed".
		return bell
	}
	// On the far side of ssh, TERM is the only sign of tmux.
	if getenv("TMUX") != "" || strings.HasPrefix(getenv("TERM"), "tmux") {
		sequence = "\x1bPtmux;" + strings.ReplaceAll(sequence, "\x1b", "\x1b\x1b") + "\x1b\\"
	}
	return bell + sequence
}
