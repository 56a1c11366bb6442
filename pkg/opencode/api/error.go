package api

// Error is a failure as OpenCode reports it on a session or a message.
type Error struct {
	// Name is OpenCode's class: APIError, UnknownError, MessageAbortedError and so on.
	Name string    `json:"name"`
	Data ErrorData `json:"data"`
}

// ErrorData holds the details of an Error. Only an APIError has more than a Message.
type ErrorData struct {
	Message         string            `json:"message"`
	StatusCode      int               `json:"statusCode,omitempty"`
	ResponseHeaders map[string]string `json:"responseHeaders,omitempty"`
	ResponseBody    string            `json:"responseBody,omitempty"`
}

// Aborted reports whether the turn was stopped rather than failed. It is false for nil.
func (e *Error) Aborted() bool { return e != nil && e.Name == "MessageAbortedError" }
