package tui

import (
	"bytes"
	"regexp"
)

// exitDump takes out the one thing that our --port adds to OpenCode's output.
// With a port, OpenCode 1.18 and 1.19 abort their own requests on the way out and
// print each abort as a DOMException: 28 KB that scroll the exit text away.
type exitDump struct {
	start, brace, origin *regexp.Regexp
	// end finds the last line of the dump in progress, and is nil outside one.
	end  *regexp.Regexp
	line []byte
}

func newExitDump() *exitDump {
	const (
		colours = `(?:\x1b\[\d*m)*`
		// Any sequence but a colour means that this is an editor at work.
		orEditor = `|(\x1b(?:\[\d*[^\dm]|[^\[]))`
	)
	unhandled := `(AbortError` + colours + `:` + colours + ` ` + colours + `The operation was aborted\.` + colours + `\r?\n)`
	return &exitDump{
		start:  regexp.MustCompile(colours + `(?:` + unhandled + `|Failed to [\w ]+ )DOMException \{`),
		brace:  regexp.MustCompile(`^\}.*\n` + orEditor),
		origin: regexp.MustCompile(`^` + colours + ` +` + colours + `at .*\n` + orEditor),
	}
}

// filter returns chunk less the dumps. It holds nothing back, so a dump whose
// first line is split between two chunks is shown.
func (d *exitDump) filter(chunk []byte) []byte {
	var kept []byte
	if d.end == nil {
		at := d.start.FindSubmatchIndex(chunk)
		if at == nil {
			return chunk
		}
		kept, chunk, d.line, d.end = chunk[:at[0]:at[0]], chunk[at[1]:], nil, d.brace
		if unhandled := at[2] >= 0; unhandled {
			d.end = d.origin
		}
	}
	for piece := range bytes.Lines(chunk) {
		d.line, chunk = append(d.line, piece...), chunk[len(piece):]
		if at := d.end.FindSubmatchIndex(d.line); at != nil {
			if editor := at[2]; editor >= 0 {
				kept = append(kept, d.line[editor:]...)
			}
			d.end = nil
			return append(kept, d.filter(chunk)...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			d.line = d.line[:0]
		}
	}
	return kept
}
