package setup

import (
	"errors"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

// popUp is one way to show a notice on the desktop. That of Linux is also in examples/settings/notify-desktop.jsonc.
// The notice's text stays in quotes, so the shell never runs it.
type popUp struct {
	program, script string
	// ifUnseen is set for a pop-up that can fail with no error. It is what to tell a user who saw none.
	ifUnseen string
}

const macText = `text=$(jq -r '.title + ": " + .message') || exit; `

// popUps has the pop-ups of each system, the best first.
var popUps = map[string][]popUp{
	"linux": {{"notify-send", `text=$(jq -r '.title + ": " + .message | @html') && notify-send -- OpenCode "$text"`, ""}},
	"darwin": {
		{
			"osascript", macText + `osascript -e 'on run a' -e 'display notification (item 2 of a) with title (item 1 of a)' -e 'end run' OpenCode "$text"`,
			`macOS drops these until Script Editor may send notifications. To allow that, run display notification "x" in Script Editor, and then this again. A small window needs no permission, so that is next.`,
		},
		// The window stays until it is closed, so it is left in the background, where the command's time limit does not end it.
		{
			"osascript", macText + `osascript -e 'on run a' -e 'display alert (item 1 of a) message (item 2 of a)' -e 'end run' OpenCode "$text" &`,
			"No pop-up came through.",
		},
	},
}

var errNoPopUp = errors.New("no pop-up was seen")

// choosePopUp returns the settings for the first pop-up that works. One that can
// fail with no error is shown, and is taken only if the user says that they saw it.
func (w wizard) choosePopUp() (config.Notify, error) {
	for _, popUp := range popUps[w.goos] {
		w.needs("jq", popUp.program)
		settings := config.Notify{Command: []string{"sh", "-c", popUp.script}}
		if popUp.ifUnseen == "" {
			return settings, nil
		}
		w.sendTest(settings)
		seen, err := w.choose("Did a pop-up appear?", "yes", "no")
		if seen == "yes" || err != nil {
			return settings, err
		}
		w.print("  %s", popUp.ifUnseen)
	}
	return config.Notify{}, errNoPopUp
}
