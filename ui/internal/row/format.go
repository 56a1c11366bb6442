package row

import (
	"fmt"
	"strconv"
	"time"
)

// timer shows tenths of a second up to a minute.
func timer(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", max(d, 0).Truncate(100*time.Millisecond).Seconds())
	}
	return span(d)
}

// span shows the two largest units, or one if the second is zero.
func span(d time.Duration) string {
	seconds := int(max(d, 0) / time.Second)
	pair := func(large int, largeUnit string, small int, smallUnit string) string {
		if small == 0 {
			return fmt.Sprint(large, largeUnit)
		}
		return fmt.Sprintf("%d%s %d%s", large, largeUnit, small, smallUnit)
	}
	switch {
	case seconds < 60:
		return fmt.Sprint(seconds, "s")
	case seconds < 3600:
		return pair(seconds/60, "m", seconds%60, "s")
	}
	return pair(seconds/3600, "h", seconds%3600/60, "m")
}

func limit(d time.Duration) string {
	if d%time.Second != 0 {
		return timer(d)
	}
	return span(d)
}

// countdown rounds up, so that it never reads 0s. A long one names the local time too.
func countdown(now, due time.Time) string {
	left := due.Sub(now)
	if left <= 0 {
		return ""
	}
	text := "in " + span(left+time.Second-1)
	switch {
	case left > 20*time.Hour:
		text += due.Local().Format(" (Mon 15:04)")
	case left > time.Minute:
		text += due.Local().Format(" (15:04)")
	}
	return text
}

// count writes "1,234 tokens", and nothing for zero.
func count(n int, one, many string) string {
	switch {
	case n <= 0:
		return ""
	case n == 1:
		return "1 " + one
	}
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits + " " + many
}

func tokens(n int) string { return count(n, "token", "tokens") }
