package screen

import (
	"strings"
	"testing"
)

// The start and the end of OpenCode 1.19.5's output, and vim's as its $EDITOR,
// without the drawing.
const (
	openCodeEnters = "\x1b[s\x1b[?1049h\x1b[>4;1m\x1b[?2004h\x1b[?2031h\x1b[?1000h\x1b[?1002h\x1b[?1003h\x1b[?1006h"
	openCodeLeaves = "\x1b[?25h\x1b]22;\a\x1b[>4;0m\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l\x1b[?2004l" +
		"\x1b[?1049l\x1b[?2031l\x1b]0;\a\x1b]12;default\a\x1b]112\a\x1b[0 q\x1b[?25h"
	vimEnters = "\x1b[?1000h\x1b[?1049h\x1b[?1h\x1b=\x1b[?2004h\x1b[1;9r\x1b[H\x1b[J"
	vimLeaves = "\x1b[?1000l\x1b[?2004l\x1b[?1l\x1b>\x1b[?1049l"
	frame     = beginFrame + "\x1b[1;1Hx" + endFrame
)

var usual = Size{Columns: 40, Rows: 10, ChildRows: 9}

func relay(s *Screen, chunk string) string { return string(s.Relay(nil, []byte(chunk))) }

// running returns a screen on which OpenCode has drawn and the row is up.
func running() *Screen {
	s := new(Screen)
	s.Resize(usual)
	s.SetRow("ROW")
	relay(s, openCodeEnters+frame)
	return s
}

func TestRowWaitsForASafePoint(t *testing.T) {
	for name, c := range map[string]struct{ unsafe, rest string }{
		"frame":             {beginFrame + "text", endFrame},
		"control sequence":  {"\x1b[38;2;1", "m"},
		"character":         {"\xf0\x9f\xa4", "\x94"},
		"title with 0x9C":   {"\x1b]0;本", "\a"},
		"tmux wrapper":      {"\x1bPtmux;\x1b\x1b]52;c;\a\x1b\x1b\\", "\x1b\\"},
		"long clipboard":    {"\x1b]52;c;" + strings.Repeat("A", 5*maxBody), "\x1b\\"},
		"character set":     {"\x1b(", "B"},
		"cursor saved":      {"\x1b7", "\x1b8" + frame},
		"cursor saved, SCO": {"\x1b[s", "\x1b[u" + frame},
		"editor with frames": {
			openCodeLeaves + vimEnters + frame, vimLeaves + openCodeEnters + frame,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := running()
			relay(s, c.unsafe)
			s.SetRow("NEW")
			if got := relay(s, ""); got != "" {
				t.Errorf("wrote %q too early", got)
			}
			if got := relay(s, c.rest); strings.Count(got, "NEW") != 1 {
				t.Errorf("want one paint, got %q", got)
			}
		})
	}
}

func TestRowIsPaintedBetweenFramesOfOneChunk(t *testing.T) {
	s := running()
	relay(s, beginFrame)
	s.SetRow("NEW")
	if got := relay(s, endFrame+beginFrame); !strings.Contains(got, "NEW") || !strings.HasSuffix(got, beginFrame) {
		t.Errorf("got %q", got)
	}
}

func TestRowIsPaintedAgainOnlyWhenLost(t *testing.T) {
	for chunk, want := range map[string]bool{
		frame:                 false,
		"\x1b[1J\x1b[3J":      false,
		"\x1b[J":              true,
		"\x1b[2J":             true,
		"\x1bc":               true,
		"\x1b[?1049l" + frame: true,
	} {
		s := running()
		s.SetRow("ROW")
		if got := relay(s, chunk); strings.Contains(got, "ROW") != want || !want && got != chunk {
			t.Errorf("after %q: got %q", chunk, got)
		}
	}
}

func TestRowIsCutByCells(t *testing.T) {
	s := running()
	s.SetRow("\x1b[1m日本語日本語\x1b[m")
	s.Resize(Size{Columns: 10, Rows: 10, ChildRows: 9})
	if got := relay(s, ""); !strings.Contains(got, "\x1b[1m日本語日\x1b[m") {
		t.Errorf("got %q", got)
	}
}

func TestChildMarginsStayAboveTheRow(t *testing.T) {
	for chunk, added := range map[string]string{
		"\x1b[r":      "\x1b[1;9r",
		"\x1b[3r":     "\x1b[3;9r",
		"\x1b[2;99r":  "\x1b[2;9r",
		"\x1b[2;5r":   "",
		"\x1b[1;9r":   "",
		"\x1b[?1000r": "",
		"\x1b[1;1$r":  "",
		"\x1b[!p":     "\x1b7\x1b[1;9r\x1b8",
	} {
		if got := relay(running(), chunk); got != chunk+added {
			t.Errorf("got %q, want %q", got, chunk+added)
		}
	}
}

func TestEmitIsWrittenDuringAnEditorButNotInsideASequence(t *testing.T) {
	s := running()
	relay(s, openCodeLeaves+vimEnters+"\x1b[1")
	s.Emit("\a")
	if got := relay(s, "m"); got != "m\a" {
		t.Errorf("got %q", got)
	}
}

func TestAway(t *testing.T) {
	type step struct {
		output string
		away   bool
	}
	for name, steps := range map[string][]step{
		"vim, with a shell escape": {
			{openCodeEnters + frame, false}, {openCodeLeaves, true}, {vimEnters + frame, true},
			{vimLeaves + vimEnters, true}, {vimLeaves, true}, {openCodeEnters, false},
		},
		"editor with a window of its own": {{openCodeEnters + openCodeLeaves, true}, {openCodeEnters, false}},
		"child without OpenCode's habit":  {{vimEnters + vimLeaves, true}, {vimEnters, false}},
		"child on the main screen":        {{"\x1b[?2004h\x1b[?2004l", true}, {"\x1b[?2004h", false}},
	} {
		s := new(Screen)
		for i, step := range steps {
			if relay(s, step.output); s.Away() != step.away {
				t.Errorf("%s, step %d: Away() = %v", name, i, s.Away())
			}
		}
	}
}

func TestFinishUndoesOnlyWhatIsLeftOn(t *testing.T) {
	for left, undo := range map[string]string{
		openCodeEnters + openCodeLeaves:       "",
		"\x1b[?1000;1006h\x1b[?1000l":         "\x1b[?1006l",
		"\x1b[>1u\x1b[?1049h\x1b[>5u\x1b[>1u": "\x1b[<2u\x1b[?1049l\x1b[<1u",
		"\x1b[>1u\x1b[<u\x1b[?u":              "",
		"\x1b[=1u":                            "\x1b[=0u",
		"\x1b[>4;2m\x1b[5 q":                  "\x1b[>4;0m\x1b[0 q",
		"\x1b]11;?\a\x1b]12;red\a":            "\x1b]112\a",
		"\x1b[?25l\x1b[?7l\x1b=":              wrapOn + "\x1b>" + showCursor,
		beginFrame + "\x1b]52;":               cutShort + endFrame,
	} {
		s := new(Screen)
		relay(s, left)
		if got := string(s.Finish(nil)); got != undo+plainText {
			t.Errorf("after %q: got %q, want %q", left, got, undo+plainText)
		}
	}
}

// drawing is a stream like OpenCode's: frames dense with colours and moves.
func drawing() []byte {
	cell := "\x1b[12;34H\x1b[38;2;238;238;238m\x1b[48;2;10;10;10m┃ some text\x1b[0m"
	return []byte(strings.Repeat(beginFrame+"\x1b[?25l"+strings.Repeat(cell, 20)+showCursor+endFrame, 32))
}

func TestRelayDoesNotAllocate(t *testing.T) {
	s, stream := running(), append(drawing(), "\x1b]0;same title\a\x1b[2J"...)
	out := s.Relay(nil, stream)
	if n := testing.AllocsPerRun(20, func() { out = s.Relay(out[:0], stream) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkScanner(b *testing.B) {
	for name, stream := range map[string][]byte{
		"frames": drawing(),
		"text":   []byte(strings.Repeat("a line of plain text\r\n", 1500)),
	} {
		b.Run(name, func(b *testing.B) {
			s, out := running(), []byte(nil)
			b.SetBytes(int64(len(stream)))
			b.ReportAllocs()
			for b.Loop() {
				out = s.Relay(out[:0], stream)
			}
		})
	}
}
