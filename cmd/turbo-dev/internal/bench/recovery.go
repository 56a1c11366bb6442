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
	const longSession = 2000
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
		return []oc.Reply{{Text: "Half a sen", Error: oc.StreamCut}, {Text: "tence."}}[r.Number%2]
	})

	long, err := server.NewSession("long")
	for n := 0; n < longSession && err == nil; n++ {
		_, err = server.Call("POST", "/session/"+long+"/message", `{"noReply": true, "parts": [{"type": "text", "text": "An earlier message."}]}`)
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

func failOnce(server *oc.Server, relay *oc.Relay, session string) (time.Duration, error) {
	before := len(relay.Prompts(session))
	if err := server.Prompt(session, "flaky"); err != nil {
		return 0, err
	}
	// Nothing asks the server until the post, which would slow the wrapper's read.
	if !oc.Poll(func() bool { return len(relay.Prompts(session)) > before }) || !oc.Poll(func() bool {
		last, _ := server.LastMessage(session)
		return last.Finish == "stop" && last.Completed()
	}) {
		return 0, errors.New("the turn was not recovered")
	}
	history, err := server.Messages(session)
	if err != nil {
		return 0, err
	}
	time.Sleep(500 * time.Millisecond) // OpenCode tidies up after a turn
	failed := history[len(history)-3].Info
	return relay.Prompts(session)[before].Sub(failed.Time.Completed.Time()), nil
}
