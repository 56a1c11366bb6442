package classify

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func FuzzClassify(f *testing.F) {
	for _, s := range readSamples(f) {
		f.Add(s.Error.Name, s.Error.Data.Message, s.Error.Data.ResponseBody, s.Error.Data.StatusCode)
	}
	names := ruleNames()
	f.Fuzz(func(t *testing.T, class, message, body string, status int) {
		failure := api.Error{Name: class, Data: api.ErrorData{Message: message, ResponseBody: body, StatusCode: status}}
		v := Rules{}.Judge(failure, testNow)
		if !slices.Contains(names, v.Rule) || v.Cause == "" || v.NextStep == "" || v.Matched || v.Wait < 0 || v.Wait > maxReset ||
			v.Action == Stop && v.Wait != 0 || v.Action != Stop && v.ModelOnly {
			t.Errorf("inconsistent verdict %+v", v)
		}
		line := Summary(failure)
		if !utf8.ValidString(line) || utf8.RuneCountInString(line) > maxSummary || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("unsafe summary %q", line)
		}
	})
}

func FuzzReset(f *testing.F) {
	f.Add("retry-after", "Sun, 17 Mar 2030 18:46:40 GMT", "")
	f.Add("x-ratelimit-reset-tokens", "1m30.5s", "请在 1小时30分钟 后重试")
	f.Add("ratelimit", `"a";r=0;t=30`, "resets Mar 18, 3am (UTC+5:30)")
	f.Add("retry-after-ms", "1e999", `{"resets_at":1900000600,"message":"try again in 2 days 3 hours"}`)
	f.Fuzz(func(t *testing.T, header, value, body string) {
		failure := withBody(reply(429, "no"), body)
		failure.Data.ResponseHeaders = headers{header: value}
		rep := newReport(failure)
		stated, _ := limitReset(rep, testNow)
		if stated.wait < 0 || stated.wait > maxReset {
			t.Errorf("wait %v is out of range", stated.wait)
		}
		if elsewhere, _ := limitReset(rep, testNow.In(time.FixedZone("", -11*3600))); elsewhere != stated {
			t.Errorf("the local zone changed the wait from %v to %v", stated, elsewhere)
		}
	})
}
