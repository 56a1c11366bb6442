package view

import (
	"errors"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

const refreshInterval = time.Second

// Watch keeps the status on the terminal until the user leaves.
func (s Screen) Watch(source journal.Journal) error {
	_, err := tea.NewProgram(&watch{screen: s, source: source}, tea.WithAltScreen()).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

// watch is the Bubble Tea model of `turbo status --watch`.
type watch struct {
	screen Screen
	source journal.Journal
	latest reading
	// top is the first line of the list that is shown.
	height, top int
}

// reading is the journal at one moment.
type reading struct {
	at       time.Time
	sessions []journal.Session
	err      error
}

func (w *watch) read(now time.Time) tea.Msg {
	sessions, err := w.source.Status(now)
	return reading{now, sessions, err}
}

func (w *watch) Init() tea.Cmd { return func() tea.Msg { return w.read(time.Now()) } }

func (w *watch) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case reading:
		w.latest, w.screen.Now = message, message.at
		return w, tea.Every(refreshInterval, w.read)
	case tea.WindowSizeMsg:
		w.screen.Width, w.height = message.Width, message.Height
	case tea.KeyMsg:
		switch message.String() {
		case "q", "esc", "ctrl+c":
			return w, tea.Quit
		case "ctrl+z":
			return w, tea.Suspend
		case "down", "j":
			w.top++
		case "up", "k":
			w.top--
		case "pgdown", " ":
			w.top += w.room()
		case "pgup":
			w.top -= w.room()
		}
	}
	return w, nil
}

// room is the number of lines between the heading and the keys.
func (w *watch) room() int { return max(w.height-4, 1) }

func (w *watch) View() string {
	if w.latest.at.IsZero() {
		return ""
	}
	s := w.screen
	body := s.Status(w.latest.sessions)
	if w.latest.err != nil {
		body = s.list("The journal cannot be read: " + w.latest.err.Error())
	}
	// Bubble Tea cuts long lines, and half a command must not pass for a whole one.
	lines := strings.Split(s.fold(strings.TrimSuffix(body, "\n")), "\n")
	w.top = max(min(w.top, len(lines)-w.room()), 0)
	keys := "q quits"
	if len(lines) > w.room() {
		keys = s.list(keys, s.pick("↑ ↓", "up and down")+" scroll")
	}
	shown := make([]string, w.room())
	copy(shown, lines[w.top:])
	heading := s.paint(bold, "opencode-turbo") + "  " + s.paint(faint, s.list(s.Now.Format(time.TimeOnly), s.Short(w.latest.sessions)))
	return s.cut(heading, 0) + "\n\n" + strings.Join(shown, "\n") + "\n\n" + s.paint(faint, keys)
}
