package view

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

// watcher is a user at a screen of 50 columns and 9 lines.
type watcher struct {
	*watch
	t *testing.T
}

func newWatcher(t *testing.T) watcher {
	tell := func(did string) func(journal.Session) string {
		return func(s journal.Session) string { return did + " " + s.Title }
	}
	w := watcher{t: t, watch: &watch{screen: screen, actions: Actions{
		Open:   func(s journal.Session) (*exec.Cmd, error) { return nil, errors.New("cannot open " + s.Title) },
		Resume: tell("resumed"), Stop: tell("stopped"),
		Story: func(journal.Session) journal.Story { return story() },
	}}}
	w.Update(tea.WindowSizeMsg{Width: 50, Height: 9})
	return w
}

// lists has a working job for each title, but for "First", which has failed.
func (w watcher) lists(titles ...string) {
	var listed journal.Status
	for _, title := range titles {
		s := session(journal.Working, title, "")
		if s.Session = title; title == "First" {
			s.State = journal.Failed
		}
		listed.Sessions = append(listed.Sessions, s)
	}
	w.Update(reading{at: now, Status: listed})
}

// types presses the keys, and returns the whole screen after checking that it fits.
func (w watcher) types(keys string) string {
	w.t.Helper()
	for key := range strings.FieldsSeq(keys) {
		if command := w.press(key); command != nil {
			w.Update(command())
		}
	}
	lines := strings.Split(w.View(), "\n")
	for _, line := range lines {
		if len(lines) != 9 || ansi.StringWidth(line) > 50 {
			w.t.Fatalf("it does not fit:\n%s", w.View())
		}
	}
	return w.View()
}

func (w watcher) sees(keys, text string) {
	w.t.Helper()
	if got := w.types(keys); !strings.Contains(got, text) {
		w.t.Errorf("after %q there is no %q in:\n%s", keys, text, got)
	}
}

func TestWatchActsOnTheSelectedJob(t *testing.T) {
	w := newWatcher(t)
	w.lists("First", "Second", "Third")
	w.sees("", "┃ ✗ Failed      First")
	w.sees("r", "resumed First")
	w.sees("down down down", "┃ ● Working     Third")
	w.sees("enter", "cannot open Third")
	w.sees("tab", "not logged in")
	w.sees("pgdown pgdown", "Failures")
	w.sees("esc up", "┃ ● Working     Second")
	w.lists("Second", "First", "Third")
	w.sees("s", "Stop Second?")
	w.sees("y", "stopped Second")
	if w.press("q")() != tea.Quit() {
		t.Error("q does not quit")
	}
}

func TestWatchStopsNoJobThatWasNotMeant(t *testing.T) {
	w := newWatcher(t)
	w.lists("Second", "Third")
	declined := w.types("s n")
	w.types("s")
	w.lists("Third")
	if got := declined + w.types("y s y"); strings.Contains(got, "stopped") {
		t.Error(got)
	}
	w.sees("down", "┃ ● Working     Third")
}

func TestWatchTriesToWriteOnlyNowAndThen(t *testing.T) {
	w := newWatcher(t)
	inTheWay := filepath.Join(t.TempDir(), "journal")
	if err := os.WriteFile(inTheWay, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w.source = journal.Journal(inTheWay)
	for _, refresh := range []struct {
		after      time.Duration
		unwritable bool
	}{{0, true}, {refreshInterval, true}, {probeInterval, false}} {
		w.Update(w.read(now.Add(refresh.after)))
		if err := w.latest.Unwritable; (err != nil) != refresh.unwritable {
			t.Errorf("after %s the journal's fault is %v", refresh.after, err)
		}
		os.Remove(inTheWay)
	}
}
