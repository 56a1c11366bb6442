package journal

import "golang.org/x/sys/unix"

// stoppedState is SSTOP in sys/proc.h.
const stoppedState = 4

// isSuspended reports whether a signal has stopped the process, as Ctrl+Z does.
func isSuspended(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stoppedState
}
