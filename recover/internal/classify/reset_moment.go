package classify

import (
	"cmp"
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
	numericDate = lazyRegexp(`(\d{4})[-/年](\d\d?)[-/月](\d\d?)`)
	monthAndDay = lazyRegexp(`^(0\d|1[0-2])-(\d\d)\b[^-]`) // Alibaba's 08-27
	namedDate   = lazyRegexp(`(?i)(?:\b(\d\d?)[ -])?\b(` + monthNames + `)[a-z]*\.?(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:,?[ -](\d{4}))?`)
	otherDay    = lazyRegexp(`(?i)\d[/-]\d|\b(?:mon|tue|wed|thu|fri|sat|sun|tomorrow|next)`)
)

// parseMoment returns the time until a moment that is written with its zone.
// Without a zone it returns 0: the provider's may be half a day from ours.
func parseMoment(text string, now time.Time) time.Duration {
	for _, at := range zonedClock().FindAllStringSubmatchIndex(text, -1) {
		m := zonedClock().FindStringSubmatch(text[at[0]:])
		if m == nil || m[2]+m[4]+m[5] == "" { // a bare number is no time of day
			continue
		}
		hour, minute, meridiem := atoi(m[1]), atoi(m[2]), strings.ToLower(m[4])
		seconds, _ := parseNumber(m[3])
		zone := parseZone(m[6])
		isRange := m[3] == "" && strings.HasPrefix(m[6], "-") // 10:00-12:00
		if zone == nil || isRange || hour > 24 || minute > 59 {
			return 0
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
		return until(onDate(text[:at[0]], now.In(zone), on), now)
	}
	return 0
}

// onDate places a time of day on the date that text gives. What the date
// leaves out is taken to be the next to come.
func onDate(text string, now time.Time, on func(int, time.Month, int) time.Time) time.Time {
	if m := numericDate().FindStringSubmatch(text); m != nil {
		return on(atoi(m[1]), time.Month(atoi(m[2])), atoi(m[3]))
	}
	comingYear := func(month time.Month) int {
		if now.Month()-month > 6 { // January, said in December
			return now.Year() + 1
		}
		return now.Year()
	}
	if m := monthAndDay().FindStringSubmatch(text); m != nil {
		month := time.Month(atoi(m[1]))
		return on(comingYear(month), month, atoi(m[2]))
	}
	if m := namedDate().FindStringSubmatch(text); m != nil && m[1]+m[3] != "" {
		month := time.Month(strings.Index(monthNames, strings.ToLower(m[2]))/len("jan|") + 1)
		return on(cmp.Or(atoi(m[4]), comingYear(month)), month, atoi(cmp.Or(m[1], m[3])))
	}
	if otherDay().MatchString(text) { // a day in a form that is not read here
		return now
	}
	year, month, day := now.Date()
	if today := on(year, month, day); today.After(now) {
		return today
	}
	return on(year, month, day+1)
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
