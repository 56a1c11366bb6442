package opencodetest

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// emptyPrompt is what both generations show in the input box of a new session.
	emptyPrompt = "Ask anything"
	// logo is a piece of the name that they show above it.
	logo = "█▀▀█"
	// leader is ctrl+x, which begins OpenCode's shortcuts.
	leader = "\x18"
	// QueueKey sends the input box to the queue.
	QueueKey = leader + "\r"
	// escape is that key in the kitty keyboard protocol. Two plain escape bytes that
	// are read together, as on a busy machine, would be taken for alt+escape.
	escape = "\x1b[27u"
	// keyPause is the time between the two keys of a shortcut.
	keyPause = 200 * time.Millisecond
)

// TUI is OpenCode's interface in a Terminal, plain or wrapped, worked as a user would work it.
type TUI struct {
	*Terminal
	// patience is how long any one thing may take.
	patience time.Duration
}

// StartTUI starts command in a terminal of 110 columns and 30 rows. Each wait ends after patience.
func StartTUI(command *exec.Cmd, patience time.Duration) (*TUI, error) {
	terminal, err := StartTerminal(command, 110, 30)
	return &TUI{terminal, patience}, err
}

// Await waits until done holds. what names that for the error, as in "the answer".
func (t *TUI) Await(ctx context.Context, what string, done func() bool) error {
	for deadline := time.Now().Add(t.patience); !done(); time.Sleep(pollInterval) {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case t.Exit() != nil:
			return fmt.Errorf("the program ended (%s) before %s", t.Exit(), what)
		case time.Now().After(deadline):
			return fmt.Errorf("waited %s in vain for %s", t.patience, what)
		}
	}
	return nil
}

// AwaitRow waits until the last row matches pattern.
func (t *TUI) AwaitRow(ctx context.Context, pattern string) error {
	wanted := regexp.MustCompile(pattern)
	return t.Await(ctx, fmt.Sprintf("%q on the row", pattern), func() bool { return wanted.MatchString(t.Row()) })
}

// AwaitNewSession waits for the screen on which a new session begins, with the user's model chosen.
func (t *TUI) AwaitNewSession(ctx context.Context) error {
	return t.Await(ctx, "OpenCode's prompt", t.OnNewSession)
}

// OnNewSession reports whether that screen is shown.
func (t *TUI) OnNewSession() bool { return newSessionScreen().MatchString(t.Screen()) }

var newSessionScreen = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)` + emptyPrompt + `.*(main|spare|reserve) `)
})

// NewSession leaves the session on screen for a new one. On OpenCode 2 the old one stays as a tab.
func (t *TUI) NewSession(ctx context.Context) error {
	t.Type(leader + "n")
	return t.AwaitNewSession(ctx)
}

// Submit types a prompt of one short line, presses Enter, and waits until its session is on screen.
func (t *TUI) Submit(ctx context.Context, text string) error { return t.enter(ctx, text, "\r") }

// Queue is Submit for a prompt that waits until the running turn has ended. Only OpenCode 2 has that key.
func (t *TUI) Queue(ctx context.Context, text string) error { return t.enter(ctx, text, QueueKey) }

func (t *TUI) enter(ctx context.Context, text, keys string) error {
	t.Type(text)
	if err := t.Await(ctx, "the typed text", func() bool { return strings.Contains(t.Screen(), text) }); err != nil {
		return err
	}
	t.Type(keys)
	return t.Await(ctx, "the session's screen", func() bool { return !strings.Contains(t.Screen(), logo) })
}

// EscEsc presses Esc twice, which stops a turn or cancels a countdown.
func (t *TUI) EscEsc() {
	t.Type(escape)
	time.Sleep(keyPause)
	t.Type(escape)
}

// HangUp tells the program that its terminal has closed, and gives it time to tidy up before it is killed.
func (t *TUI) HangUp() {
	t.Process.Signal(syscall.SIGHUP)
	t.Await(context.Background(), "its end", func() bool { return t.Exit() != nil })
	t.Close()
}
