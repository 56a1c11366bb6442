package classify

import (
	"strconv"
	"strings"
	"time"
)

// bucketReset reads rate-limit headers. Providers report every bucket
// (requests, tokens, a week's allowance), so only the exhausted ones count, and
// of those the last to reset. If none is known to be exhausted, the first to
// reset among those that do not say is the best guess.
func bucketReset(values map[string]string, now time.Time) time.Duration {
	var exhausted, unknown time.Duration
	for key, value := range values {
		before, after, isReset := strings.Cut(key, "reset")
		if !isReset || !strings.Contains(before, "ratelimit") && !strings.HasPrefix(before, "xcodex") {
			continue
		}
		wait := parseReset(value, time.Second, now)
		switch empty, known := bucketEmpty(values, before, after); {
		case empty:
			exhausted = max(exhausted, wait)
		case !known && wait > 0 && (unknown == 0 || wait < unknown):
			unknown = wait
		}
	}
	for _, m := range structuredBucket().FindAllStringSubmatch(values["ratelimit"], -1) {
		exhausted = max(exhausted, parseReset(m[1], time.Second, now))
	}
	if exhausted > 0 {
		return exhausted
	}
	return unknown
}

// structuredBucket is an empty bucket in the IETF RateLimit header, in either of its drafts.
var structuredBucket = lazyRegexp(`\b(?:r|remaining)=0 ?[;,] ?(?:t|reset)=(\d+)`)

// bucketEmpty looks at the siblings of the header named before+"reset"+after.
func bucketEmpty(values map[string]string, before, after string) (empty, known bool) {
	if left, err := strconv.ParseFloat(values[before+"remaining"+after], 64); err == nil { // OpenAI, Anthropic, OpenRouter
		return left <= 0, true
	}
	if used, ok := parseNumber(values[before+"usedpercent"]); ok { // Codex
		return used >= 100, true
	}
	if status, ok := values[before+"status"]; ok { // Anthropic's plans
		// Overage is "rejected" for everyone who has not bought it.
		return !strings.HasPrefix(status, "allowed") && !strings.HasSuffix(before, "overage"), true
	}
	return false, false
}
