package pane

import "image/color"

// Look says that the child now draws the bottom of its screen differently, as
// after a change of theme. A row that follows it looks like part of the child.
type Look struct {
	// Background is that of the child's last line. It is nil if that is the
	// terminal's own, or cannot be told.
	Background color.Color
	// Indent is the margin at each side of the text on the child's last lines.
	Indent int
}

func (Look) event() {}
