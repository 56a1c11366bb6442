package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB in sys/proc.h.
const zombie = 5

func startClock(t time.Time) time.Duration { return time.Duration(t.UnixNano()) }

func list() []Process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // what cannot be seen is left alone
	var all []Process
	for _, info := range infos {
		pid := int(info.Proc.P_pid)
		session, err := unix.Getsid(pid)
		if err == nil && pid != 0 && info.Proc.P_stat != zombie {
			all = append(all, Process{pid, int(info.Eproc.Ppid), session, time.Duration(info.Proc.P_starttime.Nano())})
		}
	}
	return all
}
