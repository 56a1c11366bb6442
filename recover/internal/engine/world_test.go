package engine

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact/facttest"
)

// legalTransitions are the only changes of phase that a test lets pass.
var legalTransitions = map[phase][]phase{
	idle:         {running, rereading},
	running:      {running, inspecting, countingDown, standingBy, rereading, ended},
	inspecting:   {running, interrupting, rereading, ended},
	interrupting: {running, countingDown, rereading, ended},
	countingDown: {running, checking, confirming, rereading, ended},
	checking:     {running, delegating, confirming, rereading, ended},
	delegating:   {running, countingDown, rereading, ended},
	confirming:   {running, rereading, ended},
	standingBy:   {running, rereading, ended},
	rereading:    {running, countingDown, rereading, ended},
	ended:        {running, inspecting, countingDown, rereading, ended},
}

// mishap is what can befall a kind of command.
type mishap string

const (
	works mishap = "work"
	// fails is not carried out, and says so.
	fails mishap = "fail"
	// vanishes is not carried out, and says that it was.
	vanishes mishap = "vanish"
	// misreports is carried out, and says that it failed.
	misreports mishap = "misreport"
	// doubts is an interrupt that is carried out, and cannot tell whether it was the one that ended the turn.
	doubts mishap = "doubt"
	// isRefused is not carried out, because the session has moved on.
	isRefused mishap = "refuse"
	// waits is carried out at the next release.
	waits mishap = "wait"
	// lags is carried out at once, and answered at the next release.
	lags mishap = "lag"
)

var (
	mishaps       = []mishap{works, fails, vanishes, misreports, doubts, isRefused, waits, lags}
	errBrokenPipe = errors.New("the request failed")
)

// world joins an Engine to a fakeServer, as the driver and an adapter would, with all that can go wrong between them.
type world struct {
	*fakeServer
	engine *Engine
	failf  func(format string, values ...any)
	// saw is given each output, and performing each command just before it takes effect.
	saw        func(Output)
	performing func(fact.Command)

	pending []Request
	// held are released together: requests that wait, and answers that lag.
	held    []func()
	mishaps map[string]mishap
	// delayed holds the facts back while reads see the truth. cut does so too, and the engine knows it.
	delayed, cut bool
	lastHeard    time.Time
	// unknown are the sessions from before this engine began, until they are read.
	unknown map[string]bool
	// contract checks the facts. It is nil once a story has repeated one on purpose.
	contract *facttest.Checker
	// peer, if set, is a second wrapper on the same server.
	peer *world
}

// addPeer starts a second wrapper. The server must have no session yet.
func (w *world) addPeer(part Elected) {
	w.peer = newWorld(w.engine.policy.Settings, w.failf)
	w.peer.fakeServer, w.hasPeer = w.fakeServer, true
	w.withPeer(func(peer *world) {
		peer.step(part)
		peer.connect()
	})
}

// withPeer lets the second wrapper act, with its own queue of facts in place of this one's.
func (w *world) withPeer(act func(*world)) {
	if w.peer != nil {
		w.facts, w.peerFacts = w.peerFacts, w.facts
		act(w.peer)
		w.facts, w.peerFacts = w.peerFacts, w.facts
	}
}

func newWorld(settings config.Settings, failf func(string, ...any)) *world {
	return &world{
		fakeServer: newFakeServer(), engine: New(settings, project), failf: failf,
		saw: func(Output) {}, performing: func(fact.Command) {}, mishaps: map[string]mishap{}, unknown: map[string]bool{},
		contract: &facttest.Checker{},
	}
}

func kindOf(order fact.Order) string { return reflect.TypeOf(order).Name() }

func (w *world) step(input Input) {
	if told, isFact := input.(Told); isFact && w.contract != nil {
		if err := w.contract.Check(fact.Fact(told)); err != nil {
			w.failf("the fake server breaks the contract: %v", err)
		}
	}
	checked, delegated := checkedJob(w.engine, input), delegatedSubagents(w.engine)
	for _, output := range w.engine.Step(w.now, input) {
		w.saw(output)
		switch output := output.(type) {
		case Request:
			if broken := brokenInvariant(w.engine, input, checked, delegated, output.Command); broken != "" {
				w.failf("%s was given in %s %s", kindOf(output.Command.Do), output.Command.SessionID, broken)
			}
			w.pending = append(w.pending, output)
		case Transition:
			if !slices.Contains(legalTransitions[output.From], output.To) {
				w.failf("illegal transition from %s to %s", output.From, output.To)
			}
		}
	}
}

func (w *world) deliver() {
	for len(w.facts) > 0 {
		told := w.facts[0]
		w.facts = w.facts[1:]
		if w.unknown[told.SessionID] {
			told.Body = fact.Unread{Directory: project}
		}
		w.step(Told(told))
	}
}

func (w *world) cutStream() {
	w.cut, w.lastHeard = true, w.now
	w.step(Told{Body: fact.Disconnected{}})
}

// connect opens a connection. An abort of an idle session leaves no trace that a read could find.
func (w *world) connect() {
	w.facts = slices.DeleteFunc(w.facts, func(told fact.Fact) bool { return told.Body == fact.Body(fact.StopAsked{}) })
	w.cut, w.delayed = false, true
	w.step(Told{Body: fact.Connected{LastHeard: w.lastHeard}})
}

// restartWrapper replaces the engine by that of a wrapper which starts now.
func (w *world) restartWrapper(part Elected) {
	for _, s := range w.sessions {
		if s.lock.holder == w.engine {
			s.lock.holder = nil
		}
	}
	unattended := w.engine.unattended
	w.engine, w.facts, w.pending, w.held = New(w.engine.policy.Settings, project), nil, nil, nil
	for id := range w.sessions {
		w.unknown[id] = true
	}
	w.contract = &facttest.Checker{}
	w.engine.unattended = unattended
	w.step(part)
	w.connect()
}

func (w *world) read(s *fakeSession) {
	if w.unknown[s.id] {
		delete(w.unknown, s.id)
		// The read covers the events that were on their way.
		w.facts = slices.DeleteFunc(w.facts, func(told fact.Fact) bool { return told.SessionID == s.id })
		for _, body := range s.history() {
			w.step(Told{SessionID: s.id, Body: body})
		}
	}
}

// settle delivers facts and performs commands until there are no more.
func (w *world) settle() {
	for w.settleAlone(); len(w.peerFacts) > 0 || w.peer != nil && len(w.peer.pending) > 0; w.settleAlone() {
		w.withPeer((*world).settleAlone)
	}
}

func (w *world) settleAlone() {
	for rounds := 0; ; rounds++ {
		if !w.delayed && !w.cut {
			w.deliver()
		}
		if len(w.pending) == 0 {
			return
		}
		if rounds > 10_000 {
			w.failf("the engine gives commands without end")
		}
		request := w.pending[0]
		w.pending = w.pending[1:]
		answer := func(answer fact.Answer) { w.step(Answered{request, answer}) }
		switch w.mishaps[kindOf(request.Command.Do)] {
		case fails:
			answer(fact.Answer{Err: errBrokenPipe})
		case vanishes:
			answer(fact.Answer{Ours: true})
		case misreports:
			result := w.carryOut(request.Command)
			result.Err = errBrokenPipe
			answer(result)
		case doubts:
			w.carryOut(request.Command)
			answer(fact.Answer{})
		case isRefused:
			answer(fact.Answer{Err: fact.ErrMovedOn})
		case waits:
			w.held = append(w.held, func() { answer(w.carryOut(request.Command)) })
		case lags:
			result := w.carryOut(request.Command)
			w.held = append(w.held, func() { answer(result) })
		default:
			answer(w.carryOut(request.Command))
		}
	}
}

func (w *world) release() {
	held := w.held
	w.held = nil
	for kind, mishap := range w.mishaps {
		if mishap == waits || mishap == lags {
			delete(w.mishaps, kind)
		}
	}
	for _, goOn := range held {
		goOn()
	}
}

func (w *world) carryOut(command fact.Command) fact.Answer {
	w.performing(command)
	switch order := command.Do.(type) {
	case fact.Join:
		return fact.Answer{Directory: command.Directory}
	case fact.Hold, fact.Release, fact.AskHolder:
		return cmp.Or(w.sessions[command.SessionID], &fakeSession{}).lock.perform(w.engine, order)
	case fact.ReadCatalog:
		return fact.Answer{Catalog: w.catalog}
	case fact.CatchUp:
		for _, s := range w.all() {
			if s.step != nil || s.models.Borrowed || s.info.Countdown.Due.Time().After(w.now) {
				w.read(s)
			}
		}
		if !w.cut {
			w.delayed = false
			w.deliver()
		}
	case fact.Load:
		if w.sessions[command.SessionID] == nil {
			return fact.Answer{Err: fact.ErrGone}
		}
		w.read(w.sessions[command.SessionID])
	case fact.Interrupt:
		// An adapter answers only once it has reported all that came before, and is in doubt if it cannot.
		answer := w.perform(command)
		if w.cut {
			answer = fact.Answer{Err: errBrokenPipe}
		} else {
			w.deliver()
		}
		return answer
	default:
		return w.perform(command)
	}
	return fact.Answer{}
}

// pass lets time go by, with a tick at each of the engine's deadlines and at no other time.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for ticks := 0; ; ticks++ {
		w.settle()
		deadline := w.engine.Deadline()
		if w.peer != nil {
			deadline = moment.Earliest(deadline, w.peer.engine.Deadline())
		}
		if deadline.IsZero() || deadline.After(end) {
			break
		}
		if ticks > 100_000 {
			w.failf("the engine asks for ticks without end, the last at %s", deadline)
		}
		w.now = moment.Later(w.now, deadline)
		w.step(Tick{})
		w.withPeer(func(peer *world) { peer.step(Tick{}) })
	}
	w.now = moment.Later(w.now, end)
}
