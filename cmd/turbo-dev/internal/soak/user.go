package soak

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const pollInterval = 400 * time.Millisecond

var (
	errStuck = errors.New("the turn did not finish")
	// errUnconfirmed is a turn that the wrapper interrupted or continued just as a break came, and then left,
	// as it must when it cannot rule out the user's stop. It is counted, and is no violation.
	errUnconfirmed = errors.New("interrupt or continuation that a break left unconfirmed, shown as Unfinished")
)

// user plays episodes in one session after another, and checks each.
type user struct {
	*rig
	part     part
	name     string
	episodes []episode

	session string
	script  *script
	record  record
	// breaksBefore counts the breaks that were over when the episode began.
	breaksBefore int
	// restartSeen is the newest restart after which the user has looked for a stranded prompt.
	restartSeen time.Time
	// aside are the episodes that went through no wrapper. Each has a session of its own, which is left as it stands.
	aside []*user
}

func (u *user) work() error {
	for number, story := range u.episodes {
		player, name := u, fmt.Sprintf("%s-turn%d", u.name, number)
		if story.ending == unwrapped {
			player = &user{rig: u.rig, name: name}
			u.aside = append(u.aside, player)
		}
		player.script = &script{episode: story, plan: u.plan, tally: u.tally, name: name}
		u.Model.Script(player.name, player.script.answer)
		err := player.play()
		switch {
		case errors.Is(err, errStuck):
			err = errors.Join(player.judge(err), player.abandon())
		case errors.Is(err, errUnconfirmed):
			u.count(races, err.Error())
			err = u.judge() // the next episode's prompt goes on with the session
		case err == nil && player == u:
			err = u.judge()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		u.count(endings, string(story.ending))
		if story.ending == deleted {
			u.session = ""
		}
	}
	return nil
}

// checkUnwrapped judges the episodes that went through no wrapper.
func (u *user) checkUnwrapped() error {
	for _, player := range u.aside {
		if player.session == "" {
			continue
		}
		if err := player.judge(); err != nil {
			return err
		}
	}
	return nil
}

// judge completes the episode's record, and reports what is wrong with it beside what was found already.
func (u *user) judge(found ...error) error {
	if err := u.observe(); err != nil {
		return err
	}
	for _, violation := range append(u.record.check(u.tally), found...) {
		u.violated(fmt.Sprintf("%s, %s %q, %s: %v\n%s", u.session, u.script.name, u.script.faults, u.script.ending, violation, u.record.outline()))
	}
	return nil
}

// abandon stops a turn that is stuck, so that it does not take the next episode's faults.
func (u *user) abandon() error {
	if u.record.deleted {
		return nil
	}
	_, err := u.interrupt()
	u.session = ""
	return err
}

func (u *user) play() (err error) {
	if u.breaksBefore = u.total(stream); u.broken.Load() {
		u.breaksBefore--
	}
	before := u.record
	u.record = record{generation: u.generation, nudges: u.part.optIns, unwrapped: u.script.ending == unwrapped}
	if u.session == "" {
		if u.session, err = onServer(u.rig, func(s *oc.Server) (string, error) { return s.NewSession(u.name) }); err != nil {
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
	case unwrapped:
		return nil
	case leftAlone, leftUnfinished:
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
	fields := fmt.Sprintf(`"agent": %q`, agent)
	// OpenCode 2 keeps the model in the session, where choosing it again would hide one that was not given back.
	if u.generation != oc.V2 || len(u.record.earlier)+len(u.record.typed) == 0 {
		fields += `, "model": {"providerID": "test", "modelID": "main"}, "variant": "high"`
	}
	typed, err := onServer(u.rig, func(s *oc.Server) (prompt, error) {
		typed := prompt{fmt.Sprintf("%s prompt %d of %s", u.name, len(u.record.typed), u.script.name), agent, time.Now()}
		if !u.record.unwrapped {
			u.wrapper.claim(u.session)
		}
		return typed, s.Prompt(u.session, typed.text, fields)
	})
	u.record.typed = append(u.record.typed, typed)
	return err
}

func (u *user) await(done func() (bool, error)) error {
	for deadline := u.uptime() + u.timeout; u.uptime() < deadline; time.Sleep(pollInterval) {
		// A claim made ahead covers one prompt, and two may fall into one gap of the event stream.
		if len(u.record.typed) > 1 && !u.record.unwrapped {
			u.wrapper.claim(u.session)
		}
		if err := u.startStrandedPrompt(); err != nil {
			return err
		}
		if ok, err := done(); ok || err != nil {
			return err
		}
		if u.leftUnconfirmed() {
			u.record.unconfirmed = true
			return errUnconfirmed
		}
	}
	return errStuck
}

// leftUnconfirmed reports whether the wrapper has newly given up so, in an episode that met a break.
func (u *user) leftUnconfirmed() bool {
	if u.record.unconfirmed || !u.record.stopped.IsZero() || u.total(stream) == u.breaksBefore {
		return false
	}
	shown := u.wrapper.shown(u.session)
	return len(shown) > 0 && shown[len(shown)-1].unconfirmed() && shown[len(shown)-1].At.After(u.record.typed[len(u.record.typed)-1].at)
}

func (u *user) busy() (bool, error) {
	return onServer(u.rig, func(s *oc.Server) (bool, error) { return s.Busy(u.session) })
}

// reread brings the record's history up to date, and returns its newest message.
func (u *user) reread() (last message, err error) {
	u.record.history, err = onServer(u.rig, func(s *oc.Server) ([]message, error) { return readHistory(s, u.session) })
	if count := len(u.record.history); count > 0 {
		last = u.record.history[count-1]
	}
	return last, err
}

// shown returns what the wrapper has said about the episode's prompts.
func (u *user) shown() []showing {
	return slices.DeleteFunc(u.wrapper.shown(u.session), func(s showing) bool {
		return !slices.ContainsFunc(u.record.typed, func(p prompt) bool { return s.Prompt != "" && u.record.idOf(p) == s.Prompt })
	})
}

// awaitFinish waits until the session is idle after the model's last word, with every
// prompt stored, and then until the wrapper has said how the turn ended.
func (u *user) awaitFinish() error {
	poorWillDo := u.script.ending == leftUnfinished
	if err := u.await(func() (bool, error) {
		if !poorWillDo && !u.script.pastFaults() {
			return false, nil
		}
		if busy, err := u.busy(); err != nil || busy {
			return false, err
		}
		last, err := u.reread()
		step := lastStep(u.record.history)
		allStored := !slices.ContainsFunc(u.record.typed, func(p prompt) bool { return u.record.idOf(p) == "" })
		return last.endsTurn && allStored && (step.good() || poorWillDo && step.answered()), err
	}); err != nil {
		return err
	}
	u.record.finished = true
	// If it never does, checkEnding says so.
	u.await(func() (bool, error) {
		u.record.shown = u.shown()
		return u.record.endingShown(), nil
	})
	return nil
}

// observe completes the episode's record.
func (u *user) observe() (err error) {
	if !u.record.deleted {
		if err = u.awaitOwnModel(); err == nil {
			_, err = u.reread()
		}
	}
	effects, _ := os.ReadFile(filepath.Join(u.Project, effectsFile))
	u.record.effects, u.record.legs, u.record.shown = string(effects), u.script.played(), u.shown()
	u.record.posts, u.record.writes = u.relay.Prompts(u.session), u.relay.Writes(u.session)
	return err
}

// awaitOwnModel gives the wrapper time to put an OpenCode 2 session's model back. If it never does, checkModel says so.
func (u *user) awaitOwnModel() error {
	if u.generation != oc.V2 {
		return nil
	}
	err := u.await(func() (done bool, err error) {
		u.record.model, err = onServer(u.rig, func(s *oc.Server) (string, error) { return sessionModel(s, u.session) })
		return u.record.model == ownModel || u.record.unwrapped, err
	})
	if errors.Is(err, errStuck) {
		return nil
	}
	return err
}
