package screen

import (
	"image/color"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func drawn(runs ...string) string { return beginFrame + strings.Join(runs, "\x1b[0m") + endFrame }

// The frames have the form of OpenCode 1.19.5's and 2.2.5's, on a screen of 40 by 9.
var (
	blank   = strings.Repeat(" ", 40)
	dark    = "\x1b[38;5;15m\x1b[48;5;232m"
	light   = "\x1b[38;2;48;5;49m\x1b[48;2;253;246;227m"
	session = drawn("\x1b[1;1H"+dark+"tab", "\x1b[7;1H"+dark+"  ╹▀▀▀", "\x1b[8;4H"+dark+"~/app", "\x1b[9;1H"+dark+blank)
	spinner = drawn("\x1b[2;1H\x1b[48;5;1mtext", "\x1b[8;5H\x1b[48;5;2m■ ", "\x1b[5;6H")
)

func TestLook(t *testing.T) {
	black, cream := ansi.IndexedColor(232), color.RGBA{253, 246, 227, 255}
	for name, c := range map[string]struct {
		stream string
		want   []Look
	}{
		"a session, and its spinner": {session + spinner + session, []Look{{black, 2}}},
		"a light theme":              {session + drawn("\x1b[9;1H"+light+blank), []Look{{black, 2}, {cream, 2}}},
		"a transparent theme":        {session + drawn("\x1b[9;1H\x1b[38;5;15m\x1b[49m"+blank), []Look{{black, 2}, {nil, 2}}},
		"a sidebar":                  {drawn("\x1b[9;1H"+dark+"  ", "\x1b[9;30H"+light+"  "), []Look{{black, 0}}},
		"text at the right only":     {drawn("\x1b[9;1H"+dark+blank) + drawn("\x1b[8;34H"+dark+"2.2.5"), []Look{{black, 0}, {black, 2}}},
		"a wider margin":             {session + drawn("\x1b[8;4H"+dark+"~/app", "\x1b[9;1H"+dark+blank), []Look{{black, 2}, {black, 3}}},
		"colours in one sequence":    {drawn("\x1b[9;1H\x1b[1;48;5;232;38;2;0;49;0m "), []Look{{black, 0}}},
		"colours that were reset":    {drawn("\x1b[9;1H" + dark + "\x1b[m "), nil},
		"an editor":                  {session + openCodeLeaves + vimEnters + drawn("\x1b[9;1H"+light+"INSERT"), []Look{{black, 2}}},
		"an overlong footer":         {drawn("\x1b[9;1H"+light+strings.Repeat(" ", maxFooter)) + session, []Look{{black, 2}}},
	} {
		for _, chunkSize := range []int{1, 7, len(c.stream)} {
			var got []Look
			s := running()
			s.OnLook = func(look Look) { got = append(got, look) }
			for chunk := range slices.Chunk([]byte(c.stream), chunkSize) {
				s.Relay(nil, chunk)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s, in chunks of %d: got %v, want %v", name, chunkSize, got, c.want)
			}
		}
	}
}

func TestReadingTheFooterDoesNotAllocate(t *testing.T) {
	s, out, chunk := running(), make([]byte, 0, 1024), []byte(spinner)
	relay(s, session)
	if n := testing.AllocsPerRun(100, func() { s.Relay(out, chunk) }); n != 0 {
		t.Errorf("%v allocations for a frame", n)
	}
}
