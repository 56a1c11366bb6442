package ui

import (
	"slices"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestHistoryIsAskedForOnceForEachUnknownTitle(t *testing.T) {
	var asked []string
	m := model{Options: Options{OnTitle: func(title string) { asked = append(asked, title) }}}
	long := strings.Repeat("x", 37)
	see := func(link status.Link, windowTitle string) {
		m.display.Picker.SetWindowTitle(windowTitle)
		m.askForHistory(status.Snapshot{Link: link, Sessions: []status.Session{{Title: "Known"}, {Title: long + " and more"}}})
	}
	see(status.Connecting, "OC | Too early")
	for _, title := range []string{"OpenCode", "OC | Known", "OC | Old", "OC | Old", "", "OC | " + long + "…"} {
		see(status.Online, title)
	}
	see(status.Connecting, "OC | Later")
	see(status.Online, "OC | Later")
	if want := []string{"Old", long, "Later"}; !slices.Equal(asked, want) {
		t.Errorf("asked for %q, want %q", asked, want)
	}
}
