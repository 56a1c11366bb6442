package leader

import (
	"bufio"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// executable works even after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans keeps tools that outlive the child among our descendants.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, fewer are found
}

// shedMemory unmaps the pages of the binary that starting up touched. The few
// that are needed again come back from the page cache.
func shedMemory() {
	smaps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return
	}
	var clean [][2]uint64
	var mapping []string
	for lines := bufio.NewScanner(smaps); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			mapping = fields
		// Only a read-only file with no page changed by relocation can be dropped.
		case fields[0] == "Anonymous:" && fields[1] == "0" &&
			len(mapping) > 5 && mapping[5][0] == '/' && !strings.Contains(mapping[1], "w"):
			from, to, _ := strings.Cut(mapping[0], "-")
			start, _ := strconv.ParseUint(from, 16, 64)
			end, _ := strconv.ParseUint(to, 16, 64)
			clean = append(clean, [2]uint64{start, end - start})
		}
	}
	smaps.Close()
	for _, span := range clean {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(span[0]), uintptr(span[1]), unix.MADV_DONTNEED)
	}
}
