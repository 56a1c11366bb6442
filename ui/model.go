package ui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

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

	pane     *pane.Pane
	renderer row.Renderer
	settler  row.Settler
	title    string
	// named is the session's title in the newest window title that was not empty,
	// and asked the last one that OnTitle got.
	named, asked row.Title
	focused      bool
	// shown is the session on the row, which is the one that keys act on.
	shown  string
	rowOff bool

	result Result
	err    error
}

type (
	frameMsg struct{}
	alertMsg string
)

func (m *model) Init() tea.Cmd {
	if m.pane, m.err = pane.Start(m.Pane); m.err != nil {
		return tea.Quit
	}
	return tea.Batch(m.nextPaneEvent, m.nextAlert, m.nextFrame(m.draw()))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case frameMsg:
		return m, m.nextFrame(m.draw())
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
		select {
		case m.poke <- struct{}{}:
		default:
		}
		return m, m.nextPaneEvent
	}
	return m, nil
}

// View is empty: the row goes to the pane, which knows when it is safe to paint.
func (m *model) View() string { return "" }

func (m *model) paneEvent(event pane.Event) {
	switch event := event.(type) {
	case pane.Title:
		m.title = string(event)
		if m.title != "" {
			m.named = row.ParseTitle(m.title)
		}
	case pane.Focus:
		m.focused = bool(event)
	case pane.DoubleEscape:
		m.Supervisor.Cancel(m.shown)
	case pane.F5:
		m.Supervisor.RetryNow(m.shown)
	case pane.Resized:
		m.pane.Resize()
		m.draw()
	case pane.Stopped:
		m.pane.Suspend()
		m.draw()
	}
}

// entered tells OnEnter of a press of Enter.
func (m *model) entered(at time.Time) {
	if m.OnEnter == nil {
		return
	}
	enter := Enter{At: at, WindowTitle: m.title, Title: m.named.Text}
	if sessions := m.named.Sessions(m.Supervisor.Snapshot()); len(sessions) == 1 {
		enter.SessionID = sessions[0].ID
	}
	m.OnEnter(enter)
}

// askForHistory tells OnTitle of a new title, once there is a server to ask.
func (m *model) askForHistory(snapshot status.Snapshot) {
	if snapshot.Link != status.Online {
		m.asked = row.Title{}
		return
	}
	if m.OnTitle == nil || m.named == m.asked {
		return
	}
	m.asked = m.named
	if m.named.Lacking(snapshot) {
		m.OnTitle(m.named.Text)
	}
}

func (m *model) exited(exit pane.Exited) {
	m.result = Result{Exited: exit, OnScreen: m.shown}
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
			m.pane.CaptureF5(false)
			m.pane.SetRow("Status row off: internal error, see the log")
			m.Fault(fmt.Errorf("status row: %v", fault))
		}
	}()
	now, snapshot := time.Now().Round(0), m.Supervisor.Snapshot()
	m.askForHistory(snapshot)
	snapshot.Warnings = slices.Concat(m.Warnings, snapshot.Warnings)
	view, again := m.settler.Settle(row.NewView(snapshot, row.OnScreen(snapshot, m.title)), now)
	m.shown = view.Session.ID
	m.pane.CaptureF5(snapshot.Link == status.Online && snapshot.Session(m.shown).CanRetry())
	m.pane.SetRow(m.renderer.Row(view, now, m.pane.Width()-1))
	return again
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
	time.Sleep(row.Frame)
	var tick <-chan time.Time
	if again > 0 {
		tick = time.After(again - row.Frame)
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
