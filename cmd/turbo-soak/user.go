package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	// patience covers a stalled stream and a server that is far behind.
	patience = 4 * time.Minute
	// quiet is how long a stopped turn is left for a wrong continuation to show.
	quiet = 4 * time.Second
	// inFlight allows for a post that was on its way at the moment of a stop.
	inFlight = 50 * time.Millisecond
)

var errStuck = errors.New("the turn did not finish")

// user plays episodes in one session after another, and checks each.
type user struct {
	*rig
	name     string
	episodes []episode

	session string
	script  *script
	record  record
}

func (u *user) work() error {
	for number, story := range u.episodes {
		u.script = &script{episode: story, tally: u.tally, name: fmt.Sprintf("%s-turn%d", u.name, number)}
		u.Model.Script(u.name, u.script.answer)
		err := u.play()
		if err != nil && !errors.Is(err, errStuck) {
			return err
		}
		stuck := err
		if err := u.observe(); err != nil {
			return err
		}
		for _, violation := range slices.DeleteFunc(append(u.record.check(u.tally), stuck), func(err error) bool { return err == nil }) {
			u.violated(fmt.Sprintf("%s, %s %q, %s: %v\n%s", u.session, u.script.name, story.faults, story.ending, violation, outline(u.record.history)))
		}
		u.count(endings, string(story.ending))
		if stuck != nil || story.ending == deleted {
			u.session = ""
		}
	}
	return nil
}

func (u *user) play() (err error) {
	before := u.record
	u.record = record{}
	if u.session == "" {
		if u.session, err = u.server.NewSession(u.name); err != nil {
			return err
		}
	} else {
		u.record.follow(before)
	}
	if err := u.prompt(u.script.agent); err != nil {
		return err
	}
	if err := u.await(func() (bool, error) { return !u.script.lastFault().IsZero(), nil }); err != nil {
		return err
	}
	switch u.script.ending {
	case leftAlone:
	case promptCrossing:
		time.Sleep(u.script.reaction)
		err = u.prompt(u.script.nextAgent)
	case stopStreaming, stopParked, stopInterrupt:
		return u.stop()
	default:
		if err = u.actInCountdown(); u.script.ending != promptWaiting {
			return err
		}
	}
	if err != nil {
		return err
	}
	return u.awaitFinish()
}

func (u *user) prompt(agent string) error {
	text := fmt.Sprintf("%s prompt %d of %s", u.name, len(u.record.typed), u.script.name)
	u.record.typed = append(u.record.typed, text)
	return u.server.Prompt(u.session, text, fmt.Sprintf(`"agent": %q, "model": {"providerID": "test", "modelID": "main"}`, agent))
}

func (u *user) post(verb, body string) error {
	_, err := u.server.Call("POST", "/session/"+u.session+verb, body)
	return err
}

func (u *user) await(done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(400 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return errStuck
}

func (u *user) status() (api.Status, error) {
	running, err := u.client.Running(context.Background(), u.Project)
	return running[u.session], err
}

// awaitFinish waits until the session is idle after a proper answer, with every prompt stored.
func (u *user) awaitFinish() error {
	return u.await(func() (bool, error) {
		if len(u.script.played()) <= len(u.script.faults) {
			return false, nil
		}
		if now, err := u.status(); err != nil || now.Running() {
			return false, err
		}
		history, err := u.server.Messages(u.session)
		return err == nil && history[len(history)-1].Info.Finish == "stop" && len(missingPrompts(history, u.record.typed)) == 0, err
	})
}

// stop aborts the turn, as Esc Esc in any client does.
func (u *user) stop() error {
	if err := u.await(func() (bool, error) {
		streaming := len(u.script.played()) > len(u.script.faults)
		if u.script.ending != stopParked {
			return streaming || u.script.ending == stopInterrupt, nil
		}
		now, err := u.status()
		return now.Type == api.Retry, err
	}); err != nil {
		return err
	}
	time.Sleep(u.script.reaction)
	if err := u.post("/abort", ""); err != nil {
		return err
	}
	last, err := u.server.LastMessage(u.session)
	// OpenCode drops an abort that comes during the wrapper's own, and one that comes
	// after it shows only as an event. Then only a wrapper that saw the keys can tell of them.
	if unseen := !last.Completed() || u.script.ending == stopInterrupt && last.Error == nil && u.broken.Load(); err == nil && !last.FromUser() && unseen {
		u.count(races, "stop that left no trace, announced as by Esc Esc")
		err = u.announceCancel(last.ID)
	}
	if err != nil {
		return err
	}
	u.record.stopped = time.Now().Add(inFlight)
	return u.staysStopped(time.Now().Add(quiet))
}

// announceCancel does what Esc Esc in another wrapper does.
func (u *user) announceCancel(messageID string) error {
	return u.client.AnnounceCancel(context.Background(), u.Project, u.session, api.Cancel{MessageID: messageID, At: api.Millis(time.Now().UnixMilli())})
}

// actInCountdown waits for the failed message to be complete, and then does what the ending says.
func (u *user) actInCountdown() error {
	var failed api.Message
	err := u.await(func() (done bool, err error) {
		failed, err = u.server.LastMessage(u.session)
		return failed.Completed(), err
	})
	if err != nil {
		return err
	}
	time.Sleep(u.script.reaction)
	switch u.script.ending {
	case cancelled:
		err = u.announceCancel(failed.ID)
	case undone:
		u.record.undoneFrom = failed.ParentID
		err = u.post("/revert", fmt.Sprintf(`{"messageID": %q}`, failed.ParentID))
	case deleted:
		if u.record.history, err = u.server.Messages(u.session); err == nil {
			_, err = u.server.Call("DELETE", "/session/"+u.session, "")
		}
	case promptWaiting:
		if err = u.prompt(u.script.nextAgent); err == nil {
			err = u.await(func() (bool, error) { return len(u.script.played()) > len(u.script.faults), nil })
		}
	}
	due := u.script.lastFault().Add(countdownLength)
	if time.Now().Before(due) {
		u.record.stopped = u.script.lastFault()
	} else {
		u.count(races, string(u.script.ending)+", too late to judge")
	}
	if err != nil {
		return err
	}
	return u.staysStopped(failed.Time.Completed.Time().Add(countdownLength + quiet))
}

// staysStopped gives a wrong continuation until then to come, and stops one that crossed the user's action.
func (u *user) staysStopped(until time.Time) error {
	time.Sleep(time.Until(until))
	if u.script.ending == promptWaiting {
		return nil
	}
	return u.await(func() (bool, error) {
		now, err := u.status()
		if err != nil || !now.Running() {
			return true, err
		}
		u.count(races, "stopped a second time")
		return false, u.post("/abort", "")
	})
}

// observe completes the episode's record.
func (u *user) observe() (err error) {
	effects, _ := os.ReadFile(filepath.Join(u.Project, effectsFile))
	u.record.effects, u.record.legs, u.record.posts = string(effects), u.script.played(), u.relay.Prompts(u.session)
	if u.record.history == nil {
		u.record.history, err = u.server.Messages(u.session)
	}
	return err
}
