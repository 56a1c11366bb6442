//go:build unix

package pane

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/record"
)

const deviceAttributes = "\x1b[?62;22c"

var working = ansi.ProgramStatus{State: ansi.ProgramStateWorking, Message: "Retrying"}

func (term *terminal) runWithStatus(script string) *Pane {
	options := term.options(script)
	options.Status = true
	p := term.start(options)
	p.SetStatus(working)
	return p
}

func (term *terminal) awaitBytes(sequence string) {
	term.t.Helper()
	term.await(fmt.Sprintf("%q", sequence), func() bool { return strings.Contains(term.bytes(), sequence) })
}

func TestStatusForAChildThatDoesNotAsk(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.runWithStatus(`enter; draw; draw "got $(key)."; key`)
	term.awaitBytes(record.Question)
	term.send(record.Question + "k")
	term.see(`got k\.`)
	next[TakesStatus](t, p)
	p.SetStatus(working)
	term.awaitBytes(ansi.SetProgramStatus(working))
	p.Close()
	term.awaitBytes(ansi.ClearProgramStatus)
}

func TestStatusForAChildThatAsksAndReports(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.runWithStatus(`enter; printf '\033]7501;?\007'; draw; head -c 10 >/dev/null
		printf '\033]7501;state=idle\007\033]7501;state=working:id=tab\007'; draw answered; key`)
	term.awaitBytes(ansi.RequestProgramStatusSupport)
	term.send(record.Question)
	term.see("answered")
	if got := term.bytes(); strings.Contains(got, "state=idle") || !strings.Contains(got, "id=tab") || strings.Contains(got, record.Question) {
		t.Errorf("want the tab's record, and neither the child's root record nor a question of ours: %q", got)
	}
	p.SetStatus(ansi.ProgramStatus{})
	term.awaitBytes("state=idle")
}

func TestAnAnswerDoesNotReachTheShell(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.runWithStatus(`enter; draw; key >/dev/null`)
	term.awaitBytes(record.Question)
	p.input.end() // as the child's exit does
	term.send(record.Question)
	<-p.input.stopped
	waitedItsTime := p.record.Awaited(time.Now()) <= 0
	if !p.record.Answered() && !waitedItsTime {
		t.Error("the pane let go of the terminal before the answer")
	}
}

// askVariable makes this binary call AskForStatus, and print the result.
const askVariable = "PANE_TEST_ASK"

func ask() int {
	fmt.Printf("takes status: %v.", AskForStatus(os.Stdout))
	line := make([]byte, 100)
	n, _ := os.Stdin.Read(line)
	fmt.Printf("then read %q.", line[:n])
	return 0
}

func TestAskForStatus(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ name, typed, answer, want string }{
		{"a terminal that knows the protocol", "", record.Question + deviceAttributes, "true"},
		{"one that does not", "", deviceAttributes, "false"},
		{"one that answers nothing", "", "", "false"},
		{"keys that are waiting", "ls", "", "false"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			term := newTerminal(t)
			term.send(tt.typed)
			term.see(tt.typed)
			go discardAnswers(term)
			cmd := exec.Command(os.Args[0])
			cmd.Env = append(os.Environ(), askVariable+"=1")
			term.session(cmd)
			if tt.answer != "" {
				term.awaitBytes(record.Question)
				term.send(tt.answer)
			}
			term.see(`takes status: ` + tt.want)
			if term.modes() != term.original {
				t.Error("the terminal's modes were left changed")
			}
			term.send("\r")
			term.see(`then read "` + tt.typed + `(\\n)?"`)
		})
	}
}

// discardAnswers reads the emulator's own answers, on which it would block.
func discardAnswers(term *terminal) { _, _ = io.Copy(io.Discard, term.emulator) }
