package config

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	encoding "golang.org/x/text/encoding/unicode"
)

func parseText(text string, form layout) (Settings, []Problem) {
	result, problems := parse("f", []byte(text), form, newDraft())
	return result.Settings, problems
}

const everyKey = `// leading comment
{
  "$schema": "anything",
  "fallback": {
    "enabled": true, /* inline */
    "fallbackModel": "openwebui/Deepseek/DeepSeek-V4",
    "fallbackModels": [{"providerID": "a", "modelID": "b/c", "variant": "high"},],
    "agents": {"explore": "x/y#low", "plan": []},
    "retryMessage": "继续 // 🙂", "cooldownMs": 60000.0, "patterns": ["Bad Request", " 429 "],
    "logging": true, "interruptAfterMs": 1e3, "on": ["auth", "billing"],
  },
  "recover": {
    "enabled": false, "maxAttempts": 3.0, "maxPerPrompt": 4E1, "baseDelayMs": 5.4, "maxDelayMs": 6,
    "maxWaitMs": 7, "always": ["yes"], "never": ["no"], "restartOnCrash": false,
    "afterExit": false, "unfinished": true, "stallAfterMs": "90s", "stopLoops": true, "maxCost": 2.5, "maxTokens": 8, "maxTimeMs": 9, "keepAwake": true,
  },
  "status": {"enabled": false, "ascii": true, "toasts": false, "retryKey": "f6"},
  "notify": {"terminal": false, "command": ["say", "", "$HOME"]},
} // no newline after this`

func TestEveryKeyInEveryEncoding(t *testing.T) {
	want := Settings{
		Fallback: Fallback{
			Models:       []api.Model{{ProviderID: "openwebui", ModelID: "Deepseek/DeepSeek-V4"}, {ProviderID: "a", ModelID: "b/c"}},
			Variants:     map[api.Model]string{modelNamed("a/b/c"): "high"},
			Agents:       map[string]List{"explore": {[]api.Model{modelNamed("x/y")}, map[api.Model]string{modelNamed("x/y"): "low"}}, "plan": {}},
			RetryMessage: "继续 // 🙂", Cooldown: time.Minute, Patterns: []string{"Bad Request", " 429 "},
			Logging: true, InterruptAfter: time.Second, On: []Reason{OnAuth, OnBilling},
		},
		Recover: Recover{
			MaxAttempts: 3, MaxPerPrompt: 40, Always: []string{"yes"}, Never: []string{"no"},
			BaseDelay: 5 * time.Millisecond, MaxDelay: 6 * time.Millisecond, MaxWait: 7 * time.Millisecond,
			Unfinished: true, StallAfter: 90 * time.Second, StopLoops: true, MaxCost: 2.5, MaxTokens: 8, MaxTime: 9 * time.Millisecond, KeepAwake: true,
		},
		Status: Status{ASCII: true, RetryKey: "f6"},
		Notify: Notify{Command: []string{"say", "", "$HOME"}},
	}
	utf16 := func(order encoding.Endianness) string {
		text, err := encoding.UTF16(order, encoding.UseBOM).NewEncoder().String(everyKey)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"plain":           everyKey,
		"CRLF":            strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(everyKey, "\n", "\r"),
		"UTF-8 mark":      "\ufeff" + everyKey,
		"UTF-16LE":        utf16(encoding.LittleEndian),
		"UTF-16BE":        utf16(encoding.BigEndian),
		"Latin-1 comment": "// caf\xe9\n" + everyKey,
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := parseText(text, turboLayout)
			wantEqual(t, nil, problems)
			wantEqual(t, want, got)
		})
	}
}

func TestFilesThatSetNothing(t *testing.T) {
	for _, text := range []string{"", " \r\n", "\ufeff", "// a", "/* a */\n// b\n", "{}", `{"status": null, "recover": {"maxAttempts": null}}`} {
		got, problems := parseText(text, turboLayout)
		wantEqual(t, nil, problems)
		wantEqual(t, Default(), got)
	}
}

func TestEveryNegativeInterruptMeansNever(t *testing.T) {
	for _, number := range []string{"-1", "-0.0000001", "-9223372036854775808", "-1e999"} {
		got, problems := parseText(`{"interruptAfterMs": `+number+`}`, pluginLayout)
		if problems != nil || got.Fallback.InterruptAfter >= 0 {
			t.Errorf("%s gave %v, %v", number, got.Fallback.InterruptAfter, problems)
		}
	}
}

func TestTimesAsStrings(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "90s": 90 * time.Second, "1.5h": 90 * time.Minute, "1h30m": 90 * time.Minute,
		"1h 30m": 90 * time.Minute, " 8 h ": 8 * time.Hour, "2d": 48 * time.Hour, "0s": 0,
		"5000": 5 * time.Second, "300,000": 5 * time.Minute, "8 Hours": 8 * time.Hour, "1 hr 30 mins": 90 * time.Minute,
		"1 day": 24 * time.Hour, "45 sec": 45 * time.Second, "20 milliseconds": 20 * time.Millisecond,
	} {
		got, problems := parseText(`{"cooldownMs": "`+text+`", "interruptAfterMs": "`+text+`"}`, pluginLayout)
		wantEqual(t, nil, problems)
		wantEqual(t, []time.Duration{want, want}, []time.Duration{got.Fallback.Cooldown, got.Fallback.InterruptAfter})
	}
}

func TestNumbersAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]float64{
		"50": 50, " 50 ": 50, "$50": 50, "$ 2.50": 2.5, "50$": 50, "50 USD": 50, "5 dollars": 5, "2,50": 2.5, "0.125": 0.125,
		"1,000": 1000, "$1,250.75": 1250.75, "1k": 1000,
	} {
		got, problems := parseText(`{"recover": {"maxCost": "`+text+`"}}`, turboLayout)
		wantEqual(t, nil, problems)
		wantEqual(t, want, got.Recover.MaxCost)
	}
	for text, want := range map[string]int{
		"7": 7, "2,000,000": 2e6, "2 000 000": 2e6, "2\u202f000": 2000, "2_000": 2000, "500k": 5e5, "500 K": 5e5, "1.1M": 11e5, "0": 0,
	} {
		got, problems := parseText(`{"recover": {"maxTokens": "`+text+`", "maxAttempts": "3"}}`, turboLayout)
		wantEqual(t, nil, problems)
		wantEqual(t, []int{want, 3}, []int{got.Recover.MaxTokens, got.Recover.MaxAttempts})
	}
}

var badFiles = []struct {
	form       layout
	text, want string
}{
	{pluginLayout, "{\r\n\"logging\": true\r\n\"enabled\": true\r\n}", `f:3: invalid character '"' after object value`},
	{pluginLayout, "{\n\"logging\": true\n\n", "f:2: the file ends too early"},
	{pluginLayout, "/* open", "f:1: the file ends too early"},
	{pluginLayout, "{}\n{}", "f:2: invalid character '{' after top-level value"},
	{pluginLayout, "{\nlogging: true}", "f:2: invalid literal: logging (write keys and text in double quotes"},
	{pluginLayout, `{"cooldownMs": NaN}`, "numbers in digits"},
	{pluginLayout, "{\n\"retryMessage\": \"SECRET,\n\"logging\": true}", "f:2: invalid string"},
	{pluginLayout, strings.Repeat("[", 1<<20), "f: is over the limit of 10000 opening brackets"},
	{pluginLayout, "null", "f:1: the file must hold an object in { }, not null"},
	{pluginLayout, "\n[]", "f:2: the file must hold an object in { }, not a list"},
	{pluginLayout, "\ufeff/* a\r\nb */{\r\n\"enabled\": \"false\"}", `f:3: "enabled" must be true or false, not a string`},
	{pluginLayout, `{"enabled": null}`, `"enabled" must be true or false, not null`},
	{pluginLayout, `{"cooldownMs": "soon"}`, `"cooldownMs" must be a number of milliseconds or a time such as "90s" or "8h", from 0s to a year, not "soon"`},
	{pluginLayout, `{"cooldownMs": "5 months"}`, `not "5 months"`},
	{pluginLayout, `{"cooldownMs": "1h 30"}`, `not "1h 30"`},
	{pluginLayout, `{"cooldownMs": "-5s"}`, `not "-5s"`},
	{pluginLayout, `{"cooldownMs": "366d"}`, `not "366d"`},
	{pluginLayout, `{"cooldownMs": true}`, `not true`},
	{pluginLayout, `{"on": "limit"}`, `"on" must be a list such as ["limit", "outage"], not a string`},
	{pluginLayout, `{"on": ["limits"]}`, `"on[0]" must be "limit", "outage", "history", "model", "billing" or "auth", not "limits"`},
	{turboLayout, `{"recover": {"maxDelayMs": "0s"}}`, `from 1ms to a year, not "0s"`},
	{turboLayout, `{"recover": {"maxCost": "€5"}}`, `"recover.maxCost" must be a number of dollars from 0 to 1000000, not "€5"`},
	{turboLayout, `{"recover": {"maxCost": "1.000"}}`, `not "1.000"`},
	{turboLayout, `{"recover": {"maxCost": "-5"}}`, `not "-5"`},
	{turboLayout, `{"recover": {"maxCost": "NaN"}}`, `not "NaN"`},
	{turboLayout, `{"recover": {"maxCost": ""}}`, `not ""`},
	{turboLayout, `{"recover": {"maxTokens": "1.5"}}`, `"recover.maxTokens" must be a whole number from 0 to 1000000000000, not "1.5"`},
	{turboLayout, `{"fallback": {"agents": ["a/b"]}}`, `"fallback.agents" must be an object such as`},
	{turboLayout, `{"fallback": {"agents": {"plan": ["opus"]}}}`, `"fallback.agents.plan[0]" must have the form`},
	{turboLayout, `{"fallback": {"agents": {" ": "a/b"}}}`, `must be an agent's name`},
	{pluginLayout, `{"fallbackModel": "a/b#"}`, "must have the form"},
	{pluginLayout, `{"cooldownMs": 1e999}`, "not 1e999"},
	{pluginLayout, `{"interruptAfterMs": 9223372036854775807}`, "not 9223372036854775807"},
	{pluginLayout, `{"patterns": "x"}`, `"patterns" must be a list of strings, not a string`},
	{pluginLayout, "{\"patterns\": [\"a\",\n429]}", `f:2: "patterns[1]" must be a string, not a number`},
	{pluginLayout, "{\"patterns\": [\"d\xe9pass\xe9\"]}", "save the file as UTF-8"},
	{pluginLayout, `{"fallbackModel": "opus"}`, `"fallbackModel" must have the form "provider/model" or "provider/model#variant", not "opus"`},
	{pluginLayout, `{"fallbackModel": ["a/b", "a/"]}`, `"fallbackModel[1]" must have the form`},
	{pluginLayout, `{"fallbackModel": "/b"}`, "must have the form"},
	{pluginLayout, `{"fallbackModel": "a/\u001b[2J"}`, `not "a/\x1b[2J"`},
	{pluginLayout, `{"fallbackModel": [["a/b"]]}`, "not a list"},
	{pluginLayout, `{"fallbackModel": [null]}`, "not null"},
	{pluginLayout, `{"fallbackModel": {"providerID": "a", "modelId": "b"}}`, `needs a name in both "providerID" and "modelID"`},
	{turboLayout, `{"recover": false}`, `"recover" must be an object in { }, not false`},
	{turboLayout, `{"typo": 1, "recover": {"maxAttempts": 2.5}}`, `"recover.maxAttempts" must be a whole number from 1 to 1000000, not 2.5`},
	{turboLayout, `{"notify": {"command": "curl SECRET"}}`, `"notify.command" must be a list such as`},
	{turboLayout, `{"notify": {"command": ["", "x"]}}`, "must start with a program's name"},
	{turboLayout, `{"notify": {"command": ["x", "\u0000"]}}`, "NUL"},
}

func TestErrors(t *testing.T) {
	for _, c := range badFiles {
		got, problems := parseText(c.text, c.form)
		wantEqual(t, Default(), got)
		if len(problems) == 0 || !strings.Contains(problems[0].String(), c.want) {
			t.Errorf("%q: problems = %v, want first %s", clip(c.text), problems, c.want)
		}
		for _, p := range problems {
			if p.Warning || strings.Contains(p.Cause, "SECRET") {
				t.Errorf("%q: %#v is a warning or shows a secret", clip(c.text), p)
			}
		}
	}
}

func TestUnknownKeysNameTheNearest(t *testing.T) {
	for _, c := range []struct {
		form       layout
		text, want string
	}{
		{pluginLayout, `{"cooldown": 1}`, `"cooldownMs"`},
		{pluginLayout, `{"FALLBACK_MODEL": 1}`, `"fallbackModel"`},
		{pluginLayout, `{"model": 1}`, `"fallbackModel"`},
		{pluginLayout, `{"rateLimitPatterns": 1}`, `"patterns"`},
		{pluginLayout, `{"maxAttempts": 1}`, `"recover.maxAttempts" in turbo.jsonc`},
		{pluginLayout, `{"fallbackModel": {"providerID": "a", "modelID": "b", "provider": 1}}`, `"fallbackModel.providerID"`},
		{turboLayout, `{"recovery": {}}`, `"recover"`},
		{turboLayout, `{"fallbackModel": "a/b"}`, `"fallback.fallbackModel"`},
		{turboLayout, `{"status": {"enable": true}}`, `"status.enabled"`},
		{turboLayout, `{"status": {"maxAtempts": 1}}`, `"recover.maxAttempts"`},
		{turboLayout, `{"status": {"notify": {}}}`, `"notify" at the top level`},
	} {
		_, problems := parseText(c.text, c.form)
		if len(problems) != 1 || !problems[0].Warning || !strings.HasSuffix(problems[0].Cause, "the nearest known key is "+c.want) {
			t.Errorf("%s: problems = %v, want one warning that names %s", c.text, problems, c.want)
		}
	}
}

func TestWarningsLeaveTheRestInUse(t *testing.T) {
	got, problems := parseText(`{
		"fallbackModel": "a/b", "patterns": ["", "x",
			" "],
		"retryMessage": " ",
		"fallbackModel": "c/d",
	}`, pluginLayout)
	want := Default()
	want.Fallback.Models = []api.Model{{ProviderID: "c", ModelID: "d"}}
	want.Fallback.Patterns = []string{"x"}
	wantEqual(t, want, got)
	wantEqual(t, []Problem{
		{"f", 2, `"patterns[0]" is blank and is ignored: it would match every error`, true},
		{"f", 3, `"patterns[2]" is blank and is ignored: it would match every error`, true},
		{"f", 4, `"retryMessage" is blank and is ignored`, true},
		{"f", 5, `"fallbackModel" is given more than once; later values win`, true},
	}, problems)
}

func TestAFloodOfWarningsDoesNotHideAnError(t *testing.T) {
	_, problems := parseText("{"+strings.Repeat("\"x\": 1,\n", 100_000)+`"logging": 1}`, pluginLayout)
	wantEqual(t, maxReports+1, len(problems))
	wantEqual(t, `f:100001: "logging" must be true or false, not a number`, problems[0].String())
}

func TestProblemString(t *testing.T) {
	wantEqual(t, `C:\设置:3: a "b"`, Problem{File: `C:\设置`, Line: 3, Cause: `a "b"`}.String())
	wantEqual(t, `a\nb: \x1b[2J\u009b\u202e\u2028`, Problem{File: "a\nb", Cause: "\x1b[2J\u009b\u202e\u2028"}.String())
}

func FuzzParse(f *testing.F) {
	f.Add(everyKey, false)
	for _, c := range badFiles {
		if len(c.text) < 1000 {
			f.Add(c.text, c.form == pluginLayout)
		}
	}
	f.Fuzz(func(t *testing.T, text string, plugin bool) {
		form := turboLayout
		if plugin {
			form = pluginLayout
		}
		s, problems := parseText(text, form)
		if slices.ContainsFunc(problems, isError) {
			wantEqual(t, Default(), s)
		}
		lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r")
		for _, p := range problems {
			if p.Cause == "" || len(p.Cause) > 1000 || p.Line < 0 || p.Line > lines || strings.ContainsFunc(p.String(), unicode.IsControl) {
				t.Errorf("malformed problem %#v", p)
			}
		}
		r := s.Recover
		if min(r.MaxAttempts, r.MaxPerPrompt) < 1 || min(r.BaseDelay, r.MaxDelay, r.MaxWait) <= 0 || s.Fallback.Cooldown < 0 {
			t.Errorf("number out of range in %+v", s)
		}
		texts := slices.Concat(s.Fallback.Patterns, r.Always, r.Never, []string{s.Fallback.RetryMessage})
		for i, model := range s.Fallback.Models {
			texts = append(texts, model.ProviderID, model.ModelID)
			if slices.Index(s.Fallback.Models, model) != i {
				t.Errorf("%v is repeated", model)
			}
		}
		if slices.ContainsFunc(texts, isBlank) {
			t.Errorf("blank text in %+v", s)
		}
	})
}
