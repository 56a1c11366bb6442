package main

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

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// settings shorten the waits, and change no rule.
const settings = `{
  "recover": {"baseDelayMs": 200, "maxDelayMs": 2000},
  "fallback": {"enabled": %t, "fallbackModel": ["test/spare", "test/reserve"], "cooldownMs": 2000}
}`

// stallEvery is the number of faults from one stall of the stream to the next. Each lasts 30 s.
const stallEvery = 200

type size struct {
	seed             uint64
	faults, sessions int
}

// rig is one OpenCode server. Users reach it directly, and the wrapper through the relay.
type rig struct {
	*oc.Bed
	server *oc.Server
	client *opencode.Client
	relay  *oc.Relay
	// broken is set while the wrapper may be missing events.
	broken atomic.Bool
	*tally
}

// soak plays half of the faults without fallback, and half with it.
func soak(size size, progress io.Writer) (*tally, error) {
	bed, err := oc.NewBed("", progress)
	if err != nil {
		return nil, err
	}
	defer bed.Close()
	r := &rig{Bed: bed, tally: newTally(progress)}
	if r.server, err = bed.Serve(bed.OpenCode); err != nil {
		return nil, err
	}
	defer r.server.Close()
	if r.client, err = opencode.NewClient(opencode.Server{URL: r.server.URL, Password: oc.Password}, nil); err != nil {
		return nil, err
	}
	r.relay = oc.NewRelay(r.server)
	defer r.relay.Close()

	random := rand.New(rand.NewPCG(size.seed, 0))
	for _, fallback := range []bool{false, true} {
		if err := r.half(size, fallback, random); err != nil {
			return nil, err
		}
	}
	if len(r.violations) > 0 {
		kept := filepath.Join(os.TempDir(), fmt.Sprintf("turbo-soak-%d.log", os.Getpid()))
		fmt.Fprintln(progress, "The wrapper's log is in", kept)
		return r.tally, os.WriteFile(kept, []byte(r.Log("auto-recover.log")), 0o600)
	}
	return r.tally, nil
}

func (r *rig) half(size size, fallback bool, random *rand.Rand) error {
	if err := r.WriteConfig("turbo.jsonc", fmt.Sprintf(settings, fallback)); err != nil {
		return err
	}
	stop, err := r.Watch(r.relay.URL)
	if err != nil {
		return err
	}
	defer stop()

	users := make([]*user, size.sessions)
	for i := range users {
		users[i] = &user{rig: r, name: fmt.Sprintf("user-%t-%d", fallback, i)}
	}
	for planned, next := 0, 0; 2*planned < size.faults; next++ {
		story := newEpisode(random, fallback)
		planned += len(story.faults)
		users[next%len(users)].episodes = append(users[next%len(users)].episodes, story)
	}

	ctx, calm := context.WithCancel(context.Background())
	var breaking, working sync.WaitGroup
	breakSeed := random.Uint64()
	breaking.Go(func() { r.breakStream(ctx, rand.New(rand.NewPCG(breakSeed, 0))) })
	failures := make([]error, len(users))
	for i, user := range users {
		working.Go(func() { failures[i] = user.work() })
	}
	working.Wait()
	calm()
	breaking.Wait()
	return errors.Join(failures...)
}

// breakStream cuts the wrapper's event stream every few seconds, and now and then stalls it.
func (r *rig) breakStream(ctx context.Context, random *rand.Rand) {
	pause := func(length time.Duration) bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(length):
			return true
		}
	}
	for pause(between(random, time.Second, 15*time.Second)) {
		r.broken.Store(true)
		if r.total(faults) >= (r.of(stream, "stalled")+1)*stallEvery {
			r.count(stream, "stalled")
			r.relay.Stall()
			pause(30 * time.Second) // until the wrapper has noticed by itself
		} else {
			r.count(stream, "cut")
			r.relay.Cut()
			pause(between(random, 0, 4*time.Second))
			r.relay.Mend()
		}
		pause(2500 * time.Millisecond) // its slowest redial
		r.broken.Store(false)
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
