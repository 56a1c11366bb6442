package main

import (
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const cellWidth, cellHeight = 9, 19

// palette is a dark theme for the terminal's own colours, which the row uses.
var palette = [...]string{"#1d1f21", "#f07178", "#8bd17c", "#f0c674", "#81a2be", "#c792ea", "#70c0ba", "#d0d0d0"}

// shades are the block characters of a report's bar. They are drawn as rectangles, since fonts leave gaps between them.
var shades = map[string]float64{"█": 1, "▒": 0.6, "░": 0.35}

// drawSVG draws the screen's first rows. It places each word at its cell, so that the picture lines up in any font.
func drawSVG(screen *vt.Emulator, rows int) string {
	var fills, texts strings.Builder
	for y := range rows {
		for x := 0; x < screen.Width(); {
			style, start, blank, text := screen.CellAt(x, y).Style, x, isBlank(screen.CellAt(x, y)), ""
			for x < screen.Width() && screen.CellAt(x, y).Style.Equal(&style) && isBlank(screen.CellAt(x, y)) == blank {
				text += screen.CellAt(x, y).Content
				x += max(screen.CellAt(x, y).Width, 1)
			}
			if style.Bg != nil {
				fmt.Fprintf(&fills, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n",
					start*cellWidth, y*cellHeight, (x-start)*cellWidth, cellHeight, hex(style.Bg))
			}
			if opacity, shaded := shades[screen.CellAt(start, y).Content]; shaded {
				fmt.Fprintf(&fills, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" opacity="%g"/>`+"\n",
					start*cellWidth, y*cellHeight+1, (x-start)*cellWidth, cellHeight-2, hex(style.Fg), opacity)
			} else if !blank {
				fmt.Fprintf(&texts, `<text x="%d" y="%d" fill="%s"%s>%s</text>`+"\n",
					start*cellWidth, y*cellHeight+14, hex(style.Fg), emphasis(style), html.EscapeString(text))
			}
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="-8 -8 %d %d" font-family="ui-monospace, Menlo, Consolas, monospace" font-size="15">
<rect x="-8" y="-8" width="100%%" height="100%%" rx="6" fill="%s"/>
<g shape-rendering="crispEdges">
%s</g>
%s</svg>
`, screen.Width()*cellWidth+16, rows*cellHeight+16, palette[0], &fills, &texts)
}

func isBlank(cell *uv.Cell) bool { return strings.TrimSpace(cell.Content) == "" }

func emphasis(style uv.Style) string {
	switch {
	case style.Attrs&uv.AttrBold != 0:
		return ` font-weight="bold"`
	case style.Attrs&uv.AttrFaint != 0:
		return ` opacity="0.65"`
	}
	return ""
}

func hex(c color.Color) string {
	if basic, ok := c.(ansi.BasicColor); ok {
		return palette[int(basic)%len(palette)]
	}
	if c == nil {
		return palette[7]
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
