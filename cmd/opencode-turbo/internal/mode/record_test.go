//go:build unix

package mode_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// answerStatusQuestion makes the terminal one that knows the Program Status Protocol.
func answerStatusQuestion(emulator *vt.Emulator) {
	emulator.RegisterOscHandler(7501, func(data []byte) bool {
		if string(data) == "7501;?" {
			fmt.Fprint(emulator.InputPipe(), "\x1b]7501;?:states=idle,working,done,blocked,error\x1b\\")
		}
		return true
	})
}

var statusReport = regexp.MustCompile(`\x1b\]7501;(state=[^\a\x1b]*)`)

// rootRecords returns each report for the root record so far, as its values with spaces between them.
func (s screen) rootRecords() (records []string) {
	for _, report := range statusReport.FindAllStringSubmatch(s.Output(), -1) {
		var values []string
		for pair := range strings.SplitSeq(report[1], ":") {
			key, value, _ := strings.Cut(pair, "=")
			if key == "title" || key == "msg" {
				text, _ := base64.StdEncoding.DecodeString(value)
				value = string(text)
			}
			values = append(values, value)
		}
		if !strings.Contains(report[1], ":id=") {
			records = append(records, strings.Join(values, " "))
		}
	}
	return records
}

// record waits until the root record matches pattern.
func (s screen) record(pattern string) {
	s.bed.t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !oc.Poll(func() bool { all := s.rootRecords(); return len(all) > 0 && wanted.MatchString(all[len(all)-1]) }) {
		s.bed.t.Fatalf("the record never matched %s: %q\n%s", pattern, s.rootRecords(), s.Screen())
	}
}

func TestTheTerminalsRecordFollowsTheRow(t *testing.T) {
	slowtest.Skip(t)
	binary, err := wrapper()
	check(t, err)
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.Version(), func(t *testing.T) {
			fresh, err := generation.NewBed(binary, os.Stderr)
			check(t, err)
			t.Cleanup(fresh.Close)
			b := bed{fresh, t}
			open := func(args ...string) screen {
				s := b.open(args...)
				s.Inspect(answerStatusQuestion) // long before the first frame or prompt, which the question follows
				return s
			}
			b.Model.Play("limited", oc.Failure(400, "Usage limit reached. Resets in 5 hours.", 0),
				oc.Reply{Calls: []oc.Call{oc.Question("Which?")}}, oc.Reply{Text: "Thanks."}, oc.Failure(401, "Invalid API key", 0))
			b.Model.Play("refused", oc.Failure(401, "Invalid API key", 0))
			b.Model.Play("scripted", oc.Failure(400, "Too many requests. Try again in 3s.", 0), oc.Reply{Text: "Finished."})

			s := open()
			s.shows(`(?s)main test.*Ready`)
			s.record(`^idle`)
			s.enter("limited")
			s.record(`^working opencode .+ Auto-recovering.*usage limit.*next try at`)
			time.Sleep(time.Second) // OpenCode 2 would say idle by now
			s.record(`^working`)
			s.enter("second prompt")
			s.record(`^blocked question`)
			s.shows("Which")
			s.Type("\r")
			s.record(`^done opencode .+ Done`)
			s.enter("third prompt")
			s.record(`^error opencode .+ Failed`)
			if got := b.Model.Requests("limited")[0].LastUser(); strings.Contains(got, "7501") || strings.Contains(got, "states=") {
				t.Errorf("the terminal's answer was taken for typed text: %q", got)
			}
			s.enter("/exit")
			s.exits()
			s.record(`^clear$`)
			records := s.rootRecords()
			began := slices.IndexFunc(records, func(r string) bool { return strings.HasPrefix(r, "working") })
			if slices.Contains(records[began:], "idle opencode") {
				t.Errorf("OpenCode's own record overwrote ours: %q", records)
			}

			s = open("run", "scripted")
			s.exits()
			s.record(`^done`)
			if records := s.rootRecords(); !strings.HasPrefix(records[0], "working") || strings.Contains(s.Screen(), "7501") {
				t.Errorf("run reported %q, and showed:\n%s", records, s.Screen())
			}

			s = b.open() // a terminal that does not answer
			s.shows(`(?s)main test.*Ready`)
			s.enter("refused")
			s.row("Failed")
			s.enter("/exit")
			s.exits()
			// OpenCode 2 sends its own reports there too, which have no message.
			if strings.Contains(s.Output(), ":msg=") {
				t.Errorf("a terminal that did not answer got %q", s.rootRecords())
			}
		})
	}
}
