package v2

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
)

// hideErrors takes the errors out of a page of messages, or the client would
// print the first one and exit 1. The error that ends a turn reaches it as an event.
func hideErrors(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusOK && bytes.Contains(body, []byte(`"error"`)) {
		if body, err = withoutErrors(body); err != nil {
			return err
		}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}

// withoutErrors keeps every other field, known or not.
func withoutErrors(body []byte) ([]byte, error) {
	var page map[string]json.RawMessage
	var messages []map[string]json.RawMessage
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(page["data"], &messages); err != nil {
		return nil, err
	}
	for _, message := range messages {
		if message["error"] != nil {
			delete(message, "error")
			delete(message, "finish") // or the failed step's end would be printed after the whole turn
		}
	}
	page["data"], _ = json.Marshal(messages) // they have just been decoded
	return json.Marshal(page)
}
