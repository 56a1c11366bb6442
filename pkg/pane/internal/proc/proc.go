//go:build unix

package proc

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// grace is how long a process has between SIGTERM and SIGKILL.
const grace = time.Second

// Process is one live process. Its start time tells it from a later one that
// reuses its id.
type Process struct {
	pid, parent, session int
	start                time.Duration // on the clock of startClock
}

func (p Process) same(other Process) bool { return p.pid == other.pid && p.start == other.start }

// Descendants returns the processes whose chain of parents leads to pid.
func Descendants(pid int) []Process {
	all := list()
	return withDescendants(all, func(p Process) bool { return p.parent == pid })
}

// Orphans returns what a session leader's dead child left that started at or
// after since. An older process keeps its whole family: a development server's
// new worker is the server's own.
func Orphans(leader int, since time.Time) []Process {
	all := list()
	inSession := func(pid int) bool {
		return slices.ContainsFunc(all, func(p Process) bool { return p.pid == pid && p.session == leader })
	}
	earliest := startClock(since)
	return withDescendants(all, func(p Process) bool {
		// Where the leader cannot adopt orphans, only its session marks them.
		orphan := p.parent == leader || p.session == leader && p.pid != leader && !inSession(p.parent)
		return orphan && p.start >= earliest
	})
}

func withDescendants(all []Process, root func(Process) bool) []Process {
	found := slices.DeleteFunc(slices.Clone(all), func(p Process) bool { return !root(p) })
	for i := 0; i < len(found); i++ {
		for _, p := range all {
			if p.parent == found[i].pid && !slices.ContainsFunc(found, p.same) {
				found = append(found, p)
			}
		}
	}
	return found
}

// End terminates those of doomed that still live and their descendants, kills
// what is left after a second, and returns how many there were.
func End(doomed []Process) int {
	var signalled []Process
	for began := time.Now(); len(doomed) > 0 && time.Since(began) < 2*grace; time.Sleep(10 * time.Millisecond) {
		known := doomed
		doomed = withDescendants(list(), func(p Process) bool { return slices.ContainsFunc(known, p.same) })
		for _, p := range doomed {
			// Errors mean that it has gone, or is not ours to end.
			if !slices.ContainsFunc(signalled, p.same) && unix.Kill(p.pid, unix.SIGTERM) == nil {
				signalled = append(signalled, p)
			}
			if time.Since(began) > grace {
				_ = unix.Kill(p.pid, unix.SIGKILL)
			}
		}
	}
	return len(signalled)
}
