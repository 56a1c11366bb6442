package keys

import (
	"bytes"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Unix(1, 0)

// recorder is a Watcher with what it reported and passed on.
type recorder struct {
	Watcher
	events []Event
	passed []byte
}

func record(capture bool) *recorder {
	r := &recorder{}
	r.CaptureF5 = capture
	r.Report = func(e Event) {
		if e != Escape && e != Enter {
			r.events = append(r.events, e)
		}
	}
	return r
}

func (r *recorder) feed(chunk string) { r.passed = r.Feed(r.passed, []byte(chunk), epoch) }

// press feeds each chunk and the silence after it.
func (r *recorder) press(chunks ...string) {
	for _, chunk := range chunks {
		if r.feed(chunk); r.Waiting() {
			r.passed = r.Expire(r.passed)
		}
	}
}

var (
	escapes = []string{"\x1b", "\x1b[27u", "\x1b[27;1u", "\x1b[27;1:1u", "\x1b[27;129u", "\x1b[27;1;27~"}
	notKeys = []string{
		"\x1b[<35;10;5M", "\x1b[<0;1;1m", "\x1b[M !!", "\x1b[27;1:3u", "\x1b[97;1:3u", "\x1b[1;1:3A", "\x1b[57441;2u",
		"\x1b[?62;4c", "\x1b[?2026;2$y", "\x1b[3;1R", "\x1b[?997;1n", "\x1b[4;600;800t", "\x1b[?1u",
		"\x1b]11;rgb:0/0/0\a", "\x1b]10;rgb:0/0/0\x1b\\", "\x1bP>|tmux 3.4\x1b\\", "\x1b_Gi=1;OK\x1b\\",
	}
	otherKeys = []string{
		"a", "本", "\r", "\x1b[A", "\x1bOP", "\x1bx", "\x1b[97u", "\x1b[27;2u", "\x1b[27;2;13~", "\x1b[15;2~", "\x1b[17~",
		"\x1b[[A", "\x1b[200~\x1b\x1b\x1b[15~\x1b[I\x03\x1b[20\x1b[201~",
	}
	f5s = []string{"\x1b[15~", "\x1b[15;1~", "\x1b[15;129:1~", "\x1b[57368u", "\x1b[[E"}
)

func TestDoubleEscape(t *testing.T) {
	check := func(want int, chunks ...string) {
		t.Helper()
		r := record(false)
		r.press(chunks...)
		if !slices.Equal(r.events, slices.Repeat([]Event{DoubleEscape}, want)) || string(r.passed) != strings.Join(chunks, "") {
			t.Errorf("%q: reported %v, passed %q", chunks, r.events, r.passed)
		}
	}
	for _, e := range escapes {
		check(0, e)
		check(1, e, e)
		check(1, e+e)
		check(1, e, e, e)
		check(2, e+e+e+e)
		for _, between := range notKeys {
			check(0, e, between)
			check(1, e, between, e)
			check(1, e+between+e)
		}
		for _, between := range slices.Concat(otherKeys, f5s, []string{"\x1b[", "\x1b]", "\x1bP"}) {
			check(0, e, between, e)
			check(1, between, e, e)
		}
	}
}

func TestEnterGivesTheLine(t *testing.T) {
	for input, want := range map[string][]string{
		"\r":                                   {""},
		"a\r\r":                                {"a", ""},
		"\x1b[97u\x1b[13u\x1b[13;1:3u":         {"a"},
		"\x1b[97:65;2u\x1b[97;1:3u\r":          {"A"},
		"a\x1b[57414u":                         {"a"},
		"a\x1b\rb\x1b[13;2uc\nd\r":             {"abcd"},
		"日本\x7f語x\x1b[127u\r":                  {"日語"},
		"one two \x17too x\x1b\x7f\r":          {"one too "},
		"no\x15yes\rno\x03so\rno\x1b[117;5u\r": {"yes", "so", ""},
		"a\t\x1b[A\x1b[57399;5u\r":             {"a"},
		"\x1b[200~one\rtwo\x1b[201~\r":         {"one\rtwo"},
		"\x1b[<35;10;5M\x1b[3;1R\r":            {""},
		"a\n":                                  nil,

		strings.Repeat("x", 2*maxLine) + "\r": {strings.Repeat("x", maxLine)},
	} {
		var got []string
		var w Watcher
		w.Report = func(e Event) {
			if e == Enter {
				got = append(got, w.Line())
			}
		}
		if passed := w.Feed(nil, []byte(input), epoch); !slices.Equal(got, want) || string(passed) != input {
			t.Errorf("%q: reported %q, want %q; passed %q", input, got, want, passed)
		}
		got, w.Away = nil, true
		if w.Feed(nil, []byte(input), epoch); got != nil {
			t.Errorf("%q in an editor: reported %q", input, got)
		}
	}
}

func TestDoubleEscapeHasATimeLimit(t *testing.T) {
	r := record(false)
	for _, c := range []struct{ second, want int }{{0, 0}, {6, 0}, {11, 1}} {
		r.Feed(nil, []byte("\x1b[27u"), epoch.Add(time.Duration(c.second)*time.Second))
		if len(r.events) != c.want {
			t.Errorf("at %d s: %v", c.second, r.events)
		}
	}
}

func TestEscapeIsNeverDelayed(t *testing.T) {
	for _, e := range escapes {
		r := record(true)
		if r.feed(e); string(r.passed) != e {
			t.Errorf("passed %q of %q", r.passed, e)
		}
	}
}

func TestCapturedF5IsKeptFromTheChild(t *testing.T) {
	for _, f5 := range f5s {
		for split := 2; split <= len(f5); split++ {
			r := record(true)
			r.feed("a" + f5[:split])
			r.feed(f5[split:] + "b")
			r.CaptureF5 = false // as its owner does once F5 has acted
			r.press("\x1b[15;1:2~", "\x1b[15;1:3~", f5, "\x1b[15;1:3~")
			if want := "ab" + f5 + "\x1b[15;1:3~"; string(r.passed) != want || !slices.Equal(r.events, []Event{F5}) {
				t.Errorf("%q split at %d: reported %v, passed %q", f5, split, r.events, r.passed)
			}
		}
	}
}

func TestAnEditorGetsEveryKey(t *testing.T) {
	r := record(true)
	r.Away = true
	r.press("\x1b", "\x1b", "\x1b[15~", "\x1b[O", "\x1b")
	r.Away = false
	r.press("\x1b")
	if string(r.passed) != "\x1b\x1b\x1b[15~\x1b[O\x1b\x1b" || !slices.Equal(r.events, []Event{FocusOut}) {
		t.Errorf("reported %v, passed %q", r.events, r.passed)
	}
}

func TestInterrupt(t *testing.T) {
	r := record(false)
	if r.press("\x03", "\x1b[99;5u", "\x1b[27;5;99~", "\x1b[99u"); !slices.Equal(r.events, []Event{Interrupt, Interrupt, Interrupt}) {
		t.Errorf("reported %v", r.events)
	}
}

func TestSizeReportLeavesOutTheRow(t *testing.T) {
	r := record(false)
	r.ChildRows = func(rows int) int { return rows - 1 }
	if r.press("a\x1b[48;30;80;600;800tb"); string(r.passed) != "a\x1b[48;29;80;580;800tb" {
		t.Errorf("passed %q", r.passed)
	}
}

func TestInputIsUnchangedUnderAnyChunking(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		capture := rapid.Bool().Draw(t, "capture")
		pool := slices.Concat(escapes[1:], notKeys, otherKeys, []string{"\x1b[I", "\x1b[O"})
		if !capture {
			pool = append(pool, f5s...)
		}
		tokens := rapid.SliceOfN(rapid.SampledFrom(pool), 10, 100).Draw(t, "tokens")
		whole, cut := record(capture), record(capture)
		whole.press(tokens...)
		stream := strings.Join(tokens, "")
		for rest := stream; rest != ""; {
			n := rapid.IntRange(1, min(len(rest), 12)).Draw(t, "chunk")
			cut.feed(rest[:n])
			rest = rest[n:]
		}
		if string(cut.passed) != stream || !slices.Equal(cut.events, whole.events) {
			t.Fatalf("passed %q and reported %v, want %v", cut.passed, cut.events, whole.events)
		}
	})
}

// FuzzWatcher checks that chunking does not change the events, and that bytes
// go missing only after a reported F5.
func FuzzWatcher(f *testing.F) {
	f.Add([]byte(strings.Join(slices.Concat(escapes, notKeys, otherKeys), "")), uint8(0), true)
	f.Add([]byte(strings.Join(f5s, "\x1b")), uint8(3), true)
	f.Fuzz(func(t *testing.T, stream []byte, size uint8, capture bool) {
		whole, cut := record(capture), record(capture)
		whole.press(string(stream))
		var passed []byte
		for chunk := range slices.Chunk(stream, int(size)+1) {
			passed = append(passed, cut.Feed(nil, chunk, epoch)...)
		}
		passed = cut.Expire(passed)
		if !slices.Equal(whole.events, cut.events) {
			t.Fatalf("whole %v, cut %v", whole.events, cut.events)
		}
		if !slices.Contains(cut.events, F5) && (!bytes.Equal(passed, stream) || !bytes.Equal(whole.passed, stream)) {
			t.Fatalf("passed %q whole and %q cut", whole.passed, passed)
		}
	})
}
