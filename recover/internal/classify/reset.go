package classify

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
)

// maxReset stands in for any longer wait, so that sums of waits cannot overflow.
const maxReset = 10 * 365 * 24 * time.Hour

// resetFields are the headers and body fields that state the wait outright, the
// most trusted first. A bare number is in seconds, unless the name ends in ms.
var resetFields = strings.Fields(`retry-after-ms x-ms-retry-after-ms x-ratelimit-user-retry-after retry-after x-retry-after
	retry_after_seconds retry_after_secs retry_after_sec retry_in_seconds wait_seconds
	resets_in_seconds reset_in_seconds reset_after_seconds reset_seconds retryDelay quotaResetDelay resets_in reset_in
	resets_at reset_at resets_at_ms retry_at reset_date budget_reset_at next_reset_at reset_time quotaResetTimeStamp`)

// A reset is how long the provider asked to be left alone. See [Verdict.Wait] and [Verdict.Margin].
type reset struct{ wait, margin time.Duration }

// statedReset returns the zero reset if the failure states none.
func statedReset(r *report, now time.Time) reset {
	for _, name := range resetFields {
		unit := time.Second
		if strings.HasSuffix(name, "ms") {
			unit = time.Millisecond
		}
		if wait := parseReset(r.values[codeKey(name)], unit, now); wait > 0 {
			return reset{wait: wait}
		}
	}
	return cmp.Or(reset{wait: durationInText(r.opening)}, momentInText(r.opening, now))
}

// parseReset reads a value that is a count of unit, a Unix time, a duration
// such as 6m0s, or a date with a zone.
func parseReset(value string, unit time.Duration, now time.Time) time.Duration {
	if value == "" {
		return 0
	}
	if n, ok := parseNumber(value); ok {
		// No wait is 31 years long: from 1e9 on, a number is a Unix time.
		switch {
		case n >= 1e12 && n < 1e13:
			return until(time.UnixMilli(int64(n)), now)
		case n >= 1e9 && n < 1e10 && unit == time.Second:
			return until(time.UnixMilli(int64(n*1000)), now)
		}
		return bounded(n * float64(unit))
	}
	if wholeDuration().MatchString(value) {
		return sumDuration(value)
	}
	for _, layout := range []string{time.RFC850, time.ANSIC} { // HTTP's older dates, always in GMT
		if moment, err := time.ParseInLocation(layout, value, time.UTC); err == nil {
			return until(moment, now)
		}
	}
	return until(likeliest(readMoments(value, now), now), now)
}

// parseNumber accepts digits with a fraction or an exponent, but not NaN, Inf or a sign.
func parseNumber(s string) (float64, bool) {
	if s == "" || s[0] < '0' || s[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil || math.IsInf(n, 1)
}

func bounded(nanoseconds float64) time.Duration {
	return time.Duration(math.Round(min(max(nanoseconds, 0), float64(maxReset))))
}

func until(moment, now time.Time) time.Duration { return min(max(moment.Sub(now), 0), maxReset) }
