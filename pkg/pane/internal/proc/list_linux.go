package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of times in /proc (USER_HZ).
const tick = 10 * time.Millisecond

// startClock converts to time since boot, rounded down as /proc rounds it.
func startClock(t time.Time) time.Duration {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // every kernel that Go supports has it
	// Round(0) picks the wall clock, which like this one runs during sleep.
	return (time.Duration(uptime.Nano()) - time.Since(t.Round(0))).Truncate(tick)
}

func list() []Process {
	entries, _ := os.ReadDir("/proc") // what cannot be seen is left alone
	var all []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// The fields of proc_pid_stat(5) from the third on, after a name that
		// may hold anything.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 20 || fields[0] == "Z" {
			continue
		}
		parent, _ := strconv.Atoi(fields[1])
		session, _ := strconv.Atoi(fields[3])
		ticks, _ := strconv.ParseInt(fields[19], 10, 64)
		all = append(all, Process{pid, parent, session, time.Duration(ticks) * tick})
	}
	return all
}
