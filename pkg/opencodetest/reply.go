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
	// Finish replaces the usual finish reason, for example with "length" or "content_filter".
	Finish string
	// InputTokens and OutputTokens are the usage to report, 10 and 5 if zero.
	// 10,000 tokens of either kind cost one dollar.
	InputTokens, OutputTokens int
}

// Call is one tool call, with its input as JSON. OpenCode runs it as soon as
// that is whole, so a cut-off input is a call that never ran.
// OpenCode 1's names serve for both generations: the model renames "bash",
// "task", "subagent_type", "task_id" and "filePath" when OpenCode 2 is asking.
type Call struct{ Tool, Input string }

// Bash returns a call of the shell tool.
func Bash(command string) Call {
	return Call{"bash", fmt.Sprintf(`{"command": %s, "description": "Scripted"}`, quote(command))}
}

// Subagent returns a call that gives prompt to a subagent, such as "general" or "pinned".
func Subagent(agent, prompt string) Call {
	return Call{"task", fmt.Sprintf(`{"description": "Look", "prompt": %s, "subagent_type": %s}`, quote(prompt), quote(agent))}
}

// With returns the call with one more input, whose value is given as JSON.
func (c Call) With(name, value string) Call {
	return Call{c.Tool, fmt.Sprintf("%s, %s: %s}", strings.TrimSuffix(c.Input, "}"), quote(name), value)}
}

// Question returns a call that asks the user to answer yes or no.
func Question(text string) Call {
	const options = `[{"label": "Yes", "description": "Go on"}, {"label": "No", "description": "Stop"}]`
	return Call{"question", fmt.Sprintf(`{"questions": [{"question": %s, "header": "Question", "options": %s}]}`, quote(text), options)}
}

// callsFor2 gives calls the names that OpenCode 2 has for their tools and inputs.
func callsFor2(calls []Call) (renamed []Call) {
	tools := map[string]string{"bash": "shell", "task": "subagent"}
	inputs := strings.NewReplacer(`"subagent_type":`, `"agent":`, `"task_id":`, `"sessionID":`, `"filePath":`, `"path":`)
	for _, call := range calls {
		renamed = append(renamed, Call{cmp.Or(tools[call.Tool], call.Tool), inputs.Replace(call.Input)})
	}
	return renamed
}

// Failure returns an HTTP error. OpenCode retries 408, 409, 429 and 5xx itself.
// OpenCode 1 does so five times, each after retryAfter; 0 leaves the wait to it (70 s in all).
// OpenCode 2 does so ten times (90 s in all), and retryAfter only makes its waits longer.
func Failure(status int, message string, retryAfter time.Duration) Reply {
	reply := Reply{Status: status, Error: fmt.Sprintf(`{"message": %s}`, quote(message)), Header: http.Header{}}
	if retryAfter > 0 {
		reply.Header.Set("retry-after-ms", fmt.Sprint(retryAfter.Milliseconds()))
	}
	return reply
}

// GatewayFailure returns an error that neither generation retries, and that opencode-turbo recovers from.
func GatewayFailure() Reply {
	return Failure(http.StatusBadRequest, "The gateway had a hiccup", 0)
}

// StreamCut is an Error that OpenCode 1 does not retry and opencode-turbo recovers from.
// OpenCode 2 continues after it by itself.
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
		send(fmt.Sprintf(`{"choices": [{"index": 0, "delta": {}, "finish_reason": %q}], "usage": {"prompt_tokens": %d, "completion_tokens": %d}}`,
			cmp.Or(r.Finish, finish, "stop"), cmp.Or(r.InputTokens, 10), cmp.Or(r.OutputTokens, 5)))
		send("[DONE]")
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
