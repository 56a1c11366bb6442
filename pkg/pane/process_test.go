//go:build unix

package pane

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The tests here need a pane in a process of its own, which is this binary
// with these variables set.
const scriptVariable, panicVariable = "PANE_TEST_SCRIPT", "PANE_TEST_PANIC"

func TestMain(m *testing.M) {
	Lead()
	if len(os.Args) == 2 && os.Args[1] == successorArgument {
		syscall.Exit(succeed())
	}
	if script := os.Getenv(scriptVariable); script != "" {
		syscall.Exit(own(script))
	}
	if os.Getenv(askVariable) != "" {
		syscall.Exit(ask())
	}
	os.Exit(m.Run())
}

// An owner's successor is this binary with that argument. It copies its input to the file that the variable names.
const successorArgument, successorVariable = "succeed", "PANE_TEST_SUCCESSOR"

func succeed() int {
	input, _ := io.ReadAll(os.Stdin)
	if os.WriteFile(os.Getenv(successorVariable), input, 0o600) != nil {
		return 1
	}
	return 0
}

// own is a small owner of a pane. It panics on F5, and gives each line that is typed to its successor.
func own(script string) int {
	inputs := make(chan []byte)
	p, err := Start(Options{
		Path: "/bin/sh", Args: []string{"-c", tui + script}, Env: os.Environ(), In: os.Stdin, Out: os.Stdout,
		Successor: Successor{Args: []string{successorArgument}, Env: os.Environ(), Inputs: inputs},
	})
	if err != nil {
		panic(err)
	}
	defer p.Close()
	p.CaptureF5(true)
	p.SetRow(fmt.Sprintf("ROW owner=%d. leader=%d.", os.Getpid(), p.leader.PID()))
	for {
		switch e := (<-p.Events()).(type) {
		case Resized:
			p.Resize()
		case Stopped:
			p.Suspend()
		case Exited:
			return e.Code
		case Enter:
			if os.Getenv(successorVariable) != "" {
				inputs <- []byte(e.Line)
				inputs <- []byte(e.Line) // taken only once the leader has been sent the first
				p.SetRow("GAVE " + e.Line + ".")
			}
		case F5:
			fail := func() { panic("on purpose") }
			switch os.Getenv(panicVariable) {
			case "pane":
				p.spawn(fail)
			case "elsewhere":
				go fail()
			default:
				fail()
			}
		}
	}
}

func (term *terminal) owner(script string, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(append(os.Environ(), env...), scriptVariable+"="+script)
	return cmd
}

// detachedOwner runs an owner on a terminal that it does not control, so that
// its death neither hangs the terminal up nor lets a shell restore it.
func (term *terminal) detachedOwner(script string, env ...string) *exec.Cmd {
	cmd := term.owner(script, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = term.device, term.device, term.device
	must(term.t, cmd.Start())
	term.t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	return cmd
}

// shell starts a shell with job control, in which $OWNER runs script in a pane.
func (term *terminal) shell(script string) {
	cmd := exec.Command("bash", "--norc", "--noprofile", "-b")
	cmd.Env = append(term.owner(script).Env, "OWNER="+os.Args[0], "PS1=ready> ", "TERM=dumb", "HISTFILE=", "LC_ALL=C")
	term.session(cmd)
	term.see("ready>")
}

// suspending stops itself on z as OpenCode does, and exits on any other key.
const suspending = `n=0; while enter; draw "run $n of child=$$. in $(stty size)"; [ "$(key)" = z ]
	do leave; kill -TSTP 0; n=$((n+1)); done; leave; exit 5`

func TestSuspendBackgroundAndForeground(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.shell(suspending)
	term.send("$OWNER\r")
	term.see("run 0")
	term.send("z")
	term.see(`Stopped.*\s+ready>`)
	term.awaitPlainScreen()

	term.resize(70, 20)
	before := len(term.bytes())
	term.send("bg\r")
	term.see(`(?s)bg.*Stopped`)
	if wrote := term.bytes()[before:]; strings.Contains(wrote, "\x1b") {
		t.Errorf("in the background, wrote %q", wrote)
	}

	term.send("fg\r")
	term.see("run 1 .* in 19 70")
	term.seeRow("ROW.*")
	term.send("q")
	term.see(`ready>\s*\z`)
	term.send("echo code $?\r")
	term.see("code 5")
	term.awaitPlainScreen()
}

func TestKillingASuspendedJob(t *testing.T) {
	t.Parallel()
	for _, signal := range []string{"TERM", "KILL"} {
		term := newTerminal(t)
		term.shell(suspending)
		term.send("$OWNER\r")
		pids := []int{term.seePID("child"), term.seePID("owner"), term.seePID("leader")}
		term.send("z")
		term.see(`Stopped.*\s+ready>`)
		term.send("kill -" + signal + " %1\r")
		for _, pid := range pids {
			term.awaitGone(pid)
		}
		term.awaitPlainScreen()
	}
}

// On macOS an exiting session leader sleeps until its PTY's output has been read. Here the
// leader is stopped instead, and is continued once more has been written than a PTY holds.
func TestThePTYIsReadUntilTheLeaderHasGone(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	written := filepath.Join(t.TempDir(), "written")
	p := term.run(`enter; draw; file='` + written + `'; text=$(printf %120000s '')
		(until [ -e "$file.go" ]; do sleep 0.02; done; : >"$file.began"; echo "$text" && : >"$file"; kill -CONT $PPID) &`)
	next[Exited](t, p)
	p.Release()
	must(t, syscall.Kill(p.leader.PID(), syscall.SIGSTOP))
	_, err := syscall.Wait4(p.leader.PID(), nil, syscall.WUNTRACED, nil) // until all its threads have stopped
	must(t, err)
	must(t, os.WriteFile(written+".go", nil, 0o600))
	term.await("the writer", func() bool { _, err := os.Stat(written + ".began"); return err == nil })
	p.Close()
	if _, err := os.Stat(written); err != nil {
		t.Errorf("the leader had to be killed, which macOS would ignore: %v", err)
	}
}

func TestSIGSTOPIsNoExit(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`enter; draw; kill -STOP $$; exit 3`)
	next[Stopped](t, p)
	p.leader.Signal(syscall.SIGCONT)
	if got := next[Exited](t, p); got != (Exited{Code: 3}) {
		t.Errorf("got %+v", got)
	}
}

func TestStartInTheBackgroundWaitsForTheTerminal(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.shell(suspending)
	term.send("$OWNER &\r")
	term.see("Stopped")
	term.send("fg\r")
	term.see("run 0")
	term.seeRow("ROW.*")
}

func TestSuspendWithoutAShellResumes(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.session(term.owner(suspending))
	term.see("run 0")
	term.send("z")
	term.see("run 1")
	term.seeRow("ROW.*")
}

func TestStoppedFromOutside(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.shell(suspending)
	term.send("$OWNER\r")
	owner := term.seePID("owner")
	raw := term.modes()
	must(t, syscall.Kill(owner, syscall.SIGSTOP))
	term.see("ready>")
	term.send("fg\r")
	term.await("raw mode", func() bool { return term.modes() == raw })
}

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	for _, signal := range endingSignals {
		number := int(signal.(syscall.Signal))
		term := newTerminal(t)
		cmd := term.detachedOwner(fmt.Sprintf(`trap 'echo; exit 4%d' %d; enter; draw; while :; do read -r line; done`, number%10, number))
		term.seeRow("ROW.*")
		must(t, cmd.Process.Signal(signal))
		if cmd.Wait(); cmd.ProcessState.ExitCode() != 40+number%10 {
			t.Errorf("%v: %v", signal, cmd.ProcessState)
		}
		term.awaitRestored()
	}
}

func TestKilledOwnerLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	cmd := term.detachedOwner(`trap '' HUP; enter; sleep 60 & draw "child=$$. tool=$!."; wait`)
	pids := []int{term.seePID("child"), term.seePID("tool"), term.seePID("leader")}
	must(t, cmd.Process.Kill())
	term.awaitRestored()
	for _, pid := range pids {
		term.awaitGone(pid)
	}
}

func TestOnlyAKilledOwnerHasASuccessor(t *testing.T) {
	t.Parallel()
	end := func(signal syscall.Signal, lines ...string) (file string) {
		term, file := newTerminal(t), filepath.Join(t.TempDir(), "input")
		cmd := term.detachedOwner(`enter; draw; exec cat >/dev/null`, successorVariable+"="+file)
		leader := term.seePID("leader")
		for _, line := range lines {
			term.send(line + "\r")
			term.seeRow("GAVE " + line + `\.`)
		}
		must(t, cmd.Process.Signal(signal))
		term.awaitGone(leader)
		return file
	}
	closed, calledOff, killed := end(syscall.SIGTERM, "work"), end(syscall.SIGKILL, "work", ""), end(syscall.SIGKILL, "older work", "newer")
	newTerminal(t).await("the successor", func() bool { input, _ := os.ReadFile(killed); return string(input) == "newer" })
	for _, file := range []string{closed, calledOff} {
		if _, err := os.Stat(file); err == nil {
			t.Errorf("a successor wrote %s", file)
		}
	}
}

func TestPanicRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"owner", "pane", "elsewhere"} {
		term := newTerminal(t)
		term.detachedOwner(`enter; draw "child=$$."; exec cat`, panicVariable+"="+place)
		child := term.seePID("child")
		term.seeRow("ROW.*")
		term.send("\x1b[15~")
		term.awaitGone(child)
		term.awaitRestored()
		term.await("the trace", func() bool { return strings.Contains(term.bytes(), "on purpose") })
		if got := term.bytes(); place != "elsewhere" && strings.Index(got, "on purpose") < strings.Index(got, "?1049l") {
			t.Errorf("%s: the trace went to the alternate screen", place)
		}
	}
}

func TestResizeStorm(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.session(term.owner(`enter; while printf '\033[2J'; draw "size $(stty size)."; do key >/dev/null; done`))
	term.seeRow("ROW.*")
	for i := range 500 {
		term.resize(10+i%70, 1+i%23)
	}
	term.resize(90, 30)
	term.await("the last size", func() bool { term.send("k"); return strings.Contains(term.screen(), "size 29 90.") })
	term.see(`\Asize 29 90\.\s*\nROW[^\n]*\z`)
}

func TestStandardErrorGoesWhereOursDoes(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stderr")
	term := newTerminal(t)
	term.shell(`[ /dev/fd/1 -ef /dev/fd/2 ] && echo together >&2 || echo apart >&2`)
	term.send("$OWNER 2>'" + file + "'; $OWNER\r")
	term.see("together")
	if got, err := os.ReadFile(file); string(got) != "apart\n" {
		t.Errorf("the file holds %q, %v", got, err)
	}
}

func TestEndSparesDescendantsOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for _, keep := range []bool{false, true} {
		term := newTerminal(t)
		options := term.options(`trap '' HUP; enter; sleep 60 & draw "service=$!."; wait`)
		options.KeepDescendants = keep
		p := term.start(options)
		service := term.seePID("service")
		p.Close()
		if exit := next[Exited](t, p); exit.Crashed {
			t.Errorf("our own signal counts as a crash: %+v", exit)
		}
		if !keep {
			term.awaitGone(service)
		} else if err := syscall.Kill(service, syscall.SIGKILL); err != nil {
			t.Errorf("the service was ended: %v", err)
		}
	}
}

func TestEnter(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`enter; draw; key; key; key`)
	term.seeRow("ROW")
	term.send("a\r")
	if enter := next[Enter](t, p); enter.Line != "a" || enter.At.IsZero() {
		t.Errorf("got %+v", enter)
	}
}
