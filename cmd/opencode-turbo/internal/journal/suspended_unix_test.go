//go:build unix

package journal

import (
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestASuspendedWrapperDoesNotGoOnByItself(t *testing.T) {
	process := exec.CommandContext(t.Context(), "sleep", "600")
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { process.Wait() })
	j, wrapper := newJournal(t), tui2
	wrapper.PID = process.Process.Pid
	start(t, j, wrapper).fails(0, 9000, "usage limit")
	becomes := func(signal syscall.Signal, state State) Session {
		process.Process.Signal(signal)
		for deadline := time.Now().Add(time.Minute); find(t, j).State != state && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		want(t, "state", find(t, j).State, state)
		return find(t, j)
	}
	session := becomes(syscall.SIGSTOP, Suspended)
	want(t, "needs the user", session.State.NeedsUser(), true)
	want(t, "next try", session.Next.IsZero(), true)
	_, err := j.Stop(t.Context(), session)
	want(t, "stop", err, errSuspended)
	want(t, "resume", j.AskToResume(t.Context(), session), errSuspended)
	becomes(syscall.SIGCONT, Recovering)
}
