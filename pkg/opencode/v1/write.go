package v1

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Prompt posts a message and returns before it is stored. Posting it again
// after its turn was stopped, or failed, starts that turn again.
func (c *Client) Prompt(ctx context.Context, directory, id string, prompt Prompt) error {
	if prompt.Parts == nil {
		prompt.Parts = []PromptPart{}
	}
	return c.write(ctx, route{method: http.MethodPost, path: sessionPath(id) + "/prompt_async", directory: directory, body: prompt})
}

// Compact compacts a session and, if auto, goes on with its work. It returns
// when all of that is done, so only ctx bounds it.
func (c *Client) Compact(ctx context.Context, directory, id string, model api.Model, auto bool) error {
	body := struct {
		api.Model
		Auto bool `json:"auto"`
	}{model, auto}
	response, err := c.Send(ctx, route{method: http.MethodPost, path: sessionPath(id) + "/summarize", directory: directory, body: body}.request())
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Abort ends whatever turn runs in the session when the request arrives.
func (c *Client) Abort(ctx context.Context, directory, id string) error {
	return c.write(ctx, route{method: http.MethodPost, path: sessionPath(id) + "/abort", directory: directory})
}

// echoCommand begins the name of a TUI command that does not exist, and so does nothing.
const echoCommand = "opencode-turbo.echo."

// Echo has the server send Echoed with that token, after every event so far. Nothing is stored.
func (c *Client) Echo(ctx context.Context, directory, token string) error {
	var event struct {
		Type       string `json:"type"`
		Properties struct {
			Command string `json:"command"`
		} `json:"properties"`
	}
	event.Type, event.Properties.Command = "tui.command.execute", echoCommand+token
	return c.write(ctx, route{method: http.MethodPost, path: "/tui/publish", directory: directory, body: event})
}

// Toast shows a notice in the TUIs that are open on a folder.
func (c *Client) Toast(ctx context.Context, directory string, toast Toast) error {
	return c.write(ctx, route{method: http.MethodPost, path: "/tui/show-toast", directory: directory, body: toast})
}

// AnnounceCancel stores cancel in the session's metadata, which every client is told of.
func (c *Client) AnnounceCancel(ctx context.Context, directory, id string, cancel api.Cancel) error {
	return setMetadata(ctx, c, directory, id, "opencodeTurboCancel", cancel)
}

// AnnounceCountdown stores countdown in the session's metadata.
func (c *Client) AnnounceCountdown(ctx context.Context, directory, id string, countdown api.Countdown) error {
	return setMetadata(ctx, c, directory, id, "opencodeTurboCountdown", countdown)
}

// setMetadata reads the other keys first, since OpenCode replaces the whole object.
func setMetadata[T any](ctx context.Context, c *Client, directory, id, key string, value T) error {
	c.patching.Lock()
	defer c.patching.Unlock()
	type document struct {
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
	session, err := get[document](ctx, c, route{path: sessionPath(id), directory: directory})
	if err != nil {
		return err
	}
	if session.Metadata == nil {
		session.Metadata = map[string]json.RawMessage{}
	}
	if session.Metadata[key], err = json.Marshal(value); err != nil {
		return err
	}
	return c.write(ctx, route{method: http.MethodPatch, path: sessionPath(id), directory: directory, body: session})
}

func (c *Client) write(ctx context.Context, r route) error {
	_, err := get[json.RawMessage](ctx, c, r)
	return err
}
