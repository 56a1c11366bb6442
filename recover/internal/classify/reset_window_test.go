package classify

import (
	"testing"
	"time"
)

func TestNamedWindows(t *testing.T) {
	for message, want := range map[string]time.Duration{
		"Usage limit reached for 5 hour.":                   5 * time.Hour,
		"5-hour usage limit reached":                        5 * time.Hour,
		"You hit your five-hour cap":                        5 * time.Hour,
		"已达到 5 小时的使用上限":                                     5 * time.Hour,
		"Your quota resets every 3 hours":                   3 * time.Hour,
		"100 requests per hour":                             time.Hour,
		"Rate limit exceeded: free-models-per-day":          day,
		"Daily limit reached. The monthly plan has no cap.": day,
		"今日额度已用完":                                           day,
		"Weekly usage limit reached":                        7 * day,
		"20 requests per minute. Pay for 1000 per day.":     0,
		"Rate limit reached. Upgrade today!":                0,
		"Slow down. Subscribe to Pro today for more.":       0,
		"No requests left today. Upgrade today!":            day,
		"Try again in 5 hours":                              0,
		"Too many requests":                                 0,
	} {
		if got := (Rules{}).Judge(reply(429, message), testNow).Window; got != want {
			t.Errorf("%s: got %v, want %v", message, got, want)
		}
	}
}

func TestGeminiQuotaPerDay(t *testing.T) {
	at := func(month time.Month, hour, minute int) time.Time {
		return time.Date(2030, month, 17, hour, minute, 0, 0, time.UTC)
	}
	for _, tt := range []struct {
		name, quota, delay string
		now                time.Time
		want               time.Duration
	}{
		{"in summer, midnight is 07:00 UTC", "RequestsPerDayPerProject", "41s", at(time.July, 2, 0), 5 * time.Hour},
		{"in winter, 08:00 UTC", "RequestsPerDayPerProject", "41s", at(time.January, 20, 0), 12 * time.Hour},
		{"a late reset does not cost a day", "RequestsPerDayPerProject", "41s", at(time.July, 7, 1), 41 * time.Second},
		{"a wait of hours is believed", "RequestsPerDayPerProject", "7200s", at(time.July, 2, 0), 2 * time.Hour},
		{"a quota per minute", "RequestsPerMinutePerProject", "41s", at(time.July, 2, 0), 41 * time.Second},
	} {
		failure := withBody(reply(429, "You exceeded your current quota"), `{"error":{"status":"RESOURCE_EXHAUSTED","details":[
			{"violations":[{"quotaId":"InputTokensPerMinute"},{"quotaId":"`+tt.quota+`"}]},{"retryDelay":"`+tt.delay+`"}]}}`)
		if got := (Rules{}).Judge(failure, tt.now); got.Action != Limit || got.Wait != tt.want {
			t.Errorf("%s: got %s after %v, want %v", tt.name, got.Action, got.Wait, tt.want)
		}
	}
}

func TestZaiResetWithNoZone(t *testing.T) {
	for message, want := range map[string]time.Duration{
		"Usage limit reached for 5 hour. Your limit will reset at 2030-03-18 03:46:40": 2 * time.Hour,
		"已达到 5 小时的使用上限。您的限额将在 2030-03-18 03:46:40 重置。":                                 2 * time.Hour,
		// Read as Beijing time these are past, or outside the window, so the zone must be another.
		"Usage limit reached for 5 hour. Your limit will reset at 2030-03-17 19:46:40": 0,
		"Usage limit reached for 5 hour. Your limit will reset at 2030-03-18 08:00:00": 0,
	} {
		if got := (Rules{}).Judge(reply(429, message), testNow); got.Wait != want || got.Window != 5*time.Hour {
			t.Errorf("%s: got %v in a window of %v, want %v", message, got.Wait, got.Window, want)
		}
	}
}
