// Package ui shows what a supervisor's snapshots say: as a status row under a
// program in a pane, or as lines for a log. Bubble Tea and lipgloss stay in here.
package ui

import (
	"context"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/noquery"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

func init() { noquery.Restore() }

// Supervisor is what the row reads and its two keys act on.
type Supervisor interface {
	status.Source
	Cancel(sessionID string)
	RetryNow(sessionID string)
}

// Options say what to run, and how to show it.
type Options struct {
	Pane       pane.Options
	Supervisor Supervisor
	ASCII      bool
	// Warnings are shown beside those of the snapshots.
	Warnings []string
	// Alerts are escape sequences to send unless the terminal is known to have focus.
	Alerts <-chan string
	// EndToolsOnCrash ends the processes of the tools that a crash interrupts.
	EndToolsOnCrash bool
	// Fault is told of a panic in drawing the row, after which the row is off.
	Fault func(error)
	// OnEnter, if set, is told of each press of Enter, which may have sent a prompt. It must not block.
	OnEnter func(Enter)
	// OnTitle, if set, is told when the window title names a session, so that it
	// can load that session's history. It gets the session's title, or the start
	// of one that OpenCode has cut. It is not called for a whole title that the
	// snapshot already has. It must not block.
	OnTitle func(title string)
}

// Enter is a press of that key, with what was on screen then.
type Enter struct {
	At time.Time
	// WindowTitle is as OpenCode set it. It is "OpenCode" on the home screen and
	// in a session with no title yet, and empty after Ctrl+Z or with titles off.
	WindowTitle string
	// Title is the session's title within the newest WindowTitle that was not
	// empty, or its start if OpenCode has cut it. It is empty if that named no session.
	Title string
	// SessionID is the session that Title names. It is empty unless the snapshot has exactly one such.
	SessionID string
}

// Result is how the program in the pane ended.
type Result struct {
	pane.Exited
	// OnScreen is the id of the session that the row showed.
	OnScreen string
	// EndedProcesses counts those that EndToolsOnCrash ended.
	EndedProcesses int
}

// Run runs the program in the pane until it ends. It leaves the terminal as it found it.
func Run(options Options) (Result, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	m := &model{
		Options: options, ctx: ctx, changes: options.Supervisor.Changes(ctx), poke: make(chan struct{}, 1),
		renderer: newRenderer(row.Renderer{ASCII: options.ASCII, Keys: true}),
	}
	defer func() {
		if m.pane != nil {
			m.pane.Close()
		}
	}()
	// The pane has the terminal and the signals. Bubble Tea's Send blocks and
	// its commands are unordered, so no key or pane byte goes through it.
	_, err := tea.NewProgram(m, tea.WithInput(nil), tea.WithoutRenderer(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics()).Run()
	if err == nil {
		err = m.err
	}
	return m.result, err
}

func newRenderer(renderer row.Renderer) row.Renderer {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return renderer
	}
	return renderer.InColour()
}

// Clean makes one line of text that is safe to put on a terminal or in a log.
func Clean(text string) string { return row.Clean(text) }
