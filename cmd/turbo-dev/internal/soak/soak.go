package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// plan says what to play.
type plan struct {
	generation       oc.Generation
	seed             uint64
	faults, sessions int
	// timeout is how long a user waits for any one thing. It has to cover a stalled stream and a server that is far behind.
	timeout time.Duration
}

// scaled lengthens a time by the number of sessions, since each one makes the server slower.
func (p plan) scaled(least time.Duration) time.Duration {
	return (least + time.Duration(p.sessions)*150*time.Millisecond).Truncate(time.Second)
}

// countdownDelay leaves a user time to act. It is no longer than a wait that moves a turn to a fallback.
func (p plan) countdownDelay() time.Duration { return min(p.scaled(3*time.Second), 10*time.Second) }

// stallTimeout is the setting recover.stallAfterMs.
func (p plan) stallTimeout() time.Duration { return p.scaled(5 * time.Second) }

// part is a share of the faults that is played with the same settings.
type part struct {
	name string
	// optIns turns on nudges, and the interrupting of stalls and loops.
	fallback, optIns bool
}

var parts = []part{{name: "plain"}, {name: "fallback", fallback: true}, {name: "optins", fallback: true, optIns: true}}

// rig is one OpenCode server. Users reach it directly, and the wrapper through the relay.
type rig struct {
	plan
	*oc.Bed
	*tally
	relay *oc.Relay
	// wrapper is that of the part being played.
	wrapper wrapper

	// restarting is held while OpenCode 2's service is down. It guards server, the end of the newest restart, and the length of them all.
	restarting sync.RWMutex
	server     *oc.Server
	restarted  time.Time
	downtime   time.Duration
	// broken is set while the wrapper may be missing events.
	broken atomic.Bool
}

// soak plays each part in turn. If ctx ends first, it tidies up and ends the process.
func soak(ctx context.Context, plan plan, progress io.Writer) (*tally, error) {
	// On OpenCode 2 the supervisor runs in this process, so there is nothing to build.
	bed, err := plan.generation.NewBed(map[oc.Generation]string{oc.V2: "unused"}[plan.generation], progress)
	if err != nil {
		return nil, err
	}
	defer bed.Close()
	plugins, err := plugin.NewLaunch(os.Getenv)
	if err != nil {
		return nil, err
	}
	defer plugins.Close()
	// OpenCode 2's service would outlive Ctrl+C.
	defer context.AfterFunc(ctx, func() {
		bed.Close()
		plugins.Close()
		os.Exit(1)
	})()
	r := &rig{plan: plan, Bed: bed, tally: newTally(progress)}
	if err := r.startServer(plugins); err != nil {
		return nil, err
	}
	defer r.server.Close()
	defer r.relay.Close()

	random := rand.New(rand.NewPCG(plan.seed, 0))
	var users []*user
	for _, part := range parts {
		cast := r.cast(part, random)
		users = append(users, cast...)
		if err := r.playPart(part, cast, random.Uint64()); err != nil {
			return nil, err
		}
	}
	// These come last, so that every supervisor and every restart has had its chance to touch them.
	for _, user := range users {
		if err := user.checkUnwrapped(); err != nil {
			return nil, err
		}
	}
	if len(r.violations) > 0 {
		kept := filepath.Join(os.TempDir(), fmt.Sprintf("turbo-soak-%s-%d.log", plan.generation, os.Getpid()))
		fmt.Fprintln(progress, "The wrapper's log is in", kept)
		return r.tally, os.WriteFile(kept, []byte(r.Log(logName)), 0o600)
	}
	return r.tally, nil
}

// cast deals a part's episodes out to its users.
func (r *rig) cast(part part, random *rand.Rand) []*user {
	users := make([]*user, r.sessions)
	for i := range users {
		users[i] = &user{rig: r, part: part, name: fmt.Sprintf("user-%s-%d", part.name, i)}
	}
	for planned, next := 0, 0; len(parts)*planned < r.faults; next++ {
		story := newEpisode(random, r.generation, part)
		planned += len(story.faults)
		users[next%len(users)].episodes = append(users[next%len(users)].episodes, story)
	}
	return users
}

func (r *rig) playPart(part part, users []*user, seed uint64) (err error) {
	if r.generation == oc.V2 {
		r.wrapper, err = r.supervise(part)
	} else {
		r.wrapper, err = r.watch(part)
	}
	if err != nil {
		return err
	}
	ctx, calm := context.WithCancel(context.Background())
	var breaking, working sync.WaitGroup
	breaking.Go(func() { err = r.disturb(ctx, part, rand.New(rand.NewPCG(seed, 0))) })
	failures := make([]error, len(users))
	for i, user := range users {
		working.Go(func() { failures[i] = user.work() })
	}
	working.Wait()
	calm()
	breaking.Wait()
	return errors.Join(append(failures, err, r.wrapper.end())...)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
