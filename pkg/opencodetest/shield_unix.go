//go:build unix

package opencodetest

import (
	"os/exec"
	"syscall"
)

// shielded puts command out of reach of Ctrl+C. A service whose start or stop was cut short would be left running.
func shielded(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command
}
