package setup

import (
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/notify"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

// phoneCommand posts each notice to an ntfy topic, as in examples/settings/notify-phone.jsonc.
func phoneCommand(topic string) []string {
	return []string{
		"curl", "--silent", "--show-error", "--fail", "--max-time", "8", "--header", "Template: yes",
		"--header", "Title: OpenCode: {{.title}}", "--header", "Message: {{.message}}", "--data-binary", "@-", topic,
	}
}

func (w wizard) askNotify(current config.Settings) (changes []config.Change, err error) {
	w.print("3. How to call you back. Now: %s.", describe(current.Notify))
	w.print("  - terminal: its bell, and its own pop-up if it has one")
	choices := []string{"terminal", "phone", "none"}
	if desktop, ok := popUps[w.goos]; ok {
		w.print("  - desktop: a pop-up through jq and %s", desktop[0].program)
		choices = slices.Insert(choices, 1, "desktop")
	}
	w.print("  - phone: the terminal, and a push through curl and ntfy, whose server sees titles and folders")
	if len(current.Notify.Command) > 0 {
		w.print("Any choice replaces your notify.command.")
	}
	choice, err := w.choose("Notify by", choices...)
	if err != nil {
		return nil, err
	}
	chosen := current.Notify
	if choice != "" {
		if chosen, err = w.notifyBy(choice, chosen); err != nil {
			return nil, err
		}
	}
	if chosen.Terminal != current.Notify.Terminal {
		changes = append(changes, config.Change{Section: "notify", Key: "terminal", JSON: strconv.FormatBool(chosen.Terminal)})
	}
	if !slices.Equal(chosen.Command, current.Notify.Command) {
		changes = append(changes, config.Change{Section: "notify", Key: "command", JSON: jsonList(chosen.Command)})
	}
	if !chosen.Terminal && len(chosen.Command) == 0 {
		return changes, nil
	}
	test, err := w.choose("Send a test notice?", "yes", "no")
	if test == "yes" {
		w.sendTest(chosen)
	}
	return changes, err
}

// notifyBy returns the settings for a choice, or current if the user backs out of it.
func (w wizard) notifyBy(choice string, current config.Notify) (config.Notify, error) {
	switch choice {
	case "desktop":
		chosen, err := w.choosePopUp()
		if errors.Is(err, errNoPopUp) {
			w.print("  Notices stay as they are: %s.", describe(current))
			return current, nil
		}
		return chosen, err
	case "phone":
		w.needs("curl")
		w.print("Anyone who knows a topic on a public server can read it, so choose a long random name.")
		for {
			topic, err := w.ask("Your topic's address, such as https://ntfy.sh/NAME")
			if topic == "" {
				return current, err
			}
			if at, err := url.Parse(topic); err == nil && (at.Scheme == "https" || at.Scheme == "http") && at.Host != "" && len(at.Path) > 1 {
				return config.Notify{Terminal: true, Command: phoneCommand(topic)}, nil
			}
		}
	}
	return config.Notify{Terminal: choice == "terminal"}, nil
}

func (w wizard) needs(programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			w.print("  %s is not on your PATH. Install it, or these notices will not arrive.", program)
		}
	}
}

// describe names only the command's program, since its arguments may hold a token.
func describe(settings config.Notify) string {
	var ways []string
	if settings.Terminal {
		ways = append(ways, "the terminal")
	}
	if len(settings.Command) > 0 {
		ways = append(ways, "a command that runs "+settings.Command[0])
	}
	if ways == nil {
		return "none"
	}
	return strings.Join(ways, " and ")
}

func (w wizard) sendTest(settings config.Notify) {
	notice := notify.Notice{Event: notify.Done, Title: "turbo setup", Message: "This is a test", Time: w.Now(), Models: []string{}}
	if settings.Terminal && process.IsTerminal(w.Stdout) {
		fmt.Fprint(w.Stdout, notice.Sequence(w.Env.Get))
		w.print("  Sent to the terminal. Some show a pop-up only while another window has focus.")
	}
	if len(settings.Command) == 0 {
		return
	}
	if err := notice.RunCommand(settings.Command); err != nil {
		w.print("  The command failed: %v", err)
	} else {
		w.print("  The command ran.")
	}
}
