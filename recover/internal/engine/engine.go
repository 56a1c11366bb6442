package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// keptSessions bounds the memory of a server that runs for months. Past it the
// longest idle sessions are forgotten, and read again if they come to life.
const keptSessions = 500

// Engine holds the recovery state of every session of one server.
type Engine struct {
	policy *policy.Policy
	// directory is the folder that the wrapper was started for, or "".
	directory string
	part      Elected
	// shown is the id of the session that is on the user's screen, or "".
	shown string
	// unattended means that nobody is there to answer a request, so that a refusal is OpenCode's doing.
	unattended bool
	link       link

	sessions map[string]*session
	errands  map[errandKey]*errand
	// catalogAsked has the folders whose catalog has been asked for since it last may have changed.
	catalogAsked map[string]bool
	// nextRelease is when the next turn that waits for a model's limit may go.
	nextRelease map[api.Model]time.Time
	toasted     map[toastKind]time.Time
	steps       int
	tickets     int
	nextTick    time.Time

	// These belong to the Step in progress.
	now     time.Time
	outputs []Output
	// reviewAll means that something has changed on which the plans of other jobs depend.
	reviewAll bool
}

// New returns an engine that is a Leader and not yet connected. directory is a
// folder whose sessions may already be running, or "".
func New(settings config.Settings, directory string) *Engine {
	return &Engine{
		policy:       policy.New(settings),
		directory:    directory,
		sessions:     map[string]*session{},
		catalogAsked: map[string]bool{},
		errands:      map[errandKey]*errand{},
		nextRelease:  map[api.Model]time.Time{},
		toasted:      map[toastKind]time.Time{},
	}
}

// Step takes one input. now must be wall-clock time, which goes on while a laptop sleeps.
func (e *Engine) Step(now time.Time, input Input) []Output {
	e.now, e.policy.Now, e.outputs = now, now, nil
	if e.OnlyCountsTokens(now, input) {
		told := input.(Told)
		e.sessions[told.SessionID].Apply(told.Body, now)
		return nil
	}
	input.applyTo(e)
	e.goOnlineIfCaughtUp()
	for e.reviewAll || e.policy.PausesChanged {
		e.reviewAll, e.policy.PausesChanged = false, false
		for _, s := range e.sortedSessions() {
			if s.Parent == nil {
				s.job().review()
			}
		}
	}
	e.forgetOldest()
	e.nextTick = e.runErrands()
	for _, s := range e.sessions {
		e.nextTick = moment.Earliest(e.nextTick, s.wake)
	}
	return e.outputs
}

// Deadline returns when the engine next needs a Tick, or the zero time.
func (e *Engine) Deadline() time.Time { return e.nextTick }

// Snapshot returns the state at now. The engine never changes what it returns.
func (e *Engine) Snapshot(now time.Time) status.Snapshot {
	e.now, e.policy.Now = now, now
	snapshot := status.Snapshot{
		Link: e.link.state, LinkProblem: e.link.problem, Warnings: e.policy.Warnings(),
		Connected: e.link.everOpen, Following: e.part.Role == Follower, Steps: e.steps, Limits: e.policy.Limits(),
	}
	for _, s := range e.sessions {
		if s.TopLevel() {
			snapshot.Sessions = append(snapshot.Sessions, s.job().view().Status())
		}
		if j := s.jobIfTopLevel; j.mayYetBegin() {
			memory := status.Memory{Unseen: j.owner.unseen(), EscapedAt: j.stop.escapedAt}
			snapshot.Sent = append(snapshot.Sent, status.Turn{Directory: cmp.Or(s.Info.Directory, e.directory), SessionID: s.ID, Memory: memory})
		}
	}
	slices.SortFunc(snapshot.Sent, func(a, b status.Turn) int { return strings.Compare(a.SessionID, b.SessionID) })
	slices.SortFunc(snapshot.Sessions, func(a, b status.Session) int {
		return cmp.Or(b.Prompted.Compare(a.Prompted), strings.Compare(a.ID, b.ID))
	})
	return snapshot
}

// OnlyCountsTokens reports whether an input is the frequent fact, more text from a model, and
// would change nothing but a count of tokens. Text that ends a stall changes more.
func (e *Engine) OnlyCountsTokens(now time.Time, input Input) bool {
	told, _ := input.(Told)
	if _, wrote := told.Body.(fact.Wrote); !wrote {
		return false
	}
	s := e.sessions[told.SessionID]
	return s != nil && s.Running() && now.Sub(s.Heard) < e.policy.StallWarningDelay()
}

// limits returns the settings of recovery.
func (e *Engine) limits() *config.Recover { return &e.policy.Settings.Recover }

// session returns the session with that id, which is new if it was not known.
func (e *Engine) session(id string) *session {
	if e.sessions[id] == nil {
		tracked := &track.Session{ID: id, Touched: e.now}
		s := &session{e: e, Session: tracked, policy: e.policy.Of(tracked)}
		s.jobIfTopLevel = &job{session: s}
		e.sessions[id] = s
	}
	return e.sessions[id]
}

// sortedSessions has a fixed order, so that the same inputs give the same outputs.
func (e *Engine) sortedSessions() []*session {
	return slices.SortedFunc(maps.Values(e.sessions), func(a, b *session) int { return strings.Compare(a.ID, b.ID) })
}

func (e *Engine) forgetOldest() {
	if len(e.sessions) <= keptSessions {
		return
	}
	var oldest *session
	for _, s := range e.sessions {
		unused := s.job().settled() && !s.Running() && !s.job().onScreen() && s.Touched.Before(e.now)
		if unused && (oldest == nil || s.Touched.Before(oldest.Touched)) {
			oldest = s
		}
	}
	if oldest != nil {
		oldest.send(fact.Forget{})
		e.forget(oldest)
	}
}

// forget drops a session and those below it.
func (e *Engine) forget(s *session) {
	if s.jobIfTopLevel.owner.locked {
		s.send(fact.Release{})
	}
	for member := range s.Family() {
		delete(e.sessions, member.ID)
		e.policy.Forget(member)
		maps.DeleteFunc(e.errands, func(key errandKey, _ *errand) bool { return key.sessionID == member.ID })
	}
	s.Detach()
}
