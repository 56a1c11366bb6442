package view

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

const (
	refreshInterval = time.Second
	// probeInterval is how often to try whether the journal can be written, which makes and removes a file.
	probeInterval = time.Minute
	// gutterWidth is the room for the mark of the selected job.
	gutterWidth = 2
	// linesPerJob is what most jobs take in the list.
	linesPerJob = 3
	// frameHeight counts the lines around the list: the heading and a gap above, the message and the keys below.
	frameHeight = 4
)

// Actions are what the user can do with a job. All but Open may take seconds.
type Actions struct {
	// Open returns the command that opens the session in this terminal.
	Open func(journal.Session) (*exec.Cmd, error)
	// Resume and Stop return a line that says what happened.
	Resume, Stop func(journal.Session) string
	Story        func(journal.Session) journal.Story
}

// Watch keeps the status on the terminal, and lets the user act on its jobs, until they leave.
func (s Screen) Watch(source journal.Journal, actions Actions) error {
	_, err := tea.NewProgram(&watch{screen: s, source: source, actions: actions}, tea.WithAltScreen()).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

// page is what the screen shows, and so what its keys mean.
type page int

const (
	listPage page = iota
	// stopPage is the list, with the question whether to stop the selected job.
	stopPage
	reportPage
)

// watch is the Bubble Tea model of `turbo status --watch`.
type watch struct {
	screen  Screen
	source  journal.Journal
	actions Actions
	latest  reading

	page page
	// selected is a session's id, so that the selection stays with a job that moves in the list.
	selected string
	story    journal.Story
	message  outcome
	// top is the first line of the page that is shown.
	height, top int
}

// reading is the journal at one moment.
type reading struct {
	// probedAt is when Unwritable was found out.
	at, probedAt time.Time
	journal.Status
	err error
}

// outcome says what came of an action.
type outcome string

func (w *watch) read(now time.Time) tea.Msg {
	next := reading{at: now, probedAt: w.latest.probedAt}
	next.Status, next.err = w.source.Status(now)
	next.Unwritable = w.latest.Unwritable
	if now.Sub(next.probedAt) >= probeInterval {
		next.probedAt, next.Unwritable = now, w.source.CheckWritable()
	}
	return next
}

func (w *watch) Init() tea.Cmd { return func() tea.Msg { return w.read(time.Now()) } }

func (w *watch) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case reading:
		first := w.latest.at.IsZero() || len(w.latest.Sessions) == 0
		w.latest, w.screen.Now = message, message.at
		if first {
			w.move(0)
		}
		return w, tea.Every(refreshInterval, w.read)
	case outcome:
		w.message = message
	case journal.Story:
		w.page, w.story, w.top = reportPage, message, 0
	case tea.WindowSizeMsg:
		w.screen.Width, w.height = message.Width, message.Height
	case tea.KeyMsg:
		return w, w.press(message.String())
	}
	return w, nil
}

// index returns where the selected job is in the list, or -1 once it has left. No other takes
// its place unasked, since a key that was meant for the one would then act on the other.
func (w *watch) index() int {
	return slices.IndexFunc(w.latest.Sessions, func(s journal.Session) bool { return s.Session == w.selected })
}

// move selects the job that is so many further down.
func (w *watch) move(jobs int) {
	if last := len(w.latest.Sessions) - 1; last >= 0 {
		w.selected = w.latest.Sessions[max(min(w.index()+jobs, last), 0)].Session
	}
}

func (w *watch) press(key string) tea.Cmd {
	w.message = ""
	lines := map[string]int{"down": 1, "j": 1, "up": -1, "k": -1, "pgdown": w.room(), " ": w.room(), "pgup": -w.room()}[key]
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case w.page == stopPage:
		w.page = listPage
		if at := w.index(); key == "y" && at >= 0 {
			return w.do("Stopping", w.actions.Stop, w.latest.Sessions[at])
		}
	case w.page == reportPage && (key == "q" || key == "esc" || key == "tab"):
		w.page = listPage
	case key == "q" || key == "esc":
		return tea.Quit
	case w.page == reportPage && lines != 0:
		w.top += lines
	case lines == 1 || lines == -1:
		w.move(lines)
	case lines != 0:
		w.move(lines / linesPerJob)
	case w.index() >= 0:
		return w.act(key, w.latest.Sessions[w.index()])
	}
	return nil
}

func (w *watch) act(key string, job journal.Session) tea.Cmd {
	switch key {
	case "enter", "o":
		command, err := w.actions.Open(job)
		if err != nil {
			return func() tea.Msg { return outcome(err.Error()) }
		}
		return tea.ExecProcess(command, func(err error) tea.Msg {
			if err != nil {
				return outcome("OpenCode ended with an error: " + err.Error())
			}
			return nil
		})
	case "r", "f5":
		w.page = listPage
		return w.do("Resuming", w.actions.Resume, job)
	case "s":
		if job.State.InTurn() {
			w.page = stopPage
		}
	case "tab":
		return func() tea.Msg { return w.actions.Story(job) }
	}
	return nil
}

func (w *watch) do(doing string, action func(journal.Session) string, job journal.Session) tea.Cmd {
	w.message = outcome(doing + w.screen.pick("…", "..."))
	return func() tea.Msg { return outcome(action(job)) }
}

func (w *watch) room() int { return max(w.height-frameHeight, 1) }

func (w *watch) View() string {
	if w.latest.at.IsZero() {
		return ""
	}
	s := w.screen
	body := w.list
	if w.page == reportPage {
		body = func() []string { return s.lines(s.Report([]journal.Story{w.story})) }
	}
	lines := body()
	// A long message takes lines from the list.
	footer := append(s.lines(w.note()), s.cut(w.keys(), 0))
	shown := make([]string, max(w.room()+2-len(footer), 0))
	w.top = max(min(w.top, len(lines)-len(shown)), 0)
	copy(shown, lines[w.top:])
	heading := s.paint(bold, "opencode-turbo") + "  " + s.paint(faint, s.list(s.Now.Format(time.TimeOnly), s.Short(w.latest.Status)))
	return strings.Join(slices.Concat([]string{s.cut(heading, 0), ""}, shown, footer), "\n")
}

// list returns the lines of the list, and scrolls to the selected job.
func (w *watch) list() []string {
	s := w.screen
	if w.latest.err != nil {
		return s.lines(s.list("The journal cannot be read: " + w.latest.err.Error()))
	}
	if len(w.latest.Sessions) == 0 {
		return s.lines(s.Status(w.latest.Status))
	}
	var lines []string
	inner := s
	inner.Width = max(s.Width-gutterWidth, 1)
	add := func(gutter string, block []string) {
		for _, line := range block {
			lines = append(lines, pad(gutter, gutterWidth)+line)
		}
		lines = append(lines, "")
	}
	if limits := inner.limits(w.latest.Limits); limits != "" {
		add("", inner.lines(limits))
	}
	for i, job := range w.latest.Sessions {
		block, gutter := inner.lines(inner.session(job)), ""
		if job.Session == w.selected {
			gutter = s.paint(busy, s.pick("┃", ">"))
			if i == 0 {
				w.top = 0 // the limits above the first job come into view with it
			}
			w.top = min(max(w.top, len(lines)+len(block)-w.room()), len(lines))
		}
		add(gutter, block)
	}
	return lines
}

// note is the line above the keys.
func (w *watch) note() string {
	s := w.screen
	switch at := w.index(); {
	case w.page == stopPage && at >= 0:
		return s.paint(bad.Bold(true), s.cut("Stop "+nameOf(w.latest.Sessions[at].Turn), 1)+"?")
	case w.message == "" && w.latest.Unwritable != nil:
		return s.paint(bad, s.list(w.latest.Unwritable.Error()))
	}
	return s.wrap(s.list(string(w.message)), 0)
}

// keys names the keys that would do something now.
func (w *watch) keys() string {
	s := w.screen
	var keys []string
	offer := func(when bool, key, effect string) {
		if when {
			keys = append(keys, s.paint(bold, key)+" "+s.paint(faint, effect))
		}
	}
	var job journal.Session
	at, arrows := w.index(), s.pick("↑↓", "j k")
	if at >= 0 {
		job = w.latest.Sessions[at]
	}
	canAct := at >= 0 && w.page != stopPage
	offer(w.page == stopPage, "y", "stop it")
	offer(w.page == stopPage, "n", "leave it")
	offer(w.page == listPage && len(w.latest.Sessions) > 0, arrows, "select")
	offer(w.page == reportPage, arrows, "scroll")
	offer(canAct && !job.OnlyInItsTerminal(), "enter", "open")
	offer(canAct && job.CanResume(), "r", "resume")
	offer(canAct && job.State.InTurn(), "s", "stop")
	offer(canAct && w.page == listPage, "tab", "report")
	offer(w.page == reportPage, "esc", "back")
	offer(w.page == listPage, "q", "quit")
	return strings.Join(keys, "   ")
}
