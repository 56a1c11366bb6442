// Package ui shows what a supervisor's snapshots say: as a status row under a
// program in a pane, or as lines for a log. Bubble Tea and lipgloss stay in here.
package ui

import (
	"context"
	"image/color"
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
	// Screen, if set, says which session the program shows.
	Screen *Screen
	ASCII  bool
	// Warnings are shown beside those of the snapshots.
	Warnings []string
	// Alerts are escape sequences to send unless the terminal is known to have focus.
	Alerts <-chan string
	// EndToolsOnCrash ends the processes of the tools that a crash interrupts.
	EndToolsOnCrash bool
	// Fault is told of a panic in drawing the row, after which the row is off.
	Fault func(error)
	// OnEnter, if set, is told of each [pane.Enter]. It must not block.
	OnEnter func(line string, at time.Time)
	// OnRetryOffer, if set, is told which key the program should report, or "" while there is
	// nothing to retry. It is called only after Screen.ReportsKeys, and must not block.
	OnRetryOffer func(retryKey string)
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
	if options.Screen == nil {
		options.Screen = new(Screen)
	}
	m := &model{
		Options: options, ctx: ctx, changes: options.Supervisor.Changes(ctx), poke: make(chan struct{}, 1),
		display: row.Display{Renderer: coloured(row.Renderer{ASCII: options.ASCII, InPane: true}, nil)},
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

// coloured gives renderer colours for that background, unless the user wants none.
func coloured(renderer row.Renderer, background color.Color) row.Renderer {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return renderer
	}
	return renderer.InColour(background)
}

// Clean makes one line of text that is safe to put on a terminal or in a log.
func Clean(text string) string { return row.Clean(text) }
