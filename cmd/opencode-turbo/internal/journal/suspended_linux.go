package journal

import (
	"bytes"
	"fmt"
	"os"
)

// isSuspended reports whether a signal has stopped the process, as Ctrl+Z does.
func isSuspended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// In proc_pid_stat(5) the state follows a name in brackets, which may hold anything.
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T "))
}
