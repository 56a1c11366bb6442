package screen

import (
	"bytes"
	"flag"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// ours matches one thing that a Screen adds to the stream.
var ours = regexp.MustCompile(`^(` + strings.Join([]string{
	regexp.QuoteMeta(beginFrame+saveCursor+clearRow+wrapOff) + `row\d+` + regexp.QuoteMeta(wrapOn+restoreCursor+endFrame),
	regexp.QuoteMeta(saveCursor + clearRow + restoreCursor),
	regexp.QuoteMeta(liftFence + makeRoom),
	`\x1b7\x1b\[1;9r\x1b8`,
	`\x1b\]9;note\a`,
}, "|") + `)`)

var wholeTokens = []string{
	"a", "\r", "\n", "é", "本", "🤔", beginFrame, endFrame, endFrame,
	"\x1b[38;2;1;2;3m", "\x1b[4;5H", "\x1b[2J", "\x1b(B", "\x1b[s", "\x1b[u", "\x1b7", "\x1b8",
	"\x1b[?1049h", "\x1b[?1049l", "\x1b[?2004h", "\x1b]0;本\a", "\x1b]66;w=1; \x1b\\",
	"\x1bPtmux;\x1b\x1bP+q4d73\x1b\x1b\\\x1b\x1b[?2026$p\x1b\\", "\x1b_Gi=1;AAAA\x1b\\",
}

func TestChildBytesAreUnchangedUnderAnyChunking(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		tokens := rapid.SliceOfN(rapid.SampledFrom(wholeTokens), 20, 200).Draw(t, "tokens")
		s := new(Screen)
		s.Resize(usual)
		var out []byte
		for rest := []byte(strings.Join(tokens, "")); len(rest) > 0; {
			switch rapid.IntRange(0, 5).Draw(t, "wish") {
			case 0:
				s.Emit("\x1b]9;note\a")
			case 1:
				s.Resize(usual)
			default:
				s.SetRow("row" + strconv.Itoa(len(rest)))
			}
			n := rapid.IntRange(1, min(len(rest), 30)).Draw(t, "chunk")
			out, rest = s.Relay(out, rest[:n]), rest[n:]
		}

		inFrame, saved := false, false
		skipOurs := func() {
			for added := ours.Find(out); added != nil; added = ours.Find(out) {
				if inFrame || saved && bytes.Contains(added, []byte(saveCursor)) {
					t.Fatalf("added %q with inFrame=%v, saved=%v", added, inFrame, saved)
				}
				out = out[len(added):]
			}
		}
		for _, token := range tokens {
			skipOurs()
			var found bool
			if out, found = bytes.CutPrefix(out, []byte(token)); !found {
				t.Fatalf("want %q next, got %q", token, out)
			}
			switch token {
			case beginFrame:
				inFrame = true
			case endFrame:
				inFrame, saved = false, false
			case "\x1b7", "\x1b[s":
				saved = true
			case "\x1b8", "\x1b[u", "\x1b[?1049h", "\x1b[?1049l":
				saved = false
			}
		}
		if skipOurs(); len(out) > 0 {
			t.Fatalf("left over: %q", out)
		}
	})
}

// FuzzScanner checks that chunking changes neither the bytes nor what is
// learnt from them, and that Finish leaves nothing on.
func FuzzScanner(f *testing.F) {
	f.Add([]byte(strings.Join(wholeTokens, "")), uint8(2))
	f.Add([]byte(openCodeEnters+frame+openCodeLeaves+vimEnters+"\x1b[>1u\x1b[r\x1bP"), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		whole, cut := new(Screen), new(Screen)
		withRow := running()
		whole.Relay(nil, stream)
		var out, woven []byte
		for chunk := range slices.Chunk(stream, int(size)+1) {
			out, woven = cut.Relay(out, chunk), withRow.Relay(woven, chunk)
		}
		if !bytes.Equal(out, stream) {
			t.Fatalf("without a row, relayed %q", out)
		}
		for _, c := range stream {
			var found bool
			if _, woven, found = bytes.Cut(woven, []byte{c}); !found {
				t.Fatal("with a row, lost a byte")
			}
		}
		if whole.scanner.state != cut.scanner.state || whole.scanner.missing != cut.scanner.missing ||
			whole.modes != cut.modes || whole.presence != cut.presence {
			t.Fatal("the state depends on the chunking")
		}
		whole.Relay(nil, cut.Finish(nil))
		whole.modes.keyboards[1] = keyboard{} // out of reach once the child has left that screen
		if whole.modes != (modes{}) || whole.inFrame || whole.cursorHidden || !whole.scanner.between() {
			t.Fatalf("after Finish: %+v", whole.modes)
		}
	})
}
