//go:build unix

package child

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// SuspendWithUs makes Ctrl+Z, which does not reach an isolated program, pause it until fg.
func (c *Child) SuspendWithUs() {
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTSTP)
	send := func(signal syscall.Signal) {
		select {
		case <-c.ended:
		default:
			_ = syscall.Kill(target(c.command), signal)
		}
	}
	go func() {
		for range stops {
			send(syscall.SIGSTOP)
			// Go cannot give SIGTSTP its default action back. SIGTTIN has the same,
			// and unlike SIGSTOP is dropped when there is no shell to return to.
			_ = syscall.Kill(os.Getpid(), syscall.SIGTTIN)
			time.Sleep(100 * time.Millisecond) // another thread may be the one to take it
			send(syscall.SIGCONT)
		}
	}()
}
