package opencodetest

import (
	"os/exec"
	"syscall"
)

// shielded puts command out of reach of Ctrl+C. A service whose start or stop was cut short would be left running.
func shielded(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return command
}
