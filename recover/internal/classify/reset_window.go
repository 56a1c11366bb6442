package classify

import (
	"cmp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database
)

const day = 24 * time.Hour

// limitReset returns the reset of a limit and the window that it names. Either may be zero.
// Rate-limit headers come with every response, which is why only a limit reads them.
func limitReset(r *report, now time.Time) (reset, time.Duration) {
	stated, window := statedReset(r, now), namedWindow(r.opening)
	if slices.ContainsFunc(r.fields, func(f field) bool { return f.key == "quotaid" && strings.Contains(f.value, "PerDay") }) {
		return reset{wait: geminiDailyReset(stated.wait, now)}, day
	}
	return cmp.Or(stated, zaiReset(r.opening, window, now), reset{wait: bucketReset(r.values, now)}), window
}

// geminiDailyReset returns the time until midnight Pacific time, when Gemini's daily
// quotas reset. The wait of seconds that comes with them belongs to the quota per minute.
func geminiDailyReset(stated time.Duration, now time.Time) time.Duration {
	pacific, _ := time.LoadLocation("America/Los_Angeles") // it is built in
	year, month, date := now.In(pacific).Date()
	// Just after midnight the reset may only be late, which must not cost another day.
	justReset := now.Sub(time.Date(year, month, date, 0, 0, 0, 0, pacific)) < 15*time.Minute
	if stated >= time.Hour || justReset {
		return stated
	}
	return time.Date(year, month, date+1, 0, 0, 0, 0, pacific).Sub(now)
}

var zaiMoment = lazyRegexp(`(?:Your limit will reset at|limit reached for the past .*Resets at|您的限额将在) ?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)`)

// monthlyToo finds Z.ai's "Weekly/Monthly Limit Exhausted", whose reset may be a whole month away.
var monthlyToo = lazyRegexp(`(?i)monthly limit exhausted|每月.{0,4}上限`)

// zaiReset reads Z.ai's reset, which names no zone and is in Beijing time. In
// case that changes, it is believed only if it falls inside the limit's window.
func zaiReset(text string, window time.Duration, now time.Time) reset {
	if monthlyToo().MatchString(text) {
		window = 31 * day
	}
	if m := zaiMoment().FindStringSubmatch(text); m != nil {
		if stated := resetAt(likeliest(readMoments(m[1]+" +08:00", now), now), now); stated.wait <= window {
			return stated
		}
	}
	return reset{}
}

// windowNames are the ways to name a window. A length of 0 means that the words give it.
var windowNames = []struct {
	pattern lazyPattern
	length  time.Duration
}{
	{lazyRegexp(`(?i)\b\d+[ -]?(?:hours?|h|days?)(?: [a-z]+)? (?:limit|window|quota|cap|usage|allowance)`), 0},
	{lazyRegexp(`(?i)\b(?:per|every|last|past|within|(?:reached|limit) for) \d+ ?(?:hours?|h|days?)\b`), 0},
	{lazyRegexp(`\d+ ?个?小时的?(?:内|使用|用量|限|额度)`), 0},
	{lazyRegexp(`(?i)five[ _-]hour`), 5 * time.Hour},
	{lazyRegexp(`(?i)per[ _-]?(?:min|sec)|this minute|\b[rt]pm\b|每分钟`), time.Minute},
	{lazyRegexp(`(?i)hourly|per[ _-]?hour|每小时`), time.Hour},
	{lazyRegexp(`(?i)daily|per[ _-]?day|today|tomorrow|\b[rt]pd\b|每[日天]|[今明][日天]`), day},
	{lazyRegexp(`(?i)weekly|(?:per|this)[ _-]?week|[每本]周`), 7 * day},
	{lazyRegexp(`(?i)monthly|(?:per|this)[ _-]?month|[每本]月`), 30 * day},
}

// offerToday finds an advertisement such as "Upgrade today", which names no window.
var offerToday = lazyRegexp(`(?i)\b(?:upgrade|subscribe|sign up|buy|purchase|join|contact|unlock|go pro|get started|top up|add credits?)\b[^.!\n]*?\btoday\b`)

// namedWindow returns the first window that the text names; later ones tend to be offers.
// It returns 0 for one of under an hour, which the ordinary backoff outlasts.
func namedWindow(text string) (window time.Duration) {
	text = offerToday().ReplaceAllString(text, "")
	first := len(text)
	for _, name := range windowNames {
		if at := name.pattern().FindStringIndex(text); at != nil && at[0] < first {
			first = at[0]
			window = cmp.Or(name.length, sumDuration(strings.ReplaceAll(text[at[0]:at[1]], "-", " ")))
		}
	}
	if window < time.Hour {
		return 0
	}
	return window
}
