//go:build unix

package leader

import (
	"os/exec"
	"syscall"
)

// successor is the pane.Successor.
type successor struct {
	argv, env []string
	input     []byte
}

// start runs it in a session of its own, so that it outlives the leader and the terminal.
// Errors are dropped, since the pane that could report them has died.
func (s successor) start() {
	self, err := executable()
	if err != nil || len(s.input) == 0 {
		return
	}
	command := exec.Cmd{Path: self, Args: s.argv, Env: s.env, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	input, err := command.StdinPipe()
	if err == nil && command.Start() == nil {
		_, _ = input.Write(s.input)
		input.Close()
	}
}
