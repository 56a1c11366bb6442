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
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

type adapter struct {
	*State
	client *opencode.Client
}

// Connect returns the adapter for one server. Only one may be in use at a time.
func (st *State) Connect(client *opencode.Client) fact.Adapter { return &adapter{st, client} }

// Follow implements fact.Adapter.
func (a *adapter) Follow(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	faults := make(chan any, 1)
	// spawn passes a panic on to Follow's caller, who turns recovery off and leaves OpenCode running.
	spawn := func(task func()) {
		tasks.Go(func() {
			defer func() {
				if fault := recover(); fault != nil && len(faults) == 0 {
					faults <- fault
					cancel()
				}
			}()
			task()
		})
	}
	defer func() {
		cancel()
		tasks.Wait()
		a.locked(a.lose)
		if len(faults) > 0 {
			panic(<-faults)
		}
	}()
	spawn(func() { a.keepTime(ctx) })
	link := func(event any) { a.link(ctx, event) }
	a.client.Follow(ctx, feed, opencode.Listener{Connected: func(c opencode.Connected) { link(c) }, Disconnected: func(err error) { link(err) }, Event: func(data []byte) bool {
		delta, repair := a.handle(data, time.Now())
		if repair != nil {
			spawn(func() {
				err := a.Perform(ctx, *repair).Err
				a.log.Info("a message of ours outlasted its turn and was taken back", "session", repair.SessionID, "error", err)
			})
		}
		return delta
	}})
}

var feed = opencode.Feed{Generation: 2, Path: "/api/event", SilenceTimeout: 45 * time.Second}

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

// link takes the start or the end of a connection.
func (a *adapter) link(ctx context.Context, event any) {
	var body fact.Body
	unusable := ""
	switch link := event.(type) {
	case opencode.Connected:
		body, unusable = fact.Connected{Version: link.Version, LastHeard: link.LastHeard}, a.whyUnusable(ctx, link.Version)
		a.locked(func() { a.noteGap(link.LastHeard) })
	case error:
		body = fact.Disconnected{Err: link}
		if errors.Is(link, opencode.ErrUnknownAPI) || errors.Is(link, opencode.ErrNotFound) {
			unusable = opencode.ErrUnknownAPI.Error()
		}
	}
	if unusable != "" {
		body = fact.Unusable{Reason: unusable}
	}
	a.order.Lock()
	defer a.order.Unlock()
	a.locked(func() {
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
	document, err := ask[struct {
		Paths map[string]map[string]*struct{}
	}](ctx, a, httpCall{route: getDocument})
	if err != nil || len(document.Paths) == 0 {
		a.log.Warn("this version of OpenCode is not tested, and its API document was not read", "version", version, "reason", err)
		return ""
	}
	for _, needed := range neededRoutes {
		method, path, _ := strings.Cut(string(needed), " ")
		if document.Paths[path][strings.ToLower(method)] == nil {
			a.log.Warn("a route that recovery needs is gone", "version", version, "route", needed)
			return "the API of OpenCode " + version + " is not one that this wrapper knows"
		}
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
		answer.Err = a.load(ctx, id)
	case fact.Find:
		answer.Err = a.find(ctx, command.Directory, order.Title)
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
		answer.Err = a.write(ctx, id, order)
	}
	return answer
}

// write carries out a command that changes a session, after any that is already doing so.
func (a *adapter) write(ctx context.Context, id string, order fact.Order) error {
	w := writer{adapter: a, id: id}
	a.locked(func() {
		w.known = a.session(id)
		if _, withdraws := order.(fact.Withdraw); withdraws {
			w.known.withdrawals++
		}
		w.withdrawals = w.known.withdrawals
	})
	w.known.writing.Lock()
	defer w.known.writing.Unlock()
	switch order := order.(type) {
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
		return a.giveBack(ctx, l.session)
	case fact.MarkCancel:
		return setMark(ctx, a, id, cancelKey, &order.Cancel)
	case fact.MarkCountdown:
		return setMark(ctx, a, id, countdownKey, &order.Countdown)
	}
	return fmt.Errorf("unknown command %T", order)
}
