package row

import (
	"fmt"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/plural"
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

// countdown rounds up, so that it never reads 0s. A long one names the local
// time too, where there is room.
func countdown(now, due time.Time) piece {
	left := due.Sub(now)
	if left <= 0 {
		return piece{}
	}
	text := "in " + span(left+time.Second-1)
	if left <= time.Minute {
		return piece{text: text, worth: figure}
	}
	return piece{text: text + " (" + comingTime(due, now) + ")", worth: figure, short: text, shortAt: extra}
}

// comingTime gives a local time, with its day if the hour alone could mislead.
func comingTime(at, now time.Time) string {
	if at.Sub(now) > 20*time.Hour {
		return at.Local().Format("Mon 15:04")
	}
	return at.Local().Format("15:04")
}

// pastDate gives the local date and time, or nothing for today.
func pastDate(at, now time.Time) string {
	if at.IsZero() || sameDay(at, now) {
		return ""
	}
	if at.Local().Year() != now.Local().Year() {
		return at.Local().Format("Jan 2 2006")
	}
	return at.Local().Format("Jan 2 15:04")
}

func sameDay(a, b time.Time) bool {
	a, b = a.Local(), b.Local()
	return a.Year() == b.Year() && a.YearDay() == b.YearDay()
}

// dollars writes nothing for less than a cent.
func dollars(cost float64) string {
	if cost < 0.005 {
		return ""
	}
	return fmt.Sprintf("$%.2f", cost)
}

// some writes "2 waiting", and nothing for zero.
func some(n int, what string) string { return plural.Count(n, what, what) }

func tokens(n int) string { return plural.Count(n, "token", "tokens") }
