package classify

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxReset stands in for any longer wait, so that sums of waits cannot overflow.
const maxReset = 10 * 365 * 24 * time.Hour

// resetFields are the headers and body fields that state the wait outright,
// the most trusted first, each with the unit of a bare number.
var resetFields = []struct {
	key  string
	unit time.Duration
}{
	{"retryafterms", time.Millisecond},
	{"xmsretryafterms", time.Millisecond},
	{"retryafter", time.Second},
	{"xretryafter", time.Second},
	{"retryafterseconds", time.Second},
	{"retryaftersecs", time.Second},
	{"retryaftersec", time.Second},
	{"retryinseconds", time.Second},
	{"waitseconds", time.Second},
	{"resetsinseconds", time.Second},
	{"resetinseconds", time.Second},
	{"resetafterseconds", time.Second},
	{"resetseconds", time.Second},
	{"retrydelay", time.Second},
	{"quotaresetdelay", time.Second},
	{"resetsin", time.Second},
	{"resetin", time.Second},
	{"resetsat", time.Second},
	{"resetat", time.Second},
	{"resetsatms", time.Millisecond},
	{"retryat", time.Second},
	{"resetdate", time.Second},
	{"nextresetat", time.Second},
	{"resettime", time.Second},
	{"quotaresettimestamp", time.Second},
}

// statedReset returns how long the provider asked to be left alone, or 0.
// Rate-limit headers come with every response, so they count only for a limit.
func statedReset(r *report, isLimit bool, now time.Time) time.Duration {
	values := namedValues(r)
	for _, f := range resetFields {
		if wait := parseReset(values[f.key], f.unit, now); wait > 0 {
			return wait
		}
	}
	if wait := cmp.Or(durationInText(r.prose), momentInText(r.prose, now)); wait > 0 || !isLimit {
		return wait
	}
	return bucketReset(values, now)
}

// namedValues joins the headers and the body's fields, because OpenRouter and
// Codex send rate-limit headers inside the body.
func namedValues(r *report) map[string]string {
	values := make(map[string]string)
	for _, f := range slices.Backward(r.fields) {
		values[f.key] = f.value
	}
	for name, value := range r.headers {
		if len(name)+len(value) <= maxHeader {
			values[codeKey(name)] = strings.TrimSpace(value)
		}
	}
	return values
}

// maxHeader is far more than any header that states a reset needs.
const maxHeader = 1024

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
	return parseMoment(value, now)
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
