//go:build linux

package bench

import (
	"errors"
	"fmt"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// recovery times from the failed message's completion, by OpenCode's own stamp,
// to the arrival of the wrapper's post at a relay in front of the server.
func (b bench) recovery() ([]figure, error) {
	server, err := b.Serve(b.OpenCode)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	relay := oc.NewRelay(server)
	defer relay.Close()
	stop, err := b.Watch(relay.URL)
	if err != nil {
		return nil, err
	}
	defer stop()
	b.Model.Script("flaky", func(r oc.Request) oc.Reply {
		return []oc.Reply{oc.GatewayFailure(), {Text: "The answer."}}[r.Number%2]
	})

	long, err := server.NewSession("long")
	for n := 0; n < 2000 && err == nil; n++ {
		err = addMessage(server, long, "An earlier message.")
	}
	if err != nil {
		return nil, err
	}
	var inShort, inLong []time.Duration
	for range 41 {
		short, err := server.NewSession("short")
		if err != nil {
			return nil, err
		}
		quick, shortErr := failOnce(server, relay, short)
		slow, longErr := failOnce(server, relay, long)
		if err := errors.Join(shortErr, longErr); err != nil {
			return nil, err
		}
		inShort, inLong = append(inShort, quick), append(inLong, slow)
	}
	return []figure{{
		"Failed message to continuation",
		fmt.Sprintf("%s; after 2,000 messages %s", millis(median(inShort)), millis(median(inLong))),
		"both under 50 ms", max(median(inShort), median(inLong)) < 50*time.Millisecond,
	}}, nil
}

// addMessage stores a message that starts no turn. OpenCode 2 keeps it in the inbox until the next one.
func addMessage(server *oc.Server, session, text string) error {
	path, body := "/session/"+session+"/message", `{"noReply": true, "parts": [{"type": "text", "text": %q}]}`
	if server.Generation == oc.V2 {
		path, body = "/api/session/"+session+"/synthetic", `{"resume": false, "text": %q}`
	}
	_, err := server.Call("POST", path, fmt.Sprintf(body, text))
	return err
}

func failOnce(server *oc.Server, relay *oc.Relay, session string) (time.Duration, error) {
	before := len(relay.Prompts(session))
	if err := server.Prompt(session, "flaky"); err != nil {
		return 0, err
	}
	// Nothing asks the server until the post, which would slow the wrapper's read.
	var history []oc.Message
	answered := func() bool {
		history, _ = server.History(session)
		return len(history) > 2 && history[len(history)-1].Completed != 0 && history[len(history)-2].Role == oc.FromWrapper
	}
	if !oc.Poll(func() bool { return len(relay.Prompts(session)) > before }) || !oc.Poll(answered) {
		return 0, errors.New("the turn was not recovered")
	}
	time.Sleep(500 * time.Millisecond) // OpenCode tidies up after a turn
	failed := history[len(history)-3]
	return relay.Prompts(session)[before].Sub(failed.Completed.Time()), nil
}
