package classify

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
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
	waitAfterCue = lazyRegexp(`(?i)^(?:` +
		`(?:again|retry|retrying|resets?|resetting|refresh(?:es|ed)?|renews?|refills?|reopens?|unlocks?|resumes?|available|recovers?|lifts?|lifted|restored|replenish(?:es|ed)?|come back|try)(?: [a-z]+){0,2}?[ _-]?(?:in|after)[:=]?` +
		`|(?:wait|cool(?:ing)? ?down)(?: for)?:?|reset(?: time)?:|reset time|limited for|blocked for` +
		`) ?` + roughly + `(` + durationPattern + `)`)
	laterAfterCue       = lazyRegexp(`(?i)^(?:again|retry) (` + durationPattern + `) ?later`)
	timerAfterCue       = lazyRegexp(`(?i)^(?:again|retry|resets?) in (\d+):(\d\d):(\d\d)\b`)
	bareSecondsAfterCue = lazyRegexp(`(?i)^retry[ _-]?after[:=]? ?(` + amountPattern + `)(?:\n|[,;)]|\.\s)`)
	// In "30 seconds remaining until reset" the duration stands before its cue.
	countdownCue       = lazyRegexp(`(?i)^(?:until|before) (?:[\w-]+ ){0,4}?(?:reset|refresh|renew|retry|try|available|next request)`)
	countdownBeforeCue = lazyRegexp(`(?i)\b(` + durationPattern + `) ?(?:remain(?:s|ing)? |left |to go )?$`)
	chineseWait        = lazyRegexp(`(` + chineseDurationPattern + `)[之以]?后.{0,4}(?:试|重新|重置|恢复|刷新|解除|可用|继续)` +
		`|(?:请等待|需等待|请稍等|重置时间|冷却时间|距离?重置还[有剩]?)[:： 约]*(` + chineseDurationPattern + `)`)

	// The same goes for a moment: errors also carry the time at which they happened.
	momentAfterCue = lazyRegexp(`(?i)^(?:resets?|reset time|until|again|retry|regain access|available|renews?|refresh(?:es|ed)?|resumes?)` +
		`(?:[ _](?:at|on|after))?:? ((?:\d|midnight|mon|tue|wed|thu|fri|sat|sun|` + monthNames + `)[^\n]*)`)
	chineseMoment = lazyRegexp(`(?:将[在于]|请[在于]|重置时间|恢复时间)([^\n]{1,60})`)
	leadingEpoch  = lazyRegexp(`^1\d{9}(?:\d{3})?\b`)
	// Claude's plans append a Unix time to the message.
	appendedEpoch = lazyRegexp(`limit reached\|(\d{10})\b`)
)

// cues are how the English patterns above begin. Trying the patterns only
// there is many times faster than letting them search.
var cues = []string{
	"again", "retry", "reset", "refresh", "renew", "refill", "reopen", "unlock", "resume", "available", "recover", "lift",
	"wait", "cool", "limited", "blocked", "until", "before", "regain", "restored", "replenish", "come", "try",
}

const (
	maxClause = 100 // the most bytes on either side of a cue that can belong to it
	maxCues   = 64  // real errors have a handful
)

// cuedClauses yields the text before each cue, and the text from it on.
func cuedClauses(text string) iter.Seq2[string, string] {
	return func(yield func(before, clause string) bool) {
		for i, n := 0, 0; i < len(text) && n < maxCues; i++ {
			word := text[i : i+runLength(text[i:], isASCIILetter)]
			isCue := slices.ContainsFunc(cues, func(cue string) bool { return hasPrefixFold(word, cue) })
			afterConnection := hasPrefixFold(text[max(i-len("connection "), 0):], "connection ") // "connection reset after 30s"
			if isCue && !afterConnection {
				if n++; !yield(text[max(i-maxClause, 0):i], text[i:min(i+maxClause, len(text))]) {
					return
				}
			}
			i += len(word)
		}
	}
}

func isASCIILetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func hasChinese(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return c > unicode.MaxASCII && unicode.Is(unicode.Han, c) })
}

// durationInText finds a wait in sentences such as "try again in 1m30s".
func durationInText(text string) time.Duration {
	for before, clause := range cuedClauses(text) {
		if countdownCue().MatchString(clause) {
			if m := countdownBeforeCue().FindStringSubmatch(before); m != nil {
				return sumDuration(m[1])
			}
		}
		if m := waitAfterCue().FindStringSubmatch(clause); m != nil {
			return sumDuration(m[1])
		}
		if m := laterAfterCue().FindStringSubmatch(clause); m != nil {
			return sumDuration(m[1])
		}
		if m := timerAfterCue().FindStringSubmatch(clause); m != nil {
			return sumDuration(m[1] + "h" + m[2] + "m" + m[3] + "s")
		}
		if m := bareSecondsAfterCue().FindStringSubmatch(clause); m != nil {
			return sumDuration(m[1] + "s")
		}
	}
	if hasChinese(text) {
		if m := chineseWait().FindStringSubmatch(text); m != nil {
			return sumDuration(m[1] + m[2])
		}
	}
	return 0
}

// momentInText finds a wait in sentences such as "resets at 14:00 UTC".
func momentInText(text string, now time.Time) time.Duration {
	for _, clause := range cuedClauses(text) {
		if m := momentAfterCue().FindStringSubmatch(clause); m != nil {
			if wait := cmp.Or(parseMoment(m[1], now), parseReset(leadingEpoch().FindString(m[1]), time.Second, now)); wait > 0 {
				return wait
			}
		}
	}
	if m := chineseMoment().FindStringSubmatch(text); m != nil {
		return parseMoment(m[1], now)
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
