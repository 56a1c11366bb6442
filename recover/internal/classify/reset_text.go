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
	statedDuration = lazyRegexp(`(?i)` + strings.Join([]string{
		`\b(?:again|retry|retrying|resets?|resetting|refresh(?:es|ed)?|renews?|replenish(?:es|ed)?|resumes?|available|recovers?|come back|lifts?|lifted)(?: [a-z]+){0,2}?[ _-](?:in|after)[:=]? ?` + roughly + `(` + durationPattern + `)`,
		`\b(?:wait(?: for)?|cool(?:ing)? ?down(?: for)?|back off for|reset time|limited for|blocked for):? ` + roughly + `(` + durationPattern + `)`,
		`(` + chineseDurationPattern + `)[之以]?后.{0,4}(?:试|重置|恢复|刷新|解除|可用|继续)`,
		`(?:请等待|需等待|请稍等|重置时间|冷却时间|距离?重置还[有剩]?)[:： 约]*(` + chineseDurationPattern + `)`,
		`\bretry[ _-]after[:=]? ?(` + amountPattern + `)(?:\n|[,;)]|\.\s)`,
	}, "|"))

	// The same goes for a moment: errors also carry the time at which they happened.
	statedMoment = lazyRegexp(`(?i)(?:\b(?:resets?|until|again|retry|regain access|available|renews?|refresh(?:es|ed)?|resumes?)\b|将[在于]|请[在于]|重置时间|恢复时间)[^\n]{0,80}`)
	// Claude's plans append a Unix time to the message.
	appendedEpoch = lazyRegexp(`limit reached\|(\d{10})\b`)
)

// resetInText finds a wait in sentences such as "try again in 1m30s".
func resetInText(text string, now time.Time) time.Duration {
	for _, m := range statedDuration().FindAllStringSubmatchIndex(text, -1) {
		if strings.HasSuffix(strings.ToLower(text[max(m[0]-len("connection "), 0):m[0]]), "connection ") {
			continue // "connection reset after 30s"
		}
		for i := 2; i < len(m); i += 2 {
			if m[i] < 0 {
				continue
			}
			if seconds, bare := parseNumber(text[m[i]:m[i+1]]); bare {
				return bounded(seconds * float64(time.Second))
			}
			return sumDuration(text[m[i]:m[i+1]])
		}
	}
	for _, clause := range statedMoment().FindAllString(text, -1) {
		if wait := parseMoment(clause, now); wait > 0 {
			return wait
		}
	}
	if m := appendedEpoch().FindStringSubmatch(text); m != nil {
		return parseReset(m[1], time.Second, now)
	}
	return 0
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
