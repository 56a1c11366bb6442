package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

// maxMilliseconds is a year, which leaves a time.Duration room to be multiplied by a backoff.
const maxMilliseconds = 365 * 24 * 60 * 60 * 1000

const wantTime = `a number of milliseconds or a time such as "90s" or "8h"`

// duration reads a time of at least the given milliseconds.
func (p *parser) duration(into *time.Duration, least float64) reader {
	want := fmt.Sprintf("%s, from %v to a year", wantTime, toDuration(least))
	return p.number(quantity{want, least, maxMilliseconds, false, parseTime}, func(n float64) { *into = toDuration(n) })
}

// durationOrNever also takes any negative number, and stores it as -1 ms.
func (p *parser) durationOrNever(into *time.Duration) reader {
	want := wantTime + ", up to a year, or -1 for never"
	return p.number(quantity{want, math.Inf(-1), maxMilliseconds, false, parseTime}, func(n float64) {
		if n < 0 {
			n = -1
		}
		*into = toDuration(n)
	})
}

var (
	timePart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\d+(?:\.\d+)?) *(?:ms|milliseconds?|(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?) *`)
	})
	units = map[string]time.Duration{"": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

// parseTime returns the milliseconds in text such as "90s", "1h 30m", "8 hours" or "5000".
// time.ParseDuration would refuse days, spaces and whole words.
func parseTime(text string) (milliseconds float64, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !strings.ContainsFunc(text, unicode.IsLetter) {
		return parseAmount(text)
	}
	read := 0
	for _, part := range timePart().FindAllStringSubmatch(text, -1) {
		amount, _ := strconv.ParseFloat(part[1], 64) // it can only overflow, to an infinity that the caller refuses
		milliseconds += amount * float64(units[strings.Join(part[2:], "")].Milliseconds())
		read += len(part[0])
	}
	return milliseconds, read == len(text)
}

func toDuration(milliseconds float64) time.Duration {
	return time.Duration(math.Round(milliseconds)) * time.Millisecond
}
