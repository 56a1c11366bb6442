package answer

import (
	"strings"
	"testing"
)

func TestLastSentence(t *testing.T) {
	for text, want := range map[string]string{
		"14 still fail. Should I drop the legacy table?\n":          "Should I drop the legacy table?",
		"Done!\n\n- Updated **main.go** to v1.2, e.g. in `run`.":    "Updated main.go to v1.2, e.g. in run.",
		"Run this:\n```sh\nmake test\n```\n\n---\n| a | b |\n":      "Run this:",
		"测试通过了。要删除旧表吗？":                                             "要删除旧表吗？",
		"It works. Log in with DB_PASS='a. B' \x1b]0;title\a now.":  "Log in with DB_PASS=[hidden] now.",
		"**Password:**\n`hunter`":                                   "Password: [hidden]",
		"Shall I " + strings.Repeat("go on and ", 20) + "then end?": "…" + strings.Repeat("go on and ", 11) + "then end?",
		"": "",
	} {
		if got := lastSentence(text); got != want {
			t.Errorf("%q:\n got %q\nwant %q", text, got, want)
		}
	}
}
