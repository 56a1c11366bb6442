package mode

import (
	"bytes"
	"regexp"
)

// exitDump takes out the one thing that our --port adds to OpenCode's output.
// With a port, OpenCode 1.18 and 1.19 abort their own event stream on the way
// out and print the unhandled AbortError: 28 KB that scroll the exit text away.
type exitDump struct {
	start, end *regexp.Regexp
	// line is the dump's present line, and nil outside it.
	line []byte
}

func newExitDump() *exitDump {
	const colours = `(?:\x1b\[\d*m)*`
	return &exitDump{
		start: regexp.MustCompile(colours + `AbortError` + colours + `:` + colours + ` ` + colours + `The operation was aborted\.` + colours + `\r?\nDOMException \{`),
		// Its last line; or any sequence but a colour, which means that this is an editor at work.
		end: regexp.MustCompile(`^` + colours + ` +` + colours + `at .*\n|(\x1b(?:\[\d*[^\dm]|[^\[]))`),
	}
}

// filter returns chunk less the dump. It holds nothing back, so a dump whose
// first line is split between two chunks is shown.
func (d *exitDump) filter(chunk []byte) []byte {
	var kept []byte
	if d.line == nil {
		at := d.start.FindIndex(chunk)
		if at == nil {
			return chunk
		}
		kept, chunk, d.line = chunk[:at[0]:at[0]], chunk[at[1]:], []byte{}
	}
	for piece := range bytes.Lines(chunk) {
		d.line, chunk = append(d.line, piece...), chunk[len(piece):]
		if at := d.end.FindSubmatchIndex(d.line); at != nil {
			if at[2] >= 0 {
				kept = append(kept, d.line[at[2]:]...)
			}
			d.line = nil
			return append(kept, d.filter(chunk)...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			d.line = d.line[:0]
		}
	}
	return kept
}
