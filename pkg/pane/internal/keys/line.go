package keys

import (
	"bytes"
	"unicode/utf8"
)

const (
	// maxLine is how many bytes of a line are kept.
	maxLine = 4096

	backspace = 0x08
	ctrlU     = 0x15
	ctrlW     = 0x17
	del       = 0x7f
)

// line is what has been typed since the last Enter.
type line []byte

func (l *line) add(text ...byte) { *l = append(*l, text[:min(len(text), maxLine-len(*l))]...) }

// press takes the bytes of keys, as a terminal with no keyboard protocol sends them.
func (l *line) press(keys ...byte) {
	for _, key := range keys {
		switch {
		case key == del, key == backspace:
			_, size := utf8.DecodeLastRune(*l)
			*l = (*l)[:len(*l)-size]
		case key == ctrlW:
			*l = (*l)[:bytes.LastIndexByte(bytes.TrimRight(*l, " "), ' ')+1]
		case key == ctrlU:
			*l = nil
		case key >= ' ':
			l.add(key)
		}
	}
}
