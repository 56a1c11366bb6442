package tui

import (
	"strings"
	"testing"
)

func TestExitDump(t *testing.T) {
	const (
		plain    = "AbortError: The operation was aborted.\r\nDOMException {"
		coloured = "\x1b[0m\x1b[31mAbortError\x1b[0m\x1b[2m:\x1b[0m \x1b[1mThe operation was aborted.\x1b[0m\r\nDOMException {"
	)
	// A bar ends a chunk.
	for input, want := range map[string]string{
		"bye\r\n" + plain + "\r\n  line: 2,\r\n}\r\n      at /x.js:2\r\nafter":                                      "bye\r\nafter",
		"bye" + coloured + "\r\n  \x1b|[0mli|ne\r\n}\r\n\x1b[0m   |   \x1b[2mat \x1b[0m/x.js\r\n|$":                 "bye$",
		"in an editor: " + plain + "\x1b[5;1Hstill shown|, all of it":                                               "in an editor: \x1b[5;1Hstill shown, all of it",
		"bye\x1b[31mFailed to refresh data DOMException {\r\n  line: 2,\r\n}\x1b[0m\r\n" + plain + "\n}\n  at x\n$": "bye$",
		"TypeError: a real one\r\n      at /x.js:2\r\n":                                                             "TypeError: a real one\r\n      at /x.js:2\r\n",
	} {
		dump, got := newExitDump(), ""
		for chunk := range strings.SplitSeq(input, "|") {
			got += string(dump.filter([]byte(chunk)))
		}
		if got != want {
			t.Errorf("%q\nbecame %q", input, got)
		}
	}
}
