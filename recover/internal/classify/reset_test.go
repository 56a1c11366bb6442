package classify

import (
	"testing"
	"time"
)

type headers = map[string]string

func TestResetInHeaders(t *testing.T) {
	for _, tt := range []struct {
		name    string
		headers headers
		want    time.Duration
	}{
		{"seconds, in any letter case", headers{"Retry-After": " 90 "}, 90 * time.Second},
		{"a date", headers{"retry-after": "Sun, 17 Mar 2030 18:46:40 GMT"}, time.Hour},
		{"a past date", headers{"retry-after": "Sun, 17 Mar 2030 16:46:40 GMT"}, 0},
		{"a past date in the old form", headers{"retry-after": "Sunday, 06-Nov-94 08:49:37 GMT"}, 0},
		{"milliseconds win", headers{"retry-after": "3", "retry-after-ms": "2500"}, 2500 * time.Millisecond},
		{"negative", headers{"retry-after": "-5"}, 0},
		{"not a number", headers{"retry-after": "NaN"}, 0},
		{"absurd", headers{"retry-after": "99999999999999999999999"}, maxReset},
		{"past a float's range", headers{"retry-after-ms": "1e999"}, maxReset},
		{"Retry-After beats buckets", headers{"retry-after": "7", "x-ratelimit-reset": "60"}, 7 * time.Second},
		{"OpenAI: the empty bucket", headers{
			"x-ratelimit-remaining-requests": "12", "x-ratelimit-reset-requests": "6h0m0s",
			"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30.5s",
		}, 90500 * time.Millisecond},
		{"two empty buckets: the later", headers{
			"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "20ms",
			"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "2s",
		}, 2 * time.Second},
		{"no bucket is empty", headers{"x-ratelimit-remaining-requests": "12", "x-ratelimit-reset-requests": "6h"}, 0},
		{"no bucket says: the sooner", headers{"x-ratelimit-reset-requests": "6h", "x-ratelimit-reset-tokens": "9s"}, 9 * time.Second},
		{"Anthropic", headers{
			"anthropic-ratelimit-input-tokens-remaining": "0", "anthropic-ratelimit-input-tokens-reset": "2030-03-17T17:47:10Z",
			"anthropic-ratelimit-requests-remaining": "9", "anthropic-ratelimit-requests-reset": "2030-03-17T17:50:00Z",
		}, 30 * time.Second},
		{"Anthropic's plans", headers{
			"anthropic-ratelimit-unified-5h-status": "rejected", "anthropic-ratelimit-unified-5h-reset": "1900003600",
			"anthropic-ratelimit-unified-7d-status": "allowed_warning", "anthropic-ratelimit-unified-7d-reset": "1900400000",
			"anthropic-ratelimit-unified-overage-status": "rejected", "anthropic-ratelimit-unified-overage-reset": "1901000000",
		}, time.Hour},
		{"OpenRouter", headers{"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1900000060000"}, time.Minute},
		{"Codex", headers{
			"x-codex-primary-used-percent": "40", "x-codex-primary-reset-after-seconds": "600",
			"x-codex-secondary-used-percent": "100", "x-codex-secondary-reset-at": "1900086400",
		}, day},
		{"IETF, three headers", headers{"ratelimit-remaining": "0", "ratelimit-reset": "50"}, 50 * time.Second},
		{"IETF, one header", headers{"ratelimit": `"day";r=40;t=9000, "minute";r=0;t=30`}, 30 * time.Second},
	} {
		failure := reply(429, "no")
		failure.Data.ResponseHeaders = tt.headers
		if got := (Rules{}).Judge(failure, testNow).Wait; got != tt.want {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestOutageObeysRetryAfterButNotBuckets(t *testing.T) {
	failure := reply(503, "no")
	failure.Data.ResponseHeaders = headers{"x-ratelimit-reset": "600"}
	if got := (Rules{}).Judge(failure, testNow).Wait; got != 0 {
		t.Errorf("with a bucket: got %v, want 0", got)
	}
	failure.Data.ResponseHeaders["retry-after"] = "20"
	if got := (Rules{}).Judge(failure, testNow).Wait; got != 20*time.Second {
		t.Errorf("with Retry-After: got %v, want 20s", got)
	}
}

func TestResetInBody(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`{"error":{"resets_at":1900000600}}`:                                       10 * time.Minute,
		`{"error":{"resets_at":1800000000}}`:                                       0,
		`{"error":{"resets_at":1900000600,"resets_in_seconds":5}}`:                 5 * time.Second,
		`{"resetAt":"2030-03-18T02:46:40+08:00"}`:                                  time.Hour,
		`{"reset_time":"2030-03-18 02:46:40"}`:                                     0,
		`{"details":[{"retryDelay":"1.5s"}]}`:                                      1500 * time.Millisecond,
		`{"details":[{"retryDelay":{"seconds":12}}]}`:                              12 * time.Second,
		`{"metadata":{"raw":"{\"retry_after\":8}"}}`:                               8 * time.Second,
		`{"metadata":{"headers":{"X-RateLimit-Reset":"1900000060000"}}}`:           time.Minute,
		`{"messages":[{"content":"try again in 5 hours","retry_after":99}],"a":1}`: 0,

		"Please try again in 820ms.":                           820 * time.Millisecond,
		"Retry after 86,400 seconds":                           day,
		"Try again in ~52 min.":                                52 * time.Minute,
		"try again in an hour":                                 time.Hour,
		"Resets in 4hr 12min":                                  4*time.Hour + 12*time.Minute,
		"It will reset in 1 day, 2 hours and 3 minutes":        26*time.Hour + 3*time.Minute,
		"Please wait 23 seconds before trying again":           23 * time.Second,
		"wait for your limit to reset in 2 weeks":              14 * day,
		"try again 90 seconds later":                           90 * time.Second,
		"resets in 01:02:03":                                   time.Hour + 2*time.Minute + 3*time.Second,
		"come back in 5 minutes":                               5 * time.Minute,
		"restored in 2 hours":                                  2 * time.Hour,
		"next reset: 1h 5m":                                    65 * time.Minute,
		"resets at 1900000300":                                 5 * time.Minute,
		"30 seconds remaining until reset":                     30 * time.Second,
		"1h 20m left before your quota renews":                 80 * time.Minute,
		"ran for 30 seconds before the socket closed":          0,
		"3 requests remaining until reset":                     0,
		"retry_after: 12":                                      12 * time.Second,
		"try again in 99999999999999999999 days":               maxReset,
		"请在 1小时30分钟 后重试":                                       90 * time.Minute,
		"请等待 45 秒":                                             45 * time.Second,
		"limit of 3 requests in 10 seconds":                    0,
		"your quota resets every 5 hours":                      0,
		"已达到 5 小时的使用上限":                                        0,
		"try again in 5 months":                                0,
		"retry in 3 steps":                                     0,
		"Failed after 3 attempts, try again in a moment":       0,
		"It will reset at 2030-03-18 02:46:40 +0800 CST.":      time.Hour,
		"resets at 2030-03-17T18:46:40.000Z":                   time.Hour,
		"You will regain access on 2030-03-18 at 00:00 UTC":    6*time.Hour + 13*time.Minute + 20*time.Second,
		"Access resets at 3:00 PM GMT-3.":                      13*time.Minute + 20*time.Second,
		"will reset at 03-18 17:46:40 UTC.":                    day,
		"resets 5pm (UTC)":                                     23*time.Hour + 13*time.Minute + 20*time.Second,
		"resets 5:30pm (UTC)":                                  lateResetWait,
		"resets at 17:46:40 UTC":                               lateResetWait,
		"resets at 2030-03-17T17:40:00Z":                       lateResetWait,
		"resets at 23:55 UTC+06:15":                            lateResetWait, // it is 00:01 there
		"resets at 17:30 UTC (2030-03-18T17:30:00Z)":           day - 16*time.Minute - 40*time.Second,
		"resets 5pm (UTC), that is 2030-03-17T17:00:00Z":       0,
		"resets at 18:46:40 UTC (logged 2030-03-17T17:46:39Z)": time.Hour,
		"resets at 17:46:40 UTC on 2030-03-19":                 2 * day,
		"resets Mar 18, 3am (Asia/Tokyo)":                      13*time.Minute + 20*time.Second,
		"限额将在 2030-03-18 02:46:40（北京时间）重置":                     time.Hour,
		"usage limit reached|1900000300":                       5 * time.Minute,
		"Your limit will reset at 2030-03-18 02:46:40":         0,
		"resets at 9pm CST":                                    0,
		"resets at 10:00-12:00":                                0,
		"resets Monday at 00:00 UTC":                           0,
		"resets at 2020-01-01T00:00:00Z":                       0,
		"logged 2030-03-19T00:00:00Z":                          0,
		"please try again later (logged at 17:46:39 UTC)":      0,
	} {
		if got := (Rules{}).Judge(withBody(reply(429, "no"), body), testNow).Wait; got != want {
			t.Errorf("%s: got %v, want %v", body, got, want)
		}
	}
}

func TestOnlyAClockTimeHasAMargin(t *testing.T) {
	for message, want := range map[string]time.Duration{"resets 6pm (UTC)": clockMargin, "resets in 5 minutes": 0, "resets 5:30pm (UTC)": 0} {
		if got := (Rules{}).Judge(reply(429, message), testNow); got.Margin != want || got.Wait == 0 {
			t.Errorf("%s: got %v and a margin of %v, want a margin of %v", message, got.Wait, got.Margin, want)
		}
	}
}
