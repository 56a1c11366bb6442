package notify

import (
	"os"
	"strings"
)

// Sequence returns the bell and the escape sequence that make this terminal
// show the notice. It goes by TERM first, which is all that ssh passes on.
func (n Notice) Sequence() string {
	text := "OpenCode: " + n.Message
	if n.Title != "" {
		text += " (" + n.Title + ")"
	}
	is := func(names ...string) bool {
		known := strings.ToLower(os.Getenv("TERM") + " " + os.Getenv("TERM_PROGRAM"))
		for _, name := range names {
			if strings.Contains(known, name) {
				return true
			}
		}
		return false
	}
	var sequence string
	switch {
	case is("kitty") || os.Getenv("KITTY_WINDOW_ID") != "":
		sequence = "\x1b]99;;" + text + "\x1b\\"
	case is("foot", "rxvt") || os.Getenv("VTE_VERSION") != "" || os.Getenv("KONSOLE_VERSION") != "":
		sequence = "\x1b]777;notify;OpenCode;" + strings.ReplaceAll(strings.TrimPrefix(text, "OpenCode: "), ";", ",") + "\a"
	default:
		// iTerm2, Ghostty and WezTerm among others. A text that began with a digit would be a ConEmu command.
		sequence = "\x1b]9;" + text + "\a"
	}
	// On the far side of ssh, TERM is the only sign of tmux.
	if os.Getenv("TMUX") != "" || strings.HasPrefix(os.Getenv("TERM"), "tmux") {
		sequence = "\x1bPtmux;" + strings.ReplaceAll(sequence, "\x1b", "\x1b\x1b") + "\x1b\\"
	}
	return "\a" + sequence
}
