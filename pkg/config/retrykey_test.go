package config

import (
	"fmt"
	"testing"
)

func TestRetryKey(t *testing.T) {
	for written, want := range map[string]string{
		"F6": "f6", "Ctrl + Y": "ctrl+y", "ctrl+shift+r": "ctrl+shift+r", "shift+f5": "shift+f5", "<leader>y": "<leader>y",
		"r": "", "shift+r": "", "enter": "", "ctrl+": "", "f13": "", "ctrl+y,r": "",
	} {
		settings, problems := parseText(fmt.Sprintf(`{"status": {"retryKey": %q}}`, written), turboLayout)
		if settings.Status.RetryKey != want || (len(problems) > 0) != (want == "") {
			t.Errorf("%q gives %q and %v, want %q", written, settings.Status.RetryKey, problems, want)
		}
	}
}
