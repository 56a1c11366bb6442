package ui

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/charmbracelet/x/term"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

// LiveLine keeps a status line under the output that scrolls by on a terminal.
// It paints between whole lines only, so all output must pass through Above.
type LiveLine struct {
	terminal *os.File
	renderer row.Renderer

	mu      sync.Mutex
	line    string
	painted bool
	midLine bool
}

// NewLiveLine returns a line on terminal, which is empty until Run.
func NewLiveLine(terminal *os.File, ascii bool) *LiveLine {
	return &LiveLine{terminal: terminal, renderer: coloured(row.Renderer{ASCII: ascii}, nil)}
}

// Run shows the session that shown names until ctx ends, and then erases the line.
func (l *LiveLine) Run(ctx context.Context, source status.Source, shown func() string) {
	defer l.set("")
	var settler row.Settler
	for changes := source.Changes(ctx); ctx.Err() == nil; {
		now, snapshot := time.Now().Round(0), source.Snapshot()
		view, again := settler.Settle(row.View{Link: snapshot.Link, LinkProblem: snapshot.LinkProblem, Session: snapshot.Session(shown())}, now)
		width, _, _ := term.GetSize(l.terminal.Fd())
		if view.Session.State.InTurn() {
			line, _ := l.renderer.Row(view, now, width-3) // an echoed ^C must not wrap it
			l.set(line)
		} else {
			l.set("")
		}
		awaitFrame(ctx, changes, nil, again)
	}
}

// Above returns a writer whose text goes to the terminal above the line.
func (l *LiveLine) Above() io.Writer { return above{l} }

type above struct{ *LiveLine }

func (a above) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.erase()
	if len(p) > 0 {
		a.midLine = p[len(p)-1] != '\n'
	}
	defer a.paint()
	return a.terminal.Write(p)
}

func (l *LiveLine) set(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line != l.line {
		l.line = line
		l.erase()
		l.paint()
	}
}

func (l *LiveLine) erase() {
	if l.painted {
		l.painted = false
		fmt.Fprint(l.terminal, "\r\x1b[K")
	}
}

func (l *LiveLine) paint() {
	if l.painted = l.line != "" && !l.midLine; l.painted {
		fmt.Fprint(l.terminal, l.line)
	}
}
