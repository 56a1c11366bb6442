package classify

import (
	"strings"
	"time"
)

const (
	amountPattern   = `\d+(?:,\d{3})*(?:\.\d+)?`
	unitPattern     = `milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w`
	durationPattern = `(?:(?:` + amountPattern + ` ?|(?:an?|one) )(?:` + unitPattern + `)(?:\(s\))?(?:,? and |,? )?)+\b`

	chineseUnitPattern     = `毫秒|秒钟?|分钟?|个?小时|天`
	chineseDurationPattern = `(?:` + amountPattern + ` ?(?:` + chineseUnitPattern + `|[smh]) ?)+`

	roughly = `(?:about |approximately |approx\. |around |roughly |at least |another |up to |~ ?)?`
)

var (
	wholeDuration = lazyRegexp(`(?i)^` + durationPattern + `$`)
	durationPart  = lazyRegexp(`(?i)(` + amountPattern + `|\ban?\b|\bone\b) ?(` + unitPattern + `|` + chineseUnitPattern + `)`)

	// A duration is a wait only when the words beside it say so: "3 requests in
	// 10 seconds" is a window, and "timed out after 30s" is history.
	waitPatterns = []lazyPattern{
		lazyRegexp(`(?i)(?:\b|_)(?:` +
			`(?:again|retry|retrying|resets?|resetting|refresh(?:es|ed)?|renews?|refills?|reopens?|unlocks?|resumes?|available|recovers?|lifts?|lifted|restored|replenish(?:es|ed)?|come back|try)(?: [a-z]+){0,2}?[ _-]?(?:in|after)[:=]?` +
			`|(?:wait|cool(?:ing)? ?down)(?: for)?:?|reset(?: time)?:|reset time|limited for|blocked for` +
			`) ?` + roughly + `(` + durationPattern + `)`),
		lazyRegexp(`(?i)\b(?:again|retry) (` + durationPattern + `) ?later`),
		lazyRegexp(`(?i)\b(` + durationPattern + `) ?(?:remain(?:s|ing)? |left |to go )?(?:until|before) (?:[\w-]+ ){0,4}?(?:reset|refresh|renew|retry|try|available|next request)`),
		lazyRegexp(`(` + chineseDurationPattern + `)[之以]?后.{0,4}(?:试|重新|重置|恢复|刷新|解除|可用|继续)`),
		lazyRegexp(`(?:请等待|需等待|请稍等|重置时间|冷却时间|距离?重置还[有剩]?)[:： 约]*(` + chineseDurationPattern + `)`),
	}
	timerAfterCue       = lazyRegexp(`(?i)\b(?:again|retry|resets?) in (\d+):(\d\d):(\d\d)\b`)
	bareSecondsAfterCue = lazyRegexp(`(?i)\bretry[ _-]?after[:=]? ?(` + amountPattern + `)(?:\n|[,;)]|\.\s)`)
	connectionReset     = lazyRegexp(`(?i)connection reset`)

	// The same goes for a moment: errors also carry the time at which they happened.
	// Claude's plans append a Unix time to "limit reached|".
	momentAfterCue = lazyRegexp(`(?i)(?:\b|_)(?:resets?|reset time|until|again|retry|regain access|available|renews?|refresh(?:es|ed)?|resumes?)` +
		`(?:[ _](?:at|on|after))?:? ((?:\d|midnight|mon|tue|wed|thu|fri|sat|sun|` + monthNames + `)[^\n]{0,80})` +
		`|(?:将[在于]|请[在于]|重置时间|恢复时间|limit reached\|)([^\n]{1,60})`)
	leadingEpoch = lazyRegexp(`^1\d{9}(?:\d{3})?\b`)
)

// durationInText finds a wait in sentences such as "try again in 1m30s".
func durationInText(text string) time.Duration {
	text = connectionReset().ReplaceAllString(text, "") // "connection reset after 30s" is no wait
	for _, pattern := range waitPatterns {
		if m := pattern().FindStringSubmatch(text); m != nil {
			return sumDuration(m[1])
		}
	}
	if m := timerAfterCue().FindStringSubmatch(text); m != nil {
		return sumDuration(m[1] + "h" + m[2] + "m" + m[3] + "s")
	}
	if m := bareSecondsAfterCue().FindStringSubmatch(text); m != nil {
		return sumDuration(m[1] + "s")
	}
	return 0
}

// momentInText finds a reset in sentences such as "resets at 14:00 UTC".
func momentInText(text string, now time.Time) reset {
	const maxTried = 8 // real errors name one or two
	var moments []moment
	for _, m := range momentAfterCue().FindAllStringSubmatch(text, maxTried) {
		written := m[1] + m[2]
		if wait := parseReset(leadingEpoch().FindString(written), time.Second, now); wait > 0 {
			return reset{wait: wait}
		}
		moments = append(moments, readMoments(written, now)...)
	}
	return resetAt(likeliest(moments, now), now)
}

// sumDuration adds up the parts of "2 days 3 hours", "1h5m30s" or "3小时20分".
func sumDuration(text string) time.Duration {
	var total float64
	for _, m := range durationPart().FindAllStringSubmatch(text, -1) {
		amount, ok := parseNumber(strings.ReplaceAll(m[1], ",", ""))
		if !ok {
			amount = 1 // "an hour"
		}
		total += amount * float64(unitLength(strings.ToLower(m[2])))
	}
	return bounded(total)
}

func unitLength(unit string) time.Duration {
	if unit == "ms" || strings.HasPrefix(unit, "milli") {
		return time.Millisecond
	}
	switch []rune(unit)[0] {
	case '毫':
		return time.Millisecond
	case 'm', '分':
		return time.Minute
	case 'h', '个', '小':
		return time.Hour
	case 'd', '天':
		return 24 * time.Hour
	case 'w':
		return 7 * 24 * time.Hour
	}
	return time.Second
}
