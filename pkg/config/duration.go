package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/tailscale/hujson"
)

// maxMilliseconds is a year, which leaves a time.Duration room to be multiplied by a backoff.
const maxMilliseconds = 365 * 24 * 60 * 60 * 1000

const wantTime = `a number of milliseconds or a time such as "90s" or "8h"`

// duration reads a time of at least the given milliseconds.
func (p *parser) duration(into *time.Duration, least float64) reader {
	return func(name string, value hujson.Value) {
		want := fmt.Sprintf("%s, from %v to a year", wantTime, toDuration(least))
		if n, ok := p.milliseconds(name, value, want, least); ok {
			*into = toDuration(n)
		}
	}
}

// durationOrNever also takes any negative number, and stores it as -1 ms.
func (p *parser) durationOrNever(into *time.Duration) reader {
	return func(name string, value hujson.Value) {
		if n, ok := p.milliseconds(name, value, wantTime+", up to a year, or -1 for never", math.Inf(-1)); ok {
			if n < 0 {
				n = -1
			}
			*into = toDuration(n)
		}
	}
}

func (p *parser) milliseconds(name string, value hujson.Value, want string, least float64) (float64, bool) {
	allowed := func(n float64) bool { return n >= least && n <= maxMilliseconds }
	if value.Value.Kind() != '"' {
		return p.number(name, value, want, allowed)
	}
	text := value.Value.(hujson.Literal).String()
	n, ok := parseTime(text)
	if !ok || !allowed(n) {
		p.fail(value, "%q must be %s, not %q", name, want, clip(text))
		return 0, false
	}
	return n, true
}

var (
	timePart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` *(\d+(?:\.\d+)?) *(ms|s|m|h|d) *`) })
	units    = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

// parseTime returns the milliseconds in text such as "90s" or "1h 30m".
// time.ParseDuration would refuse days and spaces.
func parseTime(text string) (milliseconds float64, ok bool) {
	read := 0
	for _, part := range timePart().FindAllStringSubmatch(text, -1) {
		amount, _ := strconv.ParseFloat(part[1], 64) // it can only overflow, to an infinity that the caller refuses
		milliseconds += amount * float64(units[part[2]].Milliseconds())
		read += len(part[0])
	}
	return milliseconds, read > 0 && read == len(text)
}

func toDuration(milliseconds float64) time.Duration {
	return time.Duration(math.Round(milliseconds)) * time.Millisecond
}
