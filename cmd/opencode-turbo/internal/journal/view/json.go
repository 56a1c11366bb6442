package view

import (
	"encoding/json"
	"io"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// The types in this file are the documented output of --json. They are apart from
// the stored ones, so that the journal's format can change while they do not.

type sessionJSON struct {
	Session     string        `json:"session"`
	Prompt      string        `json:"prompt"`
	Title       string        `json:"title"`
	Folder      string        `json:"folder"`
	State       journal.State `json:"state"`
	NeedsUser   bool          `json:"needsUser"`
	Started     time.Time     `json:"started"`
	Since       time.Time     `json:"since"`
	Model       string        `json:"model"`
	Round       int           `json:"round,omitzero"`
	MaxRounds   int           `json:"maxRounds,omitzero"`
	Cause       string        `json:"cause,omitzero"`
	Warning     string        `json:"warning,omitzero"`
	Remarks     []string      `json:"remarks,omitempty"`
	NextStep    string        `json:"nextStep,omitzero"`
	Attempt     int           `json:"attempt,omitzero"`
	MaxAttempts int           `json:"maxAttempts,omitzero"`
	Next        time.Time     `json:"next,omitzero"`
	Live        bool          `json:"live"`
	Mode        string        `json:"mode"`
	PID         int           `json:"pid,omitzero"`
	Generation  int           `json:"generation"`
	Open        string        `json:"open"`
}

type turnJSON struct {
	sessionJSON
	Ended      time.Time     `json:"ended,omitzero"`
	Recoveries int           `json:"recoveries"`
	Cost       float64       `json:"cost"`
	Timeline   []spanJSON    `json:"timeline"`
	Failures   []failureJSON `json:"failures"`
	Models     []usageJSON   `json:"models"`
	Files      []string      `json:"files"`
}

type spanJSON struct {
	Kind journal.SpanKind `json:"kind"`
	From time.Time        `json:"from"`
	To   time.Time        `json:"to"`
}

type failureJSON struct {
	At           time.Time `json:"at"`
	Model        string    `json:"model"`
	Cause        string    `json:"cause"`
	Response     string    `json:"response"`
	RepeatsTools bool      `json:"repeatsTools"`
}

type usageJSON struct {
	Model  string  `json:"model"`
	TimeMs int64   `json:"timeMs"`
	Steps  int     `json:"steps"`
	Input  int     `json:"inputTokens"`
	Output int     `json:"outputTokens"`
	Cost   float64 `json:"cost"`
}

type limitJSON struct {
	Model  string    `json:"model"`
	Cause  string    `json:"cause"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	Stated bool      `json:"stated"`
}

// StatusJSON writes the output of `turbo status --json`.
func StatusJSON(out io.Writer, listed journal.Status) error {
	limits := convert(listed.Limits, func(l status.Limit) limitJSON {
		return limitJSON{l.Model.String(), l.Cause, l.Since, l.Until, l.Stated}
	})
	return writeJSON(out, struct {
		Sessions []sessionJSON `json:"sessions"`
		Limits   []limitJSON   `json:"limits"`
	}{convert(listed.Sessions, sessionToJSON), limits})
}

// ReportJSON writes the output of `turbo report --json`.
func ReportJSON(out io.Writer, stories []journal.Story) error {
	return writeJSON(out, map[string][]turnJSON{"turns": convert(stories, storyToJSON)})
}

func writeJSON[T any](out io.Writer, document T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

func sessionToJSON(s journal.Session) sessionJSON {
	out := sessionJSON{
		Session: s.Session, Prompt: s.Prompt, Title: s.Title, Folder: s.Folder,
		State: s.State, NeedsUser: s.State.NeedsUser(), Started: s.Started, Since: s.Since, Model: s.Model,
		Round: s.Round, MaxRounds: s.MaxRounds, Cause: s.Cause, Warning: s.Warning, Remarks: s.Remarks, NextStep: s.NextStep,
		Attempt: s.Attempt, MaxAttempts: s.MaxAttempts, Next: s.Next,
		Live: s.Live, Mode: s.Wrapper.Mode, Generation: s.Wrapper.Server.Generation, Open: s.OpenCommand(""),
	}
	if s.Live {
		out.PID = s.Wrapper.PID
	}
	return out
}

func storyToJSON(story journal.Story) turnJSON {
	out := turnJSON{
		sessionJSON: sessionToJSON(story.Session), Recoveries: story.Recoveries, Cost: story.Cost,
		Files:    append([]string{}, story.Files...),
		Timeline: convert(story.Timeline, func(span journal.Span) spanJSON { return spanJSON(span) }),
		Failures: convert(story.Failures, func(f journal.TimedFailure) failureJSON {
			return failureJSON{f.At, f.Model, f.Cause, f.Response, f.RepeatsTools}
		}),
		Models: convert(story.Models, func(u journal.Usage) usageJSON {
			return usageJSON{u.Model, u.Time.Milliseconds(), u.Steps, u.Input, u.Output, u.Cost}
		}),
	}
	if !story.State.InTurn() {
		out.Ended = story.Since
	}
	return out
}

// convert never returns nil, which JSON would write as null.
func convert[From, To any](list []From, one func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = one(item)
	}
	return converted
}
