package classify

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const monthNames = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

var (
	// zonedClock is a time of day followed by its zone. Abbreviations that
	// name several zones, such as CST and IST, are left out.
	zonedClock = lazyRegexp(`(?i)(?:(?:\b|T)(\d\d?)(?::(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?([ap]m)?|(midnight)) ?[(（]?` +
		`((?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?\b|(?:UTC|GMT|Z|P[SD]T|E[SD]T|CES?T|JST|KST|SGT|HKT)\b|北京时间|[a-z]+/[a-z_/-]+)`)
	numericDate    = lazyRegexp(`(\d{4})[-/年](\d\d?)[-/月](\d\d?)`)
	monthAndDay    = lazyRegexp(`^(0\d|1[0-2])-(\d\d)\b[^-]`) // Alibaba's 08-27
	namedDate      = lazyRegexp(`(?i)(?:\b(\d\d?)[ -])?\b(` + monthNames + `)[a-z]*\.?(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:,?[ -](\d{4}))?`)
	dateAfterClock = lazyRegexp(`^\)?,? on [^.;(\n]+`)
	otherDay       = lazyRegexp(`(?i)\d[/-]\d|\b(?:mon|tue|wed|thu|fri|sat|sun|tomorrow|next)`)
)

const (
	// justPassed is how long after its stated time a reset is taken to be late. A time of day then does not mean tomorrow's.
	justPassed = 30 * time.Minute
	// lateResetWait is the wait for a reset that is late.
	lateResetWait = time.Minute
	// clockMargin is the [Verdict.Margin] of a reset that is read from a clock time.
	clockMargin = 30 * time.Second
)

// A moment is a time that a text states.
type moment struct {
	at    time.Time
	dated bool // the text gives the day too
}

// resetAt returns the reset for a clock time in a provider's words.
func resetAt(at, now time.Time) reset {
	switch {
	case at.After(now):
		return reset{until(at, now), clockMargin}
	case now.Sub(at) <= justPassed:
		return reset{wait: lateResetWait}
	}
	return reset{}
}

// likeliest picks the time of the reset among those of one message, or the zero time.
// One with a date wins if it is still to come, or if it is the other's time of day
// spelt out. Any other date in the past may be that of the error itself.
func likeliest(moments []moment, now time.Time) time.Time {
	if len(moments) == 0 {
		return time.Time{}
	}
	first := moments[max(0, slices.IndexFunc(moments, func(m moment) bool { return !m.dated }))]
	if i := slices.IndexFunc(moments, func(m moment) bool { return m.dated && m.at.After(now) }); i >= 0 {
		return moments[i].at
	}
	for _, m := range moments {
		if sameTimeOfDay := first.at.Sub(m.at.Truncate(time.Minute))%day == 0; m.dated && sameTimeOfDay {
			return m.at
		}
	}
	return first.at
}

// readMoments returns the times in text that are written with their zone. It leaves
// out those with none: the provider's zone may be half a day from ours.
func readMoments(text string, now time.Time) (moments []moment) {
	const maxRead = 8
	read := 0
	for _, at := range zonedClock().FindAllStringSubmatchIndex(text, maxRead) {
		m := zonedClock().FindStringSubmatch(text[at[0]:])
		if m == nil || m[2]+m[4]+m[5] == "" { // a bare number is no time of day
			continue
		}
		date := cmp.Or(dateAfterClock().FindString(text[at[1]:]), text[read:at[0]])
		read = at[1]
		hour, minute, meridiem := atoi(m[1]), atoi(m[2]), strings.ToLower(m[4])
		seconds, _ := parseNumber(m[3])
		zone := parseZone(m[6])
		isRange := m[3] == "" && strings.HasPrefix(m[6], "-") // 10:00-12:00
		if zone == nil || isRange || hour > 24 || minute > 59 {
			continue
		}
		if meridiem != "" {
			hour %= 12
		}
		if meridiem == "pm" {
			hour += 12
		}
		on := func(year int, month time.Month, day int) time.Time {
			return time.Date(year, month, day, hour, minute, 0, 0, zone).Add(bounded(seconds * float64(time.Second)))
		}
		if year, month, day, ok := readDate(date, now.In(zone)); ok {
			moments = append(moments, moment{on(year, month, day), true})
		} else if !otherDay().MatchString(date) { // a day in a form that is not read here
			earliest := now.Add(-justPassed).In(zone)
			year, month, day := earliest.Date()
			if on(year, month, day).Before(earliest) {
				day++
			}
			moments = append(moments, moment{at: on(year, month, day)})
		}
	}
	return moments
}

// readDate finds a date in text. A year that it leaves out is taken to be the next to come.
func readDate(text string, now time.Time) (year int, month time.Month, day int, ok bool) {
	if m := numericDate().FindStringSubmatch(text); m != nil {
		return atoi(m[1]), time.Month(atoi(m[2])), atoi(m[3]), true
	}
	comingYear := func(month time.Month) int {
		if now.Month()-month > 6 { // January, said in December
			return now.Year() + 1
		}
		return now.Year()
	}
	if m := monthAndDay().FindStringSubmatch(text); m != nil {
		month = time.Month(atoi(m[1]))
		return comingYear(month), month, atoi(m[2]), true
	}
	if m := namedDate().FindStringSubmatch(text); m != nil && m[1]+m[3] != "" {
		month = time.Month(strings.Index(monthNames, strings.ToLower(m[2]))/len("jan|") + 1)
		return cmp.Or(atoi(m[4]), comingYear(month)), month, atoi(cmp.Or(m[1], m[3])), true
	}
	return 0, 0, 0, false
}

var zoneOffsets = map[string]string{
	"PST": "-8", "PDT": "-7", "EST": "-5", "EDT": "-4", "CET": "+1", "CEST": "+2",
	"SGT": "+8", "HKT": "+8", "北京时间": "+8", "JST": "+9", "KST": "+9",
}

// parseZone returns nil for a zone that it does not know.
func parseZone(name string) *time.Location {
	if strings.Contains(name, "/") {
		zone, _ := time.LoadLocation(name)
		return zone
	}
	offset := cmp.Or(zoneOffsets[strings.ToUpper(name)], strings.TrimLeft(strings.ToUpper(name), "UTCGMZ"))
	n := atoi(strings.ReplaceAll(offset, ":", ""))
	if len(offset) <= len("+08") {
		n *= 100
	}
	return time.FixedZone(name, n/100*3600+n%100*60)
}

// atoi reads digits that a pattern has matched; an absent group is 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
