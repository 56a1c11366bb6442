package recover

import (
	"errors"
	"log/slog"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
)

// perform makes the request that an action stands for, and tells the engine how it went.
func (s *Supervisor) perform(r *run, action engine.Action) {
	var err error
	switch a := action.(type) {
	case engine.Probe:
		var reading api.Reading
		reading, err = r.client.Probe(r.ctx, a.Directory, a.SessionID)
		if err == nil && a.Subagent != "" {
			var running map[string]api.Status
			running, err = r.client.Running(r.ctx, a.Directory)
			reading.Status = running[a.Subagent]
		}
		s.answer(r, engine.Probed{Ref: a.Ref, Reading: reading, Failed: err != nil, Gone: errors.Is(err, opencode.ErrNotFound)})
	case engine.Post:
		err = r.client.Prompt(r.ctx, a.Directory, a.SessionID, a.Prompt)
		if err == nil && a.Fallback {
			s.logDecision(engine.Decision{Message: "Fallback prompt sent successfully", SessionID: a.SessionID, Model: a.Prompt.Model, Fallback: true})
		}
		s.answer(r, engine.Sent{Ref: a.Ref})
	case engine.Abort:
		err = r.client.Abort(r.ctx, a.Directory, a.SessionID)
		aborted := engine.Aborted{Ref: a.Ref}
		if err == nil {
			var reading api.Reading
			reading, err = r.client.Probe(r.ctx, a.Directory, a.SessionID)
			for _, entry := range reading.Messages {
				if !entry.Info.FromUser() {
					aborted.Last = entry.Info
				}
			}
		}
		s.answer(r, aborted)
	case engine.Compact:
		err = r.client.Compact(r.ctx, a.Directory, a.SessionID, a.Model, a.Auto)
	case engine.Announce:
		err = r.client.AnnounceCancel(r.ctx, a.Directory, a.SessionID, a.Cancel)
	case engine.Publish:
		err = r.client.AnnounceCountdown(r.ctx, a.Directory, a.SessionID, a.Countdown)
	case engine.Toast:
		err = r.client.Toast(r.ctx, a.Directory, a.Toast)
	}
	if err != nil && r.ctx.Err() == nil {
		s.log.Warn("request failed", "reason", err)
	}
}

// answer drops the outcome of a request that the end of the run cut short.
func (s *Supervisor) answer(r *run, input engine.Input) {
	if r.ctx.Err() == nil {
		s.step(input)
	}
}

func (s *Supervisor) logDecision(d engine.Decision) {
	s.log.Info(d.Message,
		unlessZero("session", d.SessionID), unlessZero("rule", d.Rule), unlessZero("reason", d.Reason),
		unlessZero("attempt", d.Attempt), unlessZero("wait", d.Wait.Round(time.Millisecond)),
		unlessZero("model", d.Model.String()), unlessZero("fallback", d.Fallback))
}

// unlessZero returns the empty attribute, which handlers leave out, for a zero value.
func unlessZero[T comparable](key string, value T) slog.Attr {
	var zero T
	if value == zero {
		return slog.Attr{}
	}
	return slog.Any(key, value)
}
