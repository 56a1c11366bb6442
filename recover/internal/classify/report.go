package classify

import (
	"slices"
	"strconv"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// maxExamined is how much of the message and the body, together, is read.
const maxExamined = 64 << 10

// A report is what the rules know about a failure.
type report struct {
	unwrapped
	class   string
	retried bool
	headers map[string]string

	raw   string   // the message and the body as sent
	prose string   // their sentences and codes, decoded, one field a line
	words []string // prose as splitWords gives it
	codes []string // typed codes, as codeKey gives them

	status      int // the HTTP status, or else innerStatus
	innerStatus int // the status that the text quotes, often an upstream's; 0 if none

	// fromProvider says that the text is known to be a provider's. Anything
	// else may quote a tool or a file, so service words in it prove nothing.
	fromProvider bool
}

var (
	// codeKeys hold typed codes.
	codeKeys = []string{
		"type", "code", "status", "statuscode", "reason", "name", "error", "errorcode", "errortype",
		"errcode", "httpcode", "httpstatus", "httpstatuscode", "finishreason", "blockreason", "quotaid",
	}
	// messageKeys hold sentences for a person. The empty key is text outside JSON.
	messageKeys = []string{
		"", "message", "msg", "error", "errors", "detail", "details", "raw", "errormessage", "errormsg",
		"errmsg", "errordescription", "statusmsg", "statusmessage", "statustext", "description", "title",
		"reason", "cause", "body", "responsebody", "data", "originalmessage", "messagezh", "text",
	}
)

// quotedStatus finds a status in prose: "503 Service Unavailable", "HTTP 429", "status code: 502".
var quotedStatus = lazyRegexp(`(?im)(?:^(?:\w*error: )?\[?|\b(?:status(?:[ _]?code)?|http(?:/[\d.]+)?|error(?: code)?|code|returned|responded with|failed)[ :=(\[]{1,3})([45]\d\d)(?:$|[\s:,)\]]|\.(?:\s|$))`)

// vendorCode finds the four-digit code that Z.ai puts before a message and MiniMax after it.
var vendorCode = lazyRegexp(`(?m)^\[(\d{4})\]|\((\d{4})\)$`)

// leadingCode finds a typed code that labels a message: "ThrottlingException: …", "server_error: …".
var leadingCode = lazyRegexp(`^(?:Error: )?\[?(\w+_\w+|[\w.]+Exception|litellm\.\w+)(?:$|\]|:)`)

func newReport(failure api.Error, retried bool) *report {
	message, body := examined(failure.Data)
	r := &report{
		unwrapped: unwrap(message, body),
		class:     failure.Name,
		retried:   retried,
		headers:   failure.Data.ResponseHeaders,
		raw:       message + "\n" + body,
	}
	var prose strings.Builder
	for _, f := range r.fields {
		isCode := slices.Contains(codeKeys, f.key)
		if isCode {
			r.addCode(f.value)
		}
		if isCode || slices.Contains(messageKeys, f.key) {
			prose.WriteString(f.value + "\n")
		}
	}
	r.prose = prose.String()
	r.words = splitWords("\n" + r.prose)

	for _, m := range vendorCode().FindAllStringSubmatch(r.prose, -1) {
		r.addCode(m[1] + m[2])
	}
	label := leadingCode().FindStringSubmatch(message)
	if label != nil {
		r.addCode(label[1])
	}
	if r.innerStatus == 0 {
		if m := quotedStatus().FindStringSubmatch(r.prose); m != nil {
			r.addCode(m[1])
		}
	}
	if r.status = failure.Data.StatusCode; r.status < 300 { // a stream that fails has answered 200
		r.status = r.innerStatus
	}
	// OpenCode passes on an error from inside a stream as JSON: an object or a bare string.
	streamed := objectStart(message) >= 0 && len(r.codes) > 0 || strings.HasPrefix(message, `{"`) || isQuoted(message)
	r.fromProvider = r.class == "APIError" || retried || streamed || label != nil
	return r
}

func examined(data api.ErrorData) (message, body string) {
	message = data.Message[:min(len(data.Message), maxExamined)]
	body = data.ResponseBody[:min(len(data.ResponseBody), maxExamined-len(message))]
	return strings.TrimSpace(message), strings.TrimSpace(body)
}

func unwrap(message, body string) unwrapped {
	var u unwrapped
	for _, s := range []string{message, body} {
		if isQuoted(s) {
			s, _ = cutQuoted(s)
		}
		u.layer("", s, 0, 0)
	}
	return u
}

// isQuoted reports whether s is one JSON string.
func isQuoted(s string) bool {
	if !strings.HasPrefix(s, `"`) {
		return false
	}
	_, rest := cutQuoted(s)
	return rest == ""
}

// addCode records a typed code. Of several statuses the last is kept: a
// gateway writes its own before its upstream's.
func (r *report) addCode(code string) {
	if n, err := strconv.Atoi(code); err == nil && n >= 400 && n < 600 {
		r.innerStatus = n
	}
	r.codes = append(r.codes, codeKey(code))
}

func (r *report) hasCode(code string) bool { return slices.Contains(r.codes, code) }
