package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	// The number of faults from one stall of the stream to the next, and from one restart of the service to the next.
	stallEvery, restartEvery = 300, 150
	// redialDelay is a little over the wrapper's slowest redial.
	redialDelay = 2500 * time.Millisecond

	streamCut, streamStalled      = "event stream cut", "event stream stalled"
	serviceStopped, serviceKilled = "service stopped and started", "service killed and started"
)

// disturb cuts the wrapper's event stream every few seconds until ctx ends. Now and
// then it stalls the stream instead, or restarts OpenCode 2's service.
func (r *rig) disturb(ctx context.Context, part part, random *rand.Rand) error {
	pause := func(length time.Duration) bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(length):
			return true
		}
	}
	calm := r.scaled(time.Second)
	if part.optIns {
		// A gap restarts the clock of a silent model, so that has to fit between two.
		calm += r.stallTimeout()
	}
	for pause(between(random, calm, calm+2*r.scaled(time.Second))) {
		r.broken.Store(true)
		switch played, restarts := r.total(faults), r.of(stream, serviceStopped)+r.of(stream, serviceKilled); {
		case r.generation == oc.V2 && played > restarts*restartEvery:
			if err := r.restartService(restarts%2 == 1); err != nil {
				return err
			}
		case played >= (r.of(stream, streamStalled)+1)*stallEvery:
			r.count(stream, streamStalled)
			// It lasts until the wrapper has noticed by itself.
			before := r.connections()
			r.relay.Stall()
			for r.connections() == before && pause(time.Second) {
			}
		default:
			r.count(stream, streamCut)
			r.relay.Cut()
			pause(between(random, 0, r.scaled(2*time.Second)/2))
			r.relay.Mend()
		}
		pause(redialDelay)
		r.broken.Store(false)
	}
	return nil
}

// startServer starts `serve` on OpenCode 1, and the shared service on OpenCode 2.
func (r *rig) startServer(plugins *plugin.Launch) (err error) {
	// Snapshots of the project cost several runs of git for each step, and no check looks at them.
	if r.generation == oc.V2 {
		r.Env = append(r.Env, `OPENCODE_CONFIG_CONTENT={"snapshots": false}`)
		r.server, err = r.StartService()
	} else {
		// The server has our plugin, as under the TUI and `run`. Without it, whether a
		// crossing prompt lets a tool run as the earlier agent would be a matter of chance.
		r.Env = append(r.Env, fmt.Sprintf(`OPENCODE_CONFIG_CONTENT={"snapshot": false, "plugin": [%q]}`, plugins.ServerPlugin()))
		r.server, err = r.Serve(r.OpenCode)
	}
	if err == nil {
		r.relay = oc.NewRelay(r.server)
	}
	return err
}

// restartService stops or kills the service, and starts it again on the same port. The users wait meanwhile.
func (r *rig) restartService(kill bool) (err error) {
	r.restarting.Lock()
	defer r.restarting.Unlock()
	defer func(began time.Time) { r.restarted, r.downtime = time.Now(), r.downtime+time.Since(began) }(time.Now())
	if kill {
		r.count(stream, serviceKilled)
		err = killService(r.server)
	} else {
		r.count(stream, serviceStopped)
		err = r.StopService()
	}
	if err != nil {
		return err
	}
	started, err := r.StartService()
	if err != nil {
		return err
	}
	r.server = started
	return r.publishRelay()
}

func killService(server *oc.Server) error {
	answer, err := server.Call("GET", "/api/info", "")
	if err != nil {
		return err
	}
	var info struct{ PID int }
	if err := json.Unmarshal(answer, &info); err != nil {
		return err
	}
	if info.PID <= 0 {
		return os.ErrProcessDone
	}
	process, err := os.FindProcess(info.PID)
	if err != nil {
		return err
	}
	return process.Kill()
}

// uptime returns how long the run has lasted, less its restarts.
func (r *rig) uptime() time.Duration {
	r.restarting.RLock()
	defer r.restarting.RUnlock()
	return time.Since(r.began) - r.downtime
}

// onServer makes a user's calls, once any restart is over.
func onServer[T any](r *rig, calls func(*oc.Server) (T, error)) (T, error) {
	r.restarting.RLock()
	defer r.restarting.RUnlock()
	return calls(r.server)
}
