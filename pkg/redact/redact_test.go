package redact

import (
	"strings"
	"testing"
)

const id = "123e4567-e89b-12d3-a456-426614174000"

func TestSecretsAreHidden(t *testing.T) {
	for text, want := range map[string]string{
		"Incorrect key sk-proj-abcdefghij given":        "Incorrect key [hidden] given",
		"split sk-\x00abcdefghijkl":                     "split [hidden]",
		"sent Bearer abc.123 to /v1?key=xyz&a=1":        "sent Bearer [hidden] to /v1?key=[hidden]&a=1",
		"psql postgres://me:p@ss@host/db":               "psql postgres://me:[hidden]@host/db",
		"redis://:pw@host":                              "redis://:[hidden]@host",
		"PGPASSWORD=hunter psql":                        "PGPASSWORD=[hidden] psql",
		"PGPASSWORD=123456 psql":                        "PGPASSWORD=[hidden] psql",
		"PGPASSWORD='two words' psql":                   "PGPASSWORD=[hidden] psql",
		"mysql --password hunter db":                    "mysql --password [hidden] db",
		"who is " + strings.Repeat("a1B2", 8) + "?":     "who is [hidden]?",
		"The key " + id + " was revoked":                "The key [hidden] was revoked",
		id + " is not among your credentials":           "[hidden] is not among your credentials",
		"Bad credentials for a1b2c3d4e5f6":              "Bad credentials for [hidden]",
		"no such API key (abcdefghijklmnopqrstuvwxyzA)": "no such API key ([hidden])",
	} {
		if got := Line(text, 200); got != want {
			t.Errorf("%q:\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	for _, text := range []string{
		"The API key is invalid for claude-sonnet-4-5-20250929", "Invalid API key: please check it",
		"max token: 4096", "Request " + id + " failed", "Add basic authentication to http://localhost:8080/a@b",
	} {
		if got := Line(text, 200); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOneBoundedLine(t *testing.T) {
	for _, tt := range []struct {
		text  string
		limit int
		want  string
	}{
		{" two\r\n\tlines ", 20, "two lines"},
		{"a\x1b[31mb\x1b]0;title\x07c\u202e\x00d\xff", 20, "abcd"},
		{"长长长长", 3, "长长…"},
		{"use sk-abcdefghijklmnop", 10, "use [hidd…"},
		{"anything", 0, ""},
	} {
		if got := Line(tt.text, tt.limit); got != tt.want {
			t.Errorf("Line(%q, %d) = %q, want %q", tt.text, tt.limit, got, tt.want)
		}
	}
}
