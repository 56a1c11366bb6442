package classify

import (
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxNesting bounds how often a string is opened as JSON again, which keeps
// the work linear. Three gateways in a row need four levels.
const maxNesting = 6

// A field is one value in an error. Text outside any object has no key.
type field struct {
	key   string // as codeKey gives it
	value string
	depth int // how many strings and objects enclose it
}

// echoKeys hold the request or the model's output. What they contain says
// nothing about the failure, whatever words it uses.
var echoKeys = []string{
	"messages", "input", "inputs", "prompt", "content", "contents", "system", "instructions", "tools",
	"arguments", "request", "requestbody", "requestbodyvalues", "payload", "failedgeneration",
	"flaggedinput", "output", "delta", "stack", "stacktrace", "traceback",
}

// unwrapped is an error's text with the layers taken off.
type unwrapped struct {
	fields []field
	page   bool // an HTML page was reduced to its title
}

// text takes in prose that may have JSON or an HTML page anywhere inside it.
func (u *unwrapped) text(key, s string, depth, nesting int) {
	for nesting < maxNesting {
		start := objectStart(s)
		if start < 0 {
			break
		}
		u.prose(key, strings.TrimRight(s[:start], "[ \n"), depth)
		s = strings.TrimLeft(u.object(s[start:], depth, nesting), "]")
	}
	u.prose(key, s, depth)
}

var (
	pageStart = lazyRegexp(`(?i)<(?:!doctype html|html|head)\b`)
	pageTitle = lazyRegexp(`(?i)<(?:title|h1)\b[^<>]*>([^<]+)`)
)

// A lazyPattern is compiled on first use, to keep it out of the start-up.
type lazyPattern func() *regexp.Regexp

func lazyRegexp(source string) lazyPattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

func (u *unwrapped) prose(key, s string, depth int) {
	if s = strings.TrimSpace(s); s != "" {
		u.fields = append(u.fields, field{key, s, depth})
	}
}

// layer takes in one whole string: a message, a body, or a value inside one.
func (u *unwrapped) layer(key, s string, depth, nesting int) {
	if strings.Contains(s, "<") {
		at, object := pageStart().FindStringIndex(s), objectStart(s)
		if at != nil && (object < 0 || at[0] < object) {
			u.page = true
			u.prose(key, s[:at[0]], depth)
			if title := pageTitle().FindStringSubmatch(s[at[0]:]); title != nil {
				u.prose(key, html.UnescapeString(title[1]), depth+1)
			}
			return
		}
	}
	u.text(key, s, depth, nesting)
}

// objectStart finds the first brace that a quoted key follows, or returns -1.
func objectStart(s string) int {
	for at := 0; ; at++ {
		i := strings.IndexByte(s[at:], '{')
		if i < 0 {
			return -1
		}
		at += i
		if rest := strings.TrimLeft(s[at+1:], " \t\r\n"); rest != "" && (rest[0] == '"' || rest[0] == '\'') {
			return at
		}
	}
}

// object takes in the object that s starts with and returns what follows it.
// It is not encoding/json because errors come cut short, and gateways written
// in Python quote their upstream's as a dict, in single quotes.
func (u *unwrapped) object(s string, depth, nesting int) (rest string) {
	var (
		key    string
		owners []string // the key of each open bracket
		echoAt = -1     // len(owners) outside the echo being skipped
	)
	for s != "" {
		var value string
		switch c := s[0]; c {
		case '{', '[':
			if echoAt < 0 && slices.Contains(echoKeys, key) {
				echoAt = len(owners)
			}
			owners, s = append(owners, key), s[1:]
			continue
		case '}', ']':
			key, owners, s = owners[len(owners)-1], owners[:len(owners)-1], s[1:]
			if len(owners) == 0 {
				return s
			}
			if len(owners) == echoAt {
				echoAt = -1
			}
			continue
		case ',', ':', ' ', '\t', '\r', '\n':
			s = s[1:]
			continue
		case '"', '\'':
			value, s = cutQuoted(s)
		default:
			end := runLength(s, func(c rune) bool { return !strings.ContainsRune("{}[],:\"'\n", c) })
			value, s = strings.TrimSpace(s[:end]), s[end:]
			if slices.Contains([]string{"null", "None", "true", "True", "false", "False"}, value) {
				continue
			}
		}
		if strings.HasPrefix(strings.TrimLeft(s, " "), ":") {
			if key = codeKey(value); key == "seconds" { // a protobuf Duration goes by its owner's name
				key = owners[len(owners)-1]
			}
		} else if echoAt < 0 && !slices.Contains(echoKeys, key) {
			u.layer(key, value, depth+len(owners), nesting+1)
		}
	}
	return ""
}

// cutQuoted decodes the string literal that s starts with, closed or not.
func cutQuoted(s string) (value, rest string) {
	quote := s[0]
	literal := []byte{'"'} // the same string as JSON would write it
	i := 1
	for ; i < len(s) && s[i] != quote; i++ {
		switch c := s[i]; {
		case c == '\\' && escapeFollows(s[i+1:]):
			literal = append(literal, c, s[i+1])
			i++
		case c == '\\' && strings.HasPrefix(s[i+1:], "'"):
			literal = append(literal, '\'')
			i++
		case c == '\\' || c == '"':
			literal = append(literal, '\\', c)
		case c < ' ':
			literal = append(literal, '\\', 'n')
		default:
			literal = append(literal, c)
		}
	}
	_ = json.Unmarshal(append(literal, '"'), &value) // valid by construction
	return value, s[min(i+1, len(s)):]
}

// escapeFollows reports whether a backslash before s is a JSON escape.
func escapeFollows(s string) bool {
	if len(s) >= 5 && s[0] == 'u' {
		return strings.Trim(s[1:5], "0123456789abcdefABCDEF") == ""
	}
	return s != "" && strings.IndexByte(`"\/bfnrt`, s[0]) >= 0
}
