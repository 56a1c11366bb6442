package redact

import (
	"regexp"
	"strings"
)

// value matches a quoted text, or a word.
const value = `("[^"]+"|'[^']+'|["']?[^\s"'&,;]+)`

// argument is value for a command line, where only a space ends a word.
const argument = `("[^"]+"|'[^']+'|\S+)`

// place is somewhere that a secret is known to stand.
type place struct {
	// pattern has two groups: what leads up to the secret, and the secret.
	pattern func() *regexp.Regexp
	// harmless, if set, tells of a match that holds no secret after all.
	harmless func(lead, secret string) bool
}

// places are tried in order, each on what the ones before have left.
var places = []place{
	// The whole login of a URL, since a token may stand in the user's place.
	{lazyRegexp(`(://)([^\s/:@]*:\S*|[^\s/]+)@`), isNoLogin},
	// A login with no scheme, as Go's MySQL driver and Oracle's programs take it.
	{lazyRegexp(`(\b\w+:)(\S+)@(?:tcp|unix)\(`), nil},
	{lazyRegexp(`(\b(?:sqlplus|expdp|impdp|rman)\b[^|;&/]* \w+/)([^\s@]+)`), nil},

	// Headers, whose value may be several words.
	{lazyRegexp(`(?i)(\bauthorization: ?(?:token|apikey|key|bot) )` + value), nil},
	{lazyRegexp(`(?i)(\bcookie: ?)([^\s"'=]+=[^"']*)`), nil},

	// A value that follows a name for a secret.
	{lazyRegexp(`(?i)(\b(?:bearer|basic) ` +
		`|(?:key|token|secret|passw(?:or)?d|passphrase|passcode|pwd|credentials?|signature|\bpass|\bpw)(?: provided)?["']?(?: ?[:=] ?| is )` +
		`|\bpassw(?:or)?d |(?:密码|密钥|令牌) ?[:=：是] ?)` + value), isProse},
	// The name of a variable may have the word anywhere, and may shorten it: DB_PASS, SECRET_KEY_BASE, dbPass.
	{lazyRegexp(`((?:(?i:(?:\b|_)(?:pass|pw|pwd|pat|pin|auth|creds?|cookie|key|token|secret|passw(?:or)?d)(?:_\w+)?)` +
		`|[A-Z]PASS|[a-z]Pass)["']? ?= ?|(?i:_(?:pass|pw|pat|auth))["']?: ?)` + value), isTokenCount},
	// In the value of an environment variable, a comma or an ampersand is part of the secret.
	{lazyRegexp(`(\b[A-Z_]*(?:PASS|PASSWORD|PWD|SECRET|TOKEN|KEY)=)([^\s"'&,;]*(?:[&,;]+[^\s"'&,;]+)+)`), nil},
	{lazyRegexp(`(?i)(\b(?:set|setx|setenv) (?:-\w+ )*\S*[_.:](?:key|token|secret|pass|password) )` + argument), nil},

	// Options that any program may have.
	{lazyRegexp(`(?i)((?:^|\s)(?:--[\w-]*(?:key|token|secret|pass|passw(?:or)?d|passphrase|pwd|auth)|-(?:\w*pass|passin|passout|password|token)) )` + argument), isOption},
	{lazyRegexp(`((?:^|\s)(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]))("[^":]*:[^"]*"|'[^':]*:[^']*'|[^\s:%]*[:%]\S*)`), isUserAndGroup},
	// Options that mean a password only to some programs.
	{optionOf(`mysql\w*|mariadb[\w-]*|7za?|rar|unrar`, `-p`), nil},
	{optionOf(`sshpass|login|mongo\w*|mysql\w*`, `-p ?`), isOption},
	{optionOf(`sqlcmd|bcp|zip|unzip|mosquitto_\w+|ipmitool|ssh-keygen`, `-P ?`), isOption},
	{optionOf(`redis-cli|valkey-cli|https?|xh`, `-a ?`), isOption},
	{optionOf(`ldap\w+`, `-w ?`), isOption},
	{optionOf(`openssl`, `-[kK] `), isOption},
	{optionOf(`ssh-keygen`, `-N ?`), isOption},
	{optionOf(`curl`, `(?:-b|--cookie|--oauth2-bearer) `), isOption},
	{lazyRegexp(`(\bhtpasswd -\w*b\w* \S+ \S+ )` + argument), nil},
	// A password that is piped to a program which reads one.
	{lazyRegexp(`(\becho (?:-n )?)` + argument + ` ?\| ?(?:sudo -S|chpasswd|[^|;&]*--(?:password-stdin|with-token))`), nil},
}

// optionOf matches the argument of an option in a command of one of the programs.
func optionOf(programs, option string) func() *regexp.Regexp {
	// A title begins with a capital, and a quoted argument may hold what would end the command.
	return lazyRegexp(`(\b(?i:(?:` + programs + `)(?:\.exe)?)(?: (?:'[^']*'|"[^"]*"|[^|;&])*?)?? ` + option + `)` + argument)
}

// maskLabelled hides what stands in a secret's place, whatever it looks like.
func maskLabelled(text string) string {
	for _, place := range places {
		var out strings.Builder
		done := 0
		for _, at := range place.pattern().FindAllStringSubmatchIndex(text, -1) {
			lead, secret := text[at[2]:at[3]], text[at[4]:at[5]]
			if place.harmless == nil || !place.harmless(lead, secret) {
				out.WriteString(text[done:at[4]] + hidden)
				done = at[5]
			}
		}
		text = out.String() + text[done:]
	}
	return text
}

// hostAndPath is the start of a URL that has a port, and an "@" further on in its path.
var hostAndPath = lazyRegexp(`^(?:localhost|[\w-]+(?:\.[\w-]+)+):\d{1,5}/`)

func isNoLogin(_, login string) bool { return login == "git" || hostAndPath().MatchString(login) }

// isProse tells a sentence such as "the key is invalid" or "tests pass: 14" from a label and its secret.
func isProse(label, secret string) bool {
	label, secret = strings.ToLower(label), strings.TrimRight(secret, ".:)")
	isWord := len(secret) < 16 && !strings.ContainsFunc(secret, notLetter)
	namesPassword := strings.HasPrefix(label, "passw") && strings.ContainsAny(label, ":=")
	countsPasses := label == "pass: " && isCount(secret)
	return isWord && strings.HasSuffix(label, " ") && !namesPassword || countsPasses || isTokenCount(label, secret)
}

// isTokenCount tells of a number such as that in "max token: 4096".
func isTokenCount(label, secret string) bool {
	return isCount(secret) && strings.Contains(strings.ToLower(label), "token")
}

func isCount(text string) bool { return len(text) < 8 && strings.Trim(text, "0123456789") == "" }

func isOption(_, argument string) bool { return strings.HasPrefix(argument, "-") }

// isUserAndGroup tells of the numbers in `docker run -u 1000:1000`.
func isUserAndGroup(_, login string) bool { return strings.Trim(login, "0123456789") == ":" }
