package opencodetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Reply is what the model does with one request: an HTTP error if Status is
// set, else a stream of Thought, Text and Calls, in that order.
type Reply struct {
	Status int
	Header http.Header
	// Error is the provider's error object as JSON. Without a Status it ends the stream.
	Error string

	Thought, Text string
	Calls         []Call
	// Pace is the pause before each word.
	Pace time.Duration
	// Before and Hold, if set, run before the first byte and before the ending.
	// Their context ends when OpenCode hangs up.
	Before, Hold func(context.Context)
	// Reset ends the stream by dropping the connection, Unfinished by closing
	// it with no finish reason.
	Reset, Unfinished bool
}

// Call is one tool call, with its input as JSON. OpenCode runs it as soon as
// that is whole, so a cut-off input is a call that never ran.
type Call struct{ Tool, Input string }

// Bash returns a call of the shell tool.
func Bash(command string) Call {
	return Call{"bash", fmt.Sprintf(`{"command": %s, "description": "Scripted"}`, quote(command))}
}

// Failure returns an HTTP error. OpenCode retries 408, 409, 429 and 5xx five
// times itself, each after retryAfter; 0 leaves the wait to OpenCode (70 s in all).
func Failure(status int, message string, retryAfter time.Duration) Reply {
	reply := Reply{Status: status, Error: fmt.Sprintf(`{"message": %s}`, quote(message)), Header: http.Header{}}
	if retryAfter > 0 {
		reply.Header.Set("retry-after-ms", fmt.Sprint(retryAfter.Milliseconds()))
	}
	return reply
}

// StreamCut is an Error that OpenCode does not retry and opencode-turbo recovers from.
const StreamCut = `{"code": "stream_read_error", "message": "stream closed before the response was complete"}`

// Forever is a Hold that lasts until OpenCode hangs up.
func Forever(ctx context.Context) { <-ctx.Done() }

func (r Reply) write(ctx context.Context, w http.ResponseWriter) {
	if r.Before != nil {
		r.Before(ctx)
	}
	for name, values := range r.Header {
		w.Header()[name] = values
	}
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.Status)
		fmt.Fprintf(w, `{"error": %s}`, r.Error)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(data string) {
		fmt.Fprintf(w, "data: %s\n\n", data)
		http.NewResponseController(w).Flush()
	}
	delta := func(fields string) { send(`{"choices": [{"index": 0, "delta": {` + fields + `}}]}`) }
	words := func(field, text string) {
		for word := range strings.SplitAfterSeq(text, " ") {
			if word != "" && ctx.Err() == nil {
				time.Sleep(r.Pace)
				delta(quote(field) + ": " + quote(word))
			}
		}
	}
	delta(`"role": "assistant"`)
	words("reasoning_content", r.Thought)
	words("content", r.Text)
	finish := ""
	for i, call := range r.Calls {
		finish = "tool_calls"
		delta(fmt.Sprintf(`"tool_calls": [{"index": %d, "id": "call_%s", "type": "function", "function": {"name": %s, "arguments": %s}}]`,
			i, rand.Text(), quote(call.Tool), quote(call.Input)))
	}
	if r.Hold != nil {
		r.Hold(ctx)
	}
	switch {
	case r.Reset:
		panic(http.ErrAbortHandler)
	case r.Error != "":
		send(`{"error": ` + r.Error + `}`)
	case !r.Unfinished:
		send(fmt.Sprintf(`{"choices": [{"index": 0, "delta": {}, "finish_reason": %q}], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}`, cmp.Or(finish, "stop")))
		send("[DONE]")
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
