package classify

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	overflowClass  = "ContextOverflowError"
	retryWaitClass = "RetryWait" // ours, not OpenCode's
)

// retriedClasses are failures that OpenCode takes for passing. Loose words do not make them the request's fault.
var retriedClasses = []string{retryWaitClass, "provider.internal", "provider.transport", "provider.timeout", "provider.rate-limit"}

// isProviderClass reports whether a failure of this class holds a provider's words.
func isProviderClass(class string) bool {
	return class == "APIError" || class == overflowClass || class == retryWaitClass || strings.HasPrefix(class, "provider.")
}

// sureTypes maps the types of OpenCode 2 that are no guess to their classes in OpenCode 1.
var sureTypes = map[string]string{
	"aborted":                 "MessageAbortedError",
	"permission.rejected":     "MessageAbortedError",
	"output-limit":            "MessageOutputLengthError",
	"provider.content-filter": "ContentFilterError",
	"provider.no-route":       "ProviderModelNotFoundError",
}

// FromRetryWait returns the failure behind a retry wait of OpenCode 1, which
// announces its waits with the message alone. With no status to go by, a
// message that names no cause is taken for an outage while the wait lasts.
func FromRetryWait(message string) api.Error {
	return api.Error{Name: retryWaitClass, Data: api.ErrorData{Message: message}}
}

// FromOpenCode2 converts an error of OpenCode 2, as its events and messages hold it.
// Most of its types are guesses from the status: every 403 is provider.auth, even
// one about a quota. Such a type becomes the class, and decides only if nothing else does.
func FromOpenCode2(raw []byte) (api.Error, error) {
	var wire struct {
		Type         string  `json:"type"`
		Message      string  `json:"message"`
		Status       int     `json:"status"`
		RetryAfterMs float64 `json:"retryAfterMs"`
		Response     struct {
			Body string `json:"body"`
		} `json:"response"`
	}
	if err := json.Unmarshal(raw, &wire); err != nil {
		return api.Error{}, err
	}
	if wire.Type == "" {
		return api.Error{}, errors.New(`the error has no "type"`)
	}
	class := cmp.Or(sureTypes[wire.Type], wire.Type)
	if strings.HasPrefix(class, "tool.") { // its words are a tool's, or the model's
		class = "StructuredOutputError"
	}
	failure := api.Error{Name: class, Data: api.ErrorData{Message: wire.Message, StatusCode: wire.Status, ResponseBody: wire.Response.Body}}
	if wire.RetryAfterMs > 0 {
		failure = withHeader(failure, "retry-after-ms", strconv.FormatFloat(wire.RetryAfterMs, 'f', -1, 64))
	}
	return failure, nil
}
