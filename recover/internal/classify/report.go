package classify

import (
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	maxExamined = 64 << 10 // how much of the message and the body, together, is read
	maxOpening  = 4 << 10  // how much of the prose the patterns search; they are far slower than phrases
	maxHeader   = 1024     // far more than any header that states a reset needs
)

// A report is what the rules know about a failure.
type report struct {
	unwrapped
	class  string
	values map[string]string // headers and fields of the body, by codeKey

	raw     string    // the message and the body as sent
	prose   string    // their sentences and codes, decoded, one field a line
	opening string    // the start of prose, where any wait, window or status is stated
	words   wordIndex // of prose
	codes   []string  // typed codes, as codeKey gives them

	status      int // the HTTP status, or else innerStatus
	innerStatus int // the status that the text quotes, often an upstream's; 0 if none

	// fromProvider says that the text is known to be a provider's. Anything
	// else may quote a tool or a file, so service words in it prove nothing.
	fromProvider bool
	inStream     bool // the whole message is an error event of a stream
}

var (
	// codeKeys hold typed codes, as does any key that ends in "code".
	codeKeys = []string{"type", "status", "reason", "name", "error", "errortype", "httpstatus", "finishreason", "quotaid"}
	// messageKeys hold sentences for a person. The empty key is text outside JSON.
	messageKeys = []string{
		"", "error", "errors", "detail", "details", "raw", "errordescription", "statustext", "description",
		"title", "reason", "cause", "body", "responsebody", "data", "en",
	}
)

func (f field) isCode() bool {
	return strings.HasSuffix(f.key, "code") || slices.Contains(codeKeys, f.key)
}

func (f field) isMessage() bool {
	return strings.HasSuffix(f.key, "message") || strings.HasSuffix(f.key, "msg") || slices.Contains(messageKeys, f.key)
}

// quotedStatus finds a status in prose: "503 Service Unavailable", "HTTP 429", "status code: 502", "[429]".
var quotedStatus = lazyRegexp(`(?im)(?:^(?:\w*error: )?[\[<]?|\s\[|\b(?:status(?:[ _]?code)?|http(?:/[\d.]+)?|error(?: code)?|code|returned|responded with|failed)[ :=(\[]{1,3})([45]\d\d)(?:$|[\s:,)\]>]|\.(?:\s|$))`)

// vendorCode finds the four-digit code that Z.ai puts before a message and MiniMax after it.
var vendorCode = lazyRegexp(`(?m)^\[(\d{4})\]|\((\d{4})\)$`)

// leadingCode finds a typed code that labels a message: "ThrottlingException: …", "server_error: …".
var leadingCode = lazyRegexp(`^(?:Error: )?\[?(\w+_\w+|[\w.]+Exception|litellm\.\w+)(?:$|\]|:)`)

// stackFrame is a line of a JavaScript stack trace. Its names, such as TLSWrap, are no cause.
var stackFrame = lazyRegexp(`(?m)^[ \t]+at .*:\d+\)?$`)

// asides name no cause: the rest that a router appends to every error, billing included,
// the class that LiteLLM gives to whatever it does not know, and a relay's list of guesses.
var asides = lazyRegexp(`\(reset after [\dhms ]+\)|APIConnectionError:|可能是[^。\n]*或[^，。\n]*`)

func newReport(failure api.Error) *report {
	sent, body := examined(failure.Data)
	message := withoutShapeComplaint(sent)
	r := &report{
		unwrapped: unwrap(message, body),
		class:     failure.Name,
		values:    map[string]string{},
		raw:       sent + "\n" + body,
	}
	// OpenRouter and Codex send rate-limit headers inside the body, so fields and headers are read alike.
	for _, f := range slices.Backward(r.fields) {
		r.values[f.key] = f.value
	}
	for name, value := range failure.Data.ResponseHeaders {
		if len(name)+len(value) <= maxHeader {
			r.values[codeKey(name)] = strings.TrimSpace(value)
		}
	}
	var prose strings.Builder
	seen := map[string]bool{} // the body usually repeats the message
	for _, f := range r.fields {
		if f.isCode() {
			r.addCode(f.value)
		}
		if !seen[f.value] && (f.isCode() || f.isMessage()) {
			seen[f.value] = true
			prose.WriteString(withoutQuotedInput(stackFrame().ReplaceAllString(f.value, "")) + "\n")
		}
	}
	r.prose = prose.String()
	r.opening = r.prose[:min(len(r.prose), maxOpening)]
	r.words = indexWords(asides().ReplaceAllString(r.prose, ""))

	for _, m := range vendorCode().FindAllStringSubmatch(r.opening, -1) {
		r.addCode(m[1] + m[2])
	}
	label := leadingCode().FindStringSubmatch(message)
	if label != nil {
		r.addCode(label[1])
	}
	r.addQuotedStatus()
	if r.status = failure.Data.StatusCode; r.status < 300 { // a stream that fails has answered 200
		r.status = r.innerStatus
	}
	// OpenCode 1 passes on an error from inside a stream as JSON: an object or a bare string.
	r.inStream = r.class == "UnknownError" && (objectStart(message) == 0 || isQuoted(message)) || r.class == "provider.unknown"
	streamed := objectStart(message) == 0 || isQuoted(message) || objectStart(message) > 0 && slices.ContainsFunc(r.fields, isErrorField)
	r.fromProvider = isProviderClass(r.class) || streamed || label != nil || r.readsLikeAProvider()
	return r
}

// readsLikeAProvider judges plain text. OpenCode 1 keeps only the message of an error that an
// SDK or a plugin throws, so a provider's words arrive in the same class as OpenCode's own faults.
func (r *report) readsLikeAProvider() bool {
	remote := r.innerStatus == 429 || r.innerStatus >= 500 || vendorCode().MatchString(r.opening) || r.words.hasAny(statesServiceTrouble)
	return durationInText(r.opening) > 0 || remote && !r.words.hasAny(namesLocalSource)
}

// addQuotedStatus takes a status from the prose if the fields gave none, or
// only the 500 or 502 under which a gateway passes on its upstream's refusal.
func (r *report) addQuotedStatus() {
	for _, m := range quotedStatus().FindAllStringSubmatch(r.opening, 2) { // the gateway's may be quoted too
		if r.innerStatus == 0 || (r.innerStatus == 500 || r.innerStatus == 502) && m[1][0] == '4' {
			r.addCode(m[1])
		}
	}
}

func isErrorField(f field) bool {
	return f.key == "code" || f.key == "type" || f.key == "message" || strings.HasPrefix(f.key, "error")
}

func examined(data api.ErrorData) (message, body string) {
	message = data.Message[:min(len(data.Message), maxExamined)]
	body = data.ResponseBody[:min(len(data.ResponseBody), maxExamined-len(message))]
	return strings.TrimSpace(message), strings.TrimSpace(body)
}

// withoutShapeComplaint frees a provider's error that the AI SDK did not expect from the SDK's complaint about its shape.
func withoutShapeComplaint(message string) string {
	if _, chunk, ok := strings.Cut(message, "Type validation failed: Value: "); ok {
		if chunk, _, _ = strings.Cut(chunk, "Error message:"); strings.Contains(chunk, `"error`) || strings.Contains(chunk, `"message"`) {
			return strings.TrimRight(chunk, ".\n ")
		}
	}
	return message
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

// quotedInput is how validators introduce a piece of the request, or the name of a tool.
var quotedInput = lazyRegexp(`\b(?:input_value=|value: |input: |raw=|function )['"]`)

func withoutQuotedInput(text string) string {
	var kept strings.Builder
	for strings.ContainsAny(text, `'"`) {
		at := quotedInput().FindStringIndex(text)
		if at == nil {
			break
		}
		kept.WriteString(text[:at[1]-1])
		_, text = cutQuoted(text[at[1]-1:])
	}
	return kept.String() + text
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
	if isErrorStatus(code) {
		r.innerStatus = atoi(code)
	}
	r.codes = append(r.codes, codeKey(code))
}

func isErrorStatus(s string) bool { return len(s) == 3 && isNumber(s) && (s[0] == '4' || s[0] == '5') }

// hasCode reports whether the failure has one of these typed codes, in any spelling.
func (r *report) hasCode(codes ...string) bool {
	return slices.ContainsFunc(codes, func(code string) bool { return slices.Contains(r.codes, codeKey(code)) })
}
