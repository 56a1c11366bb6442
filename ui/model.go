package ui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

// model owns the pane's life, and keeps its row current.
type model struct {
	Options
	ctx     context.Context
	changes <-chan struct{}
	// poke cuts short the wait for the next frame.
	poke chan struct{}

	pane    *pane.Pane
	display row.Display
	// frame is the row as last drawn.
	frame row.Frame
	// screen is what the program had said of itself when the row was last drawn.
	screen screenState
	// offered is the key last given to OnRetryOffer.
	offered string
	// takesStatus says that the terminal keeps a status record, and record is what it was last given.
	takesStatus bool
	record      ansi.ProgramStatus
	focused     bool
	rowOff      bool

	result Result
	err    error
}

type (
	frameMsg  struct{}
	screenMsg struct{}
	alertMsg  string
)

func (m *model) Init() tea.Cmd {
	m.Pane.Status = !m.Pane.NoRow
	if m.pane, m.err = pane.Start(m.Pane); m.err != nil {
		return tea.Quit
	}
	return tea.Batch(m.nextPaneEvent, m.nextAlert, m.readScreen(), m.nextFrame(m.draw()))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case frameMsg:
		return m, m.nextFrame(m.draw())
	case screenMsg:
		next := m.readScreen()
		m.draw() // a key that follows must act on the new session
		m.hurry()
		return m, next
	case alertMsg:
		if !m.focused {
			m.pane.Emit(string(msg))
		}
		return m, m.nextAlert
	case pane.Exited:
		m.exited(msg)
		return m, tea.Quit
	case pane.Event:
		m.paneEvent(msg)
		m.hurry()
		return m, m.nextPaneEvent
	}
	return m, nil
}

// hurry cuts short the wait for the next frame.
func (m *model) hurry() {
	select {
	case m.poke <- struct{}{}:
	default:
	}
}

// readScreen takes in what the program says of itself, and returns the wait for its next change.
func (m *model) readScreen() tea.Cmd {
	var changed <-chan struct{}
	m.screen, changed = m.Screen.read()
	m.display.Choice, m.display.Renderer.RetryKey = m.screen.Choice, keyLabel(m.screen.retryKey)
	return func() tea.Msg {
		select {
		case <-changed:
			return screenMsg{}
		case <-m.ctx.Done():
			return nil
		}
	}
}

// keyLabel writes a function key as on a keyboard, and leaves others in OpenCode's notation.
func keyLabel(key string) string {
	if strings.HasPrefix(key, "f") {
		return strings.ToUpper(key)
	}
	return key
}

// offerRetry has the pane or the program take the retry key, only while that would act.
func (m *model) offerRetry(acts bool) {
	m.pane.CaptureF5(acts && m.screen.retryKey == "")
	key := ""
	if acts {
		key = m.screen.retryKey
	}
	if key != m.offered && m.OnRetryOffer != nil {
		m.OnRetryOffer(key)
	}
	m.offered = key
}

// View is empty: the row goes to the pane, which knows when it is safe to paint.
func (m *model) View() string { return "" }

func (m *model) paneEvent(event pane.Event) {
	switch event := event.(type) {
	case pane.Enter:
		if m.OnEnter != nil {
			m.OnEnter(event.Line, event.At)
		}
	case pane.Look:
		m.display.Renderer.Indent = event.Indent
		m.display.Renderer = coloured(m.display.Renderer, event.Background)
		m.draw()
	case pane.TakesStatus:
		m.takesStatus = m.Pane.Status
	case pane.Focus:
		m.focused = bool(event)
	case pane.DoubleEscape:
		if m.screen.retryKey == "" {
			m.Supervisor.Cancel(m.frame.SessionID)
		}
	case pane.F5:
		if m.frame.Retry {
			m.Supervisor.RetryNow(m.frame.SessionID)
		}
	case pane.Resized:
		m.pane.Resize()
		m.draw()
	case pane.Stopped:
		m.pane.Suspend()
		m.draw()
	}
}

func (m *model) exited(exit pane.Exited) {
	m.result = Result{Exited: exit, OnScreen: m.frame.SessionID}
	if !exit.Crashed || !m.EndToolsOnCrash {
		return
	}
	m.pane.Release()
	var steps []time.Time
	for _, session := range m.Supervisor.Snapshot().Sessions {
		steps = append(steps, stepsWithTools(session.Activity)...)
	}
	if len(steps) > 0 {
		m.result.EndedProcesses = m.pane.EndOrphans(slices.MinFunc(steps, time.Time.Compare))
	}
}

// stepsWithTools returns the start of each model step whose own tools are running.
func stepsWithTools(activity status.Activity) (starts []time.Time) {
	for _, tool := range activity.Tools {
		if tool.Subagent != nil {
			starts = append(starts, stepsWithTools(*tool.Subagent)...)
		} else {
			starts = append(starts, activity.Since)
		}
	}
	return starts
}

// draw sets the row, and returns how soon it needs drawing again.
func (m *model) draw() (again time.Duration) {
	if m.rowOff {
		return 0
	}
	defer func() {
		if fault := recover(); fault != nil {
			m.rowOff = true
			m.offerRetry(false)
			m.pane.SetRow("Status row off: internal error, see the log")
			m.pane.SetStatus(ansi.ProgramStatus{})
			m.Fault(fmt.Errorf("status row: %v", fault))
		}
	}()
	now, snapshot := time.Now().Round(0), m.Supervisor.Snapshot()
	snapshot.Warnings = slices.Concat(m.Warnings, snapshot.Warnings)
	width := m.pane.Width() - 1
	if m.Pane.NoRow {
		width = 0
	}
	m.frame = m.display.Draw(snapshot, now, width)
	m.offerRetry(m.frame.Retry)
	m.pane.SetRow(m.frame.Text)
	m.setRecord(snapshot, now)
	return m.frame.Again
}

func (m *model) nextFrame(again time.Duration) tea.Cmd {
	return func() tea.Msg {
		awaitFrame(m.ctx, m.changes, m.poke, again)
		return frameMsg{}
	}
}

// awaitFrame waits for a change or for again to pass; with again 0 nothing ticks.
// It waits a frame at least, so that a fast stream costs no more than a slow one.
func awaitFrame(ctx context.Context, changes, poke <-chan struct{}, again time.Duration) {
	rest := min(max(again, row.FrameInterval), row.StreamInterval)
	select {
	case <-time.After(rest):
	case <-ctx.Done(): // the wrapper's exit waits for this
		return
	}
	var tick <-chan time.Time
	if again > rest {
		tick = time.After(again - rest)
	} else if again > 0 {
		return
	}
	select {
	case <-changes:
	case <-poke:
	case <-tick:
	case <-ctx.Done():
	}
}

func (m *model) nextPaneEvent() tea.Msg {
	select {
	case event := <-m.pane.Events():
		return event
	case <-m.ctx.Done():
		return nil
	}
}

func (m *model) nextAlert() tea.Msg {
	select {
	case alert := <-m.Alerts:
		return alertMsg(alert)
	case <-m.ctx.Done():
		return nil
	}
}
