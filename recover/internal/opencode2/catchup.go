package opencode2

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// catchUp covers all folders, but for the sessions that were prompted in the gap
// and have ended. A user's OpenCode processes share one database, so outside the
// folder that was asked for, such a session is ours to show only on the service.
func (a *adapter) catchUp(ctx context.Context, directory string, order fact.CatchUp) error {
	// A service that has restarted is resuming these already, so this comes first.
	for _, id := range order.Ours {
		if err := a.giveEnvironment(ctx, id); err != nil {
			a.log.Warn("a session was not given its environment", "session", id, "reason", err)
		}
	}
	var since time.Time
	a.locked(func() { since = moment.Later(moment.Earliest(order.Since, a.gapStart), a.started) })
	active, err := a.api.Active(ctx)
	if err != nil {
		return err
	}
	recent, err := a.api.RecentSessions(ctx, since)
	if err != nil {
		return err
	}
	name, _ := a.client.Name()
	wanted := slices.Clone(order.Sessions)
	if !order.SkipOthers {
		wanted = slices.AppendSeq(wanted, maps.Keys(active))
	}
	a.locked(func() {
		for id, s := range a.sessions {
			if s.phase != ended || len(s.shells) > 0 {
				wanted = append(wanted, id)
			}
		}
		for _, info := range recent {
			changed := !max(info.Time.Updated, info.Time.Idle).Time().Before(since)
			ours := name == v2.ServiceName || info.Location.Directory == directory || a.sessions[info.ID] != nil
			countsDown, lent := info.Metadata.Countdown.Due.Time().After(time.Now()), info.Metadata.Loan.Version != 0
			matters := countsDown || lent || changed && ours
			if order.SkipOthers {
				matters = lent && !countsDown && !active[info.ID]
			}
			if matters {
				wanted = append(wanted, info.ID)
			}
		}
	})
	// Newer sessions have lower ids, so this reads subagents before their parents, which must never seem to have ended without them.
	slices.Sort(wanted)
	for _, id := range slices.Compact(wanted) {
		if err := a.refresh(ctx, id, since); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			a.loadFailed(id, directory, err)
		}
	}
	a.locked(func() { a.gapStart = time.Time{} })
	return nil
}

// handOverTimeout is the longest that a job is taken to be between one wrapper and the next.
const handOverTimeout = time.Minute

func (a *adapter) loadAsAsked(ctx context.Context, id string, order fact.Load) error {
	if order.OnlyIfSubagent {
		if info, err := a.api.Session(ctx, id); err != nil || info.ParentID == "" {
			return err
		}
	}
	return a.loadFamily(ctx, id)
}

// loadFamily is load, after the session's subagents that run, count down or have just ended.
// Without them, a job whose parent has answered would seem to be over until they are read.
func (a *adapter) loadFamily(ctx context.Context, id string) error {
	if err := a.refreshSubagents(ctx, id); err != nil {
		return err
	}
	return a.load(ctx, id)
}

func (a *adapter) refreshSubagents(ctx context.Context, id string) error {
	children, err := a.api.Children(ctx, id)
	if err != nil || len(children) == 0 {
		return err
	}
	active, err := a.api.Active(ctx)
	if err != nil {
		return err
	}
	for _, child := range children {
		countsDown := child.Metadata.Countdown.Due.Time().After(time.Now())
		justEnded := time.Since(child.Time.Idle.Time()) < handOverTimeout
		if matters := active[child.ID] || countsDown || justEnded; !matters || child.ParentID != id {
			continue
		}
		if err := a.refreshSubagents(ctx, child.ID); err != nil {
			return err
		}
		if err := a.refresh(ctx, child.ID, time.Time{}); err != nil && !errors.Is(err, v2.ErrNoSession) {
			return err
		}
	}
	return nil
}

func (a *adapter) loadFailed(id, directory string, err error) {
	a.locked(func() {
		if errors.Is(err, v2.ErrNoSession) {
			a.forget(id)
			a.say(id, fact.Deleted{})
			return
		}
		a.log.Info("a session was not read", "session", id, "reason", err)
		a.session(id).knowledge = requested
		a.say(id, fact.Unread{Directory: directory})
	})
}
