package opencode2

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

type adapter struct {
	*State
	client *opencode.Client
	api    *v2.Client
}

// Connect returns the adapter for one server. Only one may be in use at a time.
func (st *State) Connect(client *opencode.Client) fact.Adapter {
	return &adapter{st, client, v2.On(client)}
}

// Follow implements fact.Adapter.
func (a *adapter) Follow(ctx context.Context) {
	adapt.WithTasks(ctx, func(ctx context.Context, start func(task func())) {
		// This waits for a read under way, since the events that it holds back may start tasks.
		defer a.inOrder(a.lose)
		startTask := func(task func(context.Context)) { start(func() { task(ctx) }) }
		start(func() { a.keepTime(ctx) })
		start(func() { a.watchForDroppedTurns(ctx) })
		a.api.Follow(ctx, opencode.Listener{
			Connected:    func(link opencode.Connected) { a.connected(ctx, link) },
			Disconnected: a.disconnected,
			Event:        func(data []byte) bool { return a.receive(data, startTask) },
		})
	})
}

func (a *adapter) keepTime(ctx context.Context) {
	for {
		var due <-chan time.Time
		if next := a.tick(time.Now()); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-a.rescheduled:
		}
	}
}

func (a *adapter) connected(ctx context.Context, link opencode.Connected) {
	a.locked(func() { a.noteGap(link.LastHeard) })
	a.linkChanged(fact.Connected{Version: link.Version, LastHeard: link.LastHeard}, a.whyUnusable(ctx, link.Version))
}

func (a *adapter) disconnected(err error) {
	unusable := ""
	if errors.Is(err, opencode.ErrUnknownAPI) || errors.Is(err, opencode.ErrNotFound) {
		unusable = opencode.ErrUnknownAPI.Error()
	}
	a.linkChanged(fact.Disconnected{Err: err}, unusable)
}

// linkChanged reports the start or the end of a connection, or else why the server cannot be used.
func (a *adapter) linkChanged(body fact.Body, unusable string) {
	if unusable != "" {
		body = fact.Unusable{Reason: unusable}
	}
	a.inOrder(func() {
		a.lose()
		a.unusable = unusable
		a.say("", body)
	})
}

// testedVersion matches the releases that are known to have every route that we need.
var testedVersion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^v?2\.[12]\.`) })

// whyUnusable returns "" for a server whose API can be used. A 2.x that has not
// been tested is asked for its API document, and trusted if it gives none.
func (a *adapter) whyUnusable(ctx context.Context, version string) string {
	major, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	if number, _ := strconv.Atoi(major); number > 2 {
		return "OpenCode " + version + " is newer than this wrapper knows"
	}
	if testedVersion().MatchString(version) {
		return ""
	}
	missing, err := a.api.MissingRoute(ctx)
	if err != nil {
		a.log.Warn("this version of OpenCode is not tested, and its API document was not read", "version", version, "reason", err)
	}
	if missing != "" {
		a.log.Warn("a route that recovery needs is gone", "version", version, "route", missing)
		return "the API of OpenCode " + version + " is not one that this wrapper knows"
	}
	return ""
}

// Perform implements fact.Adapter.
func (a *adapter) Perform(ctx context.Context, command fact.Command) (answer fact.Answer) {
	id := command.SessionID
	a.locked(func() {
		if a.unusable != "" {
			answer.Err = errors.New(a.unusable)
		}
	})
	if answer.Err != nil {
		return answer
	}
	switch order := command.Do.(type) {
	case fact.CatchUp:
		answer.Err = a.catchUp(ctx, command.Directory, order)
	case fact.Load:
		answer.Err = a.loadAsAsked(ctx, id, order)
	case fact.Forget:
		a.locked(func() { a.forget(id) })
	case fact.ReadCatalog:
		answer.Catalog, answer.Err = a.readCatalog(ctx, command.Directory)
	case fact.Check:
		answer.Reading, answer.Err = a.check(ctx, id, order)
	case fact.Interrupt:
		answer.Ours, answer.Err = a.interrupt(ctx, id)
	case fact.Toast:
		// OpenCode 2 has no route for one. Its transcript shows our messages and each switch of model.
	default:
		answer.Err = a.write(ctx, command)
	}
	if errors.Is(answer.Err, v2.ErrNoSession) {
		answer.Err = fact.ErrGone
	}
	return answer
}

// write carries out a command that changes a session.
func (a *adapter) write(ctx context.Context, command fact.Command) error {
	id := command.SessionID
	w := writer{adapter: a, id: id, isCalledOff: command.IsCalledOff}
	a.locked(func() { w.known = a.session(id) })
	switch order := command.Do.(type) {
	case fact.Continue:
		return w.resume(ctx, order)
	case fact.Compact:
		return w.compact(ctx, order)
	case fact.Tell:
		return w.tell(ctx, order)
	case fact.Withdraw:
		return w.withdraw(ctx)
	case fact.Switch:
		return a.switchModel(ctx, id, order)
	case fact.GiveBack:
		l, err := a.look(ctx, id)
		if err != nil {
			return err
		}
		if order.Position != "" && order.Position != l.position {
			return fact.ErrMovedOn
		}
		return a.giveBack(ctx, l.session)
	case fact.MarkCancel:
		return v2.SetMark(ctx, a.api, id, v2.CancelKey, &order.Cancel)
	case fact.MarkCountdown:
		return v2.SetMark(ctx, a.api, id, v2.CountdownKey, &order.Countdown)
	}
	return fmt.Errorf("unknown command %T", command.Do)
}
