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
		"psql postgres://me:p@ss@host/db":               "psql postgres://[hidden]@host/db",
		"redis://:pw@host":                              "redis://[hidden]@host",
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

func TestAPasswordIsHiddenWhereverCommandsTakeOne(t *testing.T) {
	for _, form := range []string{
		"DB_PASS=% make", "db_pass=%", "SSHPASS=% ssh", "dbPass = '%'", "ADMIN_PW=%", "GH_PAT=%", "REDISCLI_AUTH=%",
		"SECRET_KEY_BASE=%", "API_KEY_PROD=%", "GPG_PASSPHRASE=%", "smtp_pass: %", `{"pass":"%"}`, "password: %", "密码：%",
		"Server=db;Uid=sa;Pwd=%;", "aws configure set aws_secret_access_key %", "set -x DB_PASS %",
		"mysql -p%", "mysql -u root -p% shop", "mysqldump -h db -p'% too' shop", "7z x -p% a.7z", "sshpass -p % ssh host",
		"docker login -u me -p % registry", "mongosh -u me -p %", "sqlcmd -S db -P %", "unzip -P % a.zip", "redis-cli -h db -a %",
		"ldapsearch -D cn=me -w %", "openssl enc -k %", "openssl rsa -passin pass:%", "keytool -storepass %", "gpg --passphrase %",
		"htpasswd -bc users me %", "sqlplus scott/%@db", "echo % | sudo -S ls", "echo % | docker login --password-stdin",
		"curl -u a:%", "curl -sSu a:% host", "curl -ua:%", "curl -u %: host", "curl --user 'a:% too' host", "curl --proxy-user a:%",
		"smbclient -U me%% //host", "http -a me:% host", "curl -H 'Authorization: Token %'", "curl -H 'Cookie: a=b; sid=%'", "curl -b sid=%",
		"https://%@host/repo", "https://%:x-oauth-basic@host", "postgres://me:a/%@host/db", "postgres://me:%/b@host", "amqp://me:12/%@host",
		"mysql://me:a@b/#%@host", "root:%@tcp(db:3306)/shop",
		"MySQL -p%", "mysql.exe -p%", "mysql -e 'use shop; show tables' -p%", "DB_PASS=a,% make", "DB_PASSWORD=a&%",
	} {
		for _, secret := range []string{"xq", "hunter", "Tr0ub4dor!"} {
			at := strings.LastIndexByte(form, '%')
			text := "Run " + form[:at] + secret + form[at+1:]
			if got := Line(text, 200); strings.Contains(got, secret) || strings.Contains(got, "too") && !strings.Contains(got, "tool") || !strings.HasPrefix(got, "Run ") {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func TestName(t *testing.T) {
	for _, tt := range []struct{ title, prompt, want string }{
		{"Fix the parser", "please fix", "Fix the parser"},
		{" ", "fix\nthe parser", "fix the parser"},
		{"", "Migrate with DB_PASS=hunter and then check that every table has its index", "Migrate with DB_PASS=[hidden] and then check…"},
		{"", strings.Repeat("长", 60), strings.Repeat("长", 49) + "…"},
		{"New session - 2027-01-02T11:00:00.000Z", "fix it", "fix it"},
		{"", "", ""},
	} {
		if got := Name(tt.title, tt.prompt); got != tt.want {
			t.Errorf("Name(%q, %q) = %q, want %q", tt.title, tt.prompt, got, tt.want)
		}
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	for _, text := range []string{
		"The API key is invalid for claude-sonnet-4-5-20250929", "Invalid API key: please check it",
		"max token: 4096", "Request " + id + " failed", "Add basic authentication to http://localhost:8080/a@b",
		"Make the tests pass: 14 fail", "First pass: lexer", "bypass=true", "Fix the password reset page", "mkdir -p src && docker run -p 80:80 -u 1000:1000 app",
		"git push -u origin main", "Clone ssh://git@host/repo", "See https://host/@scope/name", "max_tokens=4096", "mysql -p -h db", "Fix login and the -p",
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
