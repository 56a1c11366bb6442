//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// processes are process ids.
type processes []int

// running returns the processes of a binary that have this run's home, and so are its own.
func (b bench) running(binary string) (found processes) {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range links {
		if target, _ := os.Readlink(link); target != binary {
			continue
		}
		if environment, _ := os.ReadFile(filepath.Dir(link) + "/environ"); strings.Contains(string(environment), "HOME="+b.Dir+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			found = append(found, pid)
		}
	}
	return found
}

// cpu returns the processor time used so far, to the nanosecond: /proc counts in 10 ms ticks.
func (p processes) cpu() (used time.Duration) {
	for _, pid := range p {
		var spent unix.Timespec
		// This is clock_getcpuclockid(3). A process that has ended counts as nothing.
		_ = unix.ClockGettime(int32(^pid<<3|2), &spent)
		used += time.Duration(spent.Nano())
	}
	return used
}

// resident returns the sum of the resident sizes in MB, which counts shared pages more than once.
func (p processes) resident() (megabytes float64) {
	for _, pid := range p {
		var size, pages int
		statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		fmt.Sscan(string(statm), &size, &pages)
		megabytes += float64(pages*os.Getpagesize()) / 1e6
	}
	return megabytes
}
