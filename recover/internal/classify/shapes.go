package classify

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// retryWaitClass marks the message of a wait. It is no class of OpenCode's.
const retryWaitClass = "RetryWait"

// FromRetryWait returns the failure behind a retry wait of OpenCode 1, which
// announces its waits with the message alone. With no status to go by, a
// message that names no cause is taken for an outage while the wait lasts.
func FromRetryWait(message string) api.Error {
	return api.Error{Name: retryWaitClass, Data: api.ErrorData{Message: message}}
}

// FromOpenCode2 converts an error of OpenCode 2, as its events and messages hold it.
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
	failure := api.Error{Name: "APIError", Data: api.ErrorData{Message: wire.Message, StatusCode: wire.Status, ResponseBody: wire.Response.Body}}
	if wire.Type == "aborted" {
		failure.Name = "MessageAbortedError"
	}
	if wire.RetryAfterMs > 0 {
		failure.Data.ResponseHeaders = map[string]string{"retry-after-ms": strconv.FormatFloat(wire.RetryAfterMs, 'f', -1, 64)}
	}
	return failure, nil
}
