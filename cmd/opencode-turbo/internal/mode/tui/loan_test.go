package tui

import (
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2/tuiplugin"
)

func TestWhichNewSessionsHaveALentModel(t *testing.T) {
	loans := map[string]*v2.Loan{"lent": {Version: v2.LoanVersion, Own: v2.ModelRef{ID: "main"}, Lent: []v2.ModelRef{{ID: "spare"}}, Switch: "msg_1"}}
	// Each word is a screen, as session:model, a pause, or the moment from which the mark is gone.
	for screens, want := range map[string]bool{
		"lent:spare :spare":                           true,
		"lent:spare :main :spare":                     true,
		"lent:spare :spare own:main pause :spare":     true,
		"lent:spare :main pause :spare":               false,
		"lent:spare :spare :main :spare":              false,
		"lent:spare :spare own:spare :spare":          false,
		"lent:spare gone :spare":                      true,
		"lent:spare own:main gone lent:spare :spare":  true,
		"lent:spare :spare : pause :spare":            true,
		"lent:spare gone lent:main lent:spare :spare": false,
		"own:spare :spare":                            false,
	} {
		var copied copiedLoan
		var now time.Time
		marks := loans
		for screen := range strings.FieldsSeq(screens) {
			if session, model, ok := strings.Cut(screen, ":"); ok {
				copied.see(tuiplugin.Report{SessionID: session, Model: api.Model{ModelID: model}, Loan: marks[session]}, now)
			} else if screen == "gone" {
				marks = nil
			} else {
				now = now.Add(time.Minute)
			}
		}
		if swap := copied.swap; (swap != tuiplugin.Swap{}) != want || want && (swap.Own.ID != "main" || swap.Lent.ModelID != "spare") {
			t.Errorf("%s: got %+v", screens, swap)
		}
	}
}
