package recover

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// startPatience is how long a server may take to start before it counts as offline.
	startPatience = 20 * time.Second
	// inFlight is how long before the last event that we heard a lost one may have happened.
	inFlight = 5 * time.Second
	// catchUpTries bounds the reads after a gap, a second apart.
	catchUpTries = 3
)

// follower feeds the engine the server's events, and reads what they leave out:
// whatever happened in a gap, and the past of a session that is new to us. It
// reads in the stream's goroutine, so that later events come after the reading.
type follower struct {
	*Supervisor
	run   *run
	began time.Time
	// folders are those in use, and whether their catalog has been read.
	folders map[string]bool
	// lastRead is the session last read for its past, so that one in vain is not read at every event.
	lastRead string
	problem  string
	online   bool
	lockPath string
	// resign gives up the lock, or the wait for it.
	resign func()
}

func newFollower(s *Supervisor, r *run) *follower {
	f := &follower{Supervisor: s, run: r, began: time.Now().Round(0), folders: map[string]bool{}, resign: func() {}}
	if s.options.Directory != "" {
		f.folders[s.options.Directory] = false
	}
	return f
}

func (f *follower) handle(event api.Event) {
	switch body := event.Body.(type) {
	case api.Connected:
		f.connected(body)
	case api.Disconnected:
		f.disconnected(body)
		return
	case api.Disposed:
		// Asking about the folder now would load it again.
		delete(f.folders, event.Directory)
	case api.PartDelta, api.SessionDeleted:
	default:
		f.readCatalog(event.Directory)
		f.introduce(event)
	}
	f.step(engine.Event(event))
}

func (f *follower) connected(connected api.Connected) {
	first := !f.online
	f.online, f.problem = true, ""
	f.log.Info("connected", "opencode", connected.Version)
	if !api.Understood(connected.Version) {
		return
	}
	if first {
		f.lockPath = f.findLock()
	}
	leads := f.elect()
	since := f.began
	if heard := connected.LastHeard.Add(-inFlight); heard.After(since) {
		since = heard
	}
	var unsettled map[string]string
	f.locked(func() { unsettled = f.engine.Unsettled() })
	if first && !leads {
		f.addCountdowns(unsettled)
	}
	for _, folder := range unsettled {
		f.folders[folder] = false
	}
	until := time.Now()
	for _, folder := range slices.Sorted(maps.Keys(f.folders)) {
		f.folders[folder] = false
		f.readCatalog(folder)
		for try := 1; f.run.ctx.Err() == nil; try++ {
			err := f.catchUp(folder, since, until, unsettled)
			if err == nil {
				break
			}
			f.log.Warn("catch-up failed", "reason", err)
			if try == catchUpTries {
				break
			}
			select {
			case <-f.run.ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

// addCountdowns adds the sessions whose recovery another wrapper is counting down to.
func (f *follower) addCountdowns(unsettled map[string]string) {
	for folder := range f.folders {
		recent, err := f.run.client.SessionsSince(f.run.ctx, folder, f.began.Add(-f.options.Settings.Recover.MaxWait))
		if err != nil {
			f.log.Warn("request failed", "reason", err)
		}
		for _, session := range recent {
			if session.Metadata.Countdown.Due.Time().After(f.began) {
				unsettled[session.ID] = folder
			}
		}
	}
}

func (f *follower) disconnected(lost api.Disconnected) {
	f.step(engine.Event{Body: lost})
	f.resign()
	down := engine.LinkDown{Link: status.Offline, Problem: "OpenCode's server cannot be reached"}
	switch {
	case errors.Is(lost.Err, opencode.ErrUnknownAPI):
		down = engine.LinkDown{Link: status.Unsupported, Problem: opencode.ErrUnknownAPI.Error()}
	case errors.Is(lost.Err, opencode.ErrUnauthorized):
		down.Problem = opencode.ErrUnauthorized.Error()
	case !f.online && time.Since(f.began) < startPatience && (f.run.sharing != Joined || errors.Is(lost.Err, context.DeadlineExceeded)):
		return
	}
	if down.Problem != f.problem {
		f.problem = down.Problem
		f.log.Warn("disconnected", "reason", lost.Err)
		f.step(down)
	}
}

// catchUp reads the sessions of a folder that may have changed between since and until.
func (f *follower) catchUp(folder string, since, until time.Time, unsettled map[string]string) error {
	ctx, client := f.run.ctx, f.run.client
	running, err := client.Running(ctx, folder)
	if err != nil {
		return err
	}
	changed, err := client.SessionsSince(ctx, folder, since)
	if err != nil {
		return err
	}
	var requests []api.Request
	if len(running) > 0 {
		if requests, err = client.Requests(ctx, folder); err != nil {
			return err
		}
	}
	ids := slices.Collect(maps.Keys(running))
	for _, session := range changed {
		ids = append(ids, session.ID)
	}
	for id, in := range unsettled {
		if in == folder {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	var failures []error
	for _, id := range slices.Compact(ids) {
		reading, err := client.Read(ctx, folder, id)
		switch _, ours := unsettled[id]; {
		case errors.Is(err, opencode.ErrNotFound):
			f.step(engine.Event{SessionID: id, Body: api.SessionDeleted{}})
		case err != nil:
			failures = append(failures, err)
		case ours || reading.Status.Running() || promptedBetween(reading, since, until):
			f.step(engine.Event{Directory: folder, SessionID: id, Body: api.CaughtUp{Reading: reading, Requests: requests, Since: since, Until: until}})
		}
	}
	return errors.Join(failures...)
}

// promptedBetween keeps out most sessions of other OpenCode processes, which
// share the database: one that ran here unseen was prompted during the gap.
func promptedBetween(reading api.Reading, since, until time.Time) bool {
	return slices.ContainsFunc(reading.Messages, func(entry api.Entry) bool {
		created := entry.Info.Time.Created.Time()
		return entry.Info.FromUser() && created.After(since) && created.Before(until)
	})
}

// introduce reads what the engine must know of a session before it gets this event of it.
func (f *follower) introduce(event api.Event) {
	var described, prompted bool
	f.locked(func() {
		if session := f.engine.Session(event.SessionID); session != nil {
			described, prompted = session.Info.ID != "", session.Prompt != nil
		}
	})
	midTurn := false
	switch body := event.Body.(type) {
	case api.SessionUpdated:
		return
	case api.StatusChanged:
		midTurn = body.Status.Type == api.Retry
	case api.MessageUpdated:
		midTurn = !body.Message.FromUser()
	case api.SessionFailed, api.RequestAsked:
		midTurn = true
	}
	ctx, client := f.run.ctx, f.run.client
	switch {
	case midTurn && !prompted && f.lastRead != event.SessionID:
		f.lastRead = event.SessionID
		if reading, err := client.Read(ctx, event.Directory, event.SessionID); err == nil {
			event.Body = api.CaughtUp{Reading: reading, Since: f.started}
			f.step(engine.Event(event))
		}
	case !described:
		if session, err := client.Session(ctx, event.Directory, event.SessionID); err == nil {
			event.Body = api.SessionUpdated{Session: session}
			f.step(engine.Event(event))
		}
	}
}

func (f *follower) readCatalog(folder string) {
	if f.folders[folder] {
		return
	}
	f.folders[folder] = true
	if len(f.options.Settings.Fallback.Models) == 0 {
		return
	}
	catalog, err := f.run.client.Catalog(f.run.ctx, folder)
	if err != nil {
		f.log.Warn("request failed", "reason", err)
		return
	}
	f.step(engine.Offered{Directory: folder, Catalog: catalog})
}
