//go:build unix

package pane

import (
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/screen"
	"golang.org/x/sys/unix"
)

// minRows is the least that has a row: a scrolling region needs two lines.
const minRows = 3

// Width returns the terminal's columns as of the last Resize. The row is cut
// to one fewer.
func (p *Pane) Width() int { return int(p.width.Load()) }

// Resize fits the PTY, the fence and the row to the terminal's present size.
func (p *Pane) Resize() {
	p.sizing.Lock()
	defer p.sizing.Unlock()
	if p.resources == nil {
		return
	}
	size, err := unix.IoctlGetWinsize(p.out, unix.TIOCGWINSZ)
	if err != nil {
		return // the terminal has gone, which the relay notices
	}
	rows := int(size.Row)
	childRows := p.childRows(rows)
	p.width.Store(int32(size.Col))
	// First, so that the fence is up before the child redraws.
	p.output.resize(screen.Size{Columns: int(size.Col), Rows: rows, ChildRows: childRows})
	if childRows < rows {
		size.Row, size.Ypixel = uint16(childRows), uint16(int(size.Ypixel)*childRows/rows)
	}
	_ = unix.IoctlSetWinsize(p.master, unix.TIOCSWINSZ, size) // cannot fail on an open PTY
}

func (p *Pane) childRows(rows int) int {
	if p.noRow || rows < minRows {
		return rows
	}
	return rows - 1
}
