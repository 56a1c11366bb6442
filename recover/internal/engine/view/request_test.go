package view

import (
	"testing"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

func TestARequestLeavesTheScreenWithoutItsArguments(t *testing.T) {
	for command, want := range map[string]string{
		`curl -H "Authorization: Bearer sk-secret" example.test`: "permission for bash curl",
		"PGPASSWORD=secret /usr/bin/psql -c x":                   "permission for bash psql",
		"psql postgres://user:secret@db/x":                       "permission for bash psql",
		`PGPASSWORD="very secret words" psql`:                    "permission for bash",
		`PGPASSWORD=very\ secret psql`:                           "permission for bash",
		"postgres://user:secret@db":                              "permission for bash",
		"secretsecretsecretsecretsecretsecretsecret":             "permission for bash",
		"TOKEN=secret": "permission for bash",
	} {
		if got := needsYou(fact.Request{Tool: "bash", Targets: []string{command}}).SafeCause; got != want {
			t.Errorf("%s gives %q, want %q", command, got, want)
		}
	}
	for _, c := range []struct {
		request fact.Request
		want    string
	}{
		{fact.Request{Tool: "webfetch", Targets: []string{"https://example.test/?token=secret"}}, "permission for webfetch"},
		{fact.Request{Tool: "edit", Targets: []string{"secret.txt"}}, "permission for edit"},
		{fact.Request{Tool: "shell", Targets: []string{"git push secret"}}, "permission for shell git"},
		{fact.Request{Tool: "shell"}, "permission for shell"},
		{fact.Request{Question: "Is the password secret?"}, "a question"},
	} {
		if got := needsYou(c.request).SafeCause; got != c.want {
			t.Errorf("%+v gives %q", c.request, got)
		}
	}
}
