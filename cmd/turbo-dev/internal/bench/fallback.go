//go:build linux

package bench

import (
	"errors"
	"fmt"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// fallback times from a request that is refused with an hour's Retry-After to the fallback's first request.
// That is the longest way, since OpenCode's wait has to be interrupted first.
func (b bench) fallback() ([]figure, error) {
	if err := b.WriteConfig("turbo.jsonc", `{"fallback": {"fallbackModel": "test/spare"}}`); err != nil {
		return nil, err
	}
	server, err := b.Serve(b.OpenCode)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	stop, err := b.Watch(server.URL)
	if err != nil {
		return nil, err
	}
	defer stop()
	var samples []time.Duration
	for round := range 21 {
		name := fmt.Sprint("limited", round)
		b.Model.Play(name, oc.Failure(429, "Rate limit exceeded", time.Hour), oc.Reply{Text: "Done."})
		session, err := server.NewSession(name)
		if err == nil {
			err = server.Prompt(session, name)
		}
		if err != nil {
			return nil, err
		}
		if !oc.Poll(func() bool { return len(b.Model.Requests(name)) > 1 }) || b.Model.Requests(name)[1].Model != "spare" {
			return nil, errors.New("the fallback did not take over")
		}
		requests := b.Model.Requests(name)
		samples = append(samples, requests[1].At.Sub(requests[0].At))
		time.Sleep(500 * time.Millisecond) // OpenCode tidies up after a turn
	}
	return []figure{{"A rate limit to the fallback's request", millis(median(samples)), "under 250 ms", median(samples) < 250*time.Millisecond}}, nil
}
