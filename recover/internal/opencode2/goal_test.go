package opencode2

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const resumeCommand = `POST S/command {"name":"goal","text":"resume"}`

// pausedGoal returns a rig whose goal a failure has paused, and the command that resumes it.
func pausedGoal(t *testing.T) (*rig, fact.Continue) {
	r, position := played(t, "goalfailure")
	return r, fact.Continue{After: position, GoalID: r.state.sessions[r.id].goal.ID, Notice: "Go on."}
}

func (r *rig) sendGoal(id, status, reason string) {
	r.send(" "+v2.GoalChanged, fmt.Sprintf(`"goal": {"id": %q, "status": %q, "reason": %q, "updatedAt": %d}`, id, status, reason, time.Now().UnixMilli()+1))
}

func TestResumingAGoal(t *testing.T) {
	const (
		note       = `POST S/synthetic {"id":"PturboGoal","text":"Go on.","description":"","metadata":{"opencodeTurbo":true},"delivery":"steer","resume":false}`
		withdrawal = "DELETE S/inbox/PturboGoal"
	)
	// afterNote has something happen between the note and the command.
	afterNote := func(change func(*rig, fact.Continue)) func(*rig, fact.Continue) {
		return func(r *rig, order fact.Continue) {
			r.on("POST S/synthetic", func() {
				r.store("S/inbox", order.After+goalSuffix, "synthetic", ourItem)
				change(r, order)
			})
		}
	}
	failed := errors.New("any other error")
	for name, c := range map[string]struct {
		change func(*rig, fact.Continue)
		want   []string
		err    error
	}{
		"it is paused":     {func(*rig, fact.Continue) {}, []string{note, resumeCommand}, nil},
		"it was cleared":   {func(r *rig, _ fact.Continue) { r.answers[goalPath] = `{"output": null}` }, nil, fact.ErrMovedOn},
		"it was replaced":  {func(r *rig, _ fact.Continue) { r.replace(goalPath, `"id":"`, `"id":"new`) }, nil, fact.ErrMovedOn},
		"it is active":     {func(r *rig, _ fact.Continue) { r.replace(goalPath, "paused", "active") }, nil, fact.ErrMovedOn},
		"it is not read":   {func(r *rig, _ fact.Continue) { r.fail("POST " + goalPath) }, nil, failed},
		"there is an undo": {func(r *rig, _ fact.Continue) { r.edit("S", `"data":{`, `"revert": {}`) }, nil, fact.ErrMovedOn},
		"a turn runs":      {func(r *rig, _ fact.Continue) { r.runs() }, nil, fact.ErrMovedOn},
		"it is called off": {func(r *rig, _ fact.Continue) { close(r.calledOff) }, nil, fact.ErrMovedOn},
		"the note fails":   {func(r *rig, _ fact.Continue) { r.fail("POST S/synthetic") }, nil, failed},

		"then it is called off": {afterNote(func(r *rig, _ fact.Continue) { close(r.calledOff) }), []string{note, withdrawal}, fact.ErrMovedOn},
		"then it is cleared": {
			afterNote(func(r *rig, _ fact.Continue) { r.send(" "+v2.GoalChanged, `"goal": null`) }), []string{note, withdrawal}, fact.ErrMovedOn,
		},
		"then the user pauses it anew": {afterNote(func(r *rig, order fact.Continue) {
			r.sendGoal(order.GoalID, "paused", "Paused by the user")
		}), []string{note, withdrawal}, fact.ErrMovedOn},
		"then the command fails": {afterNote(func(r *rig, _ fact.Continue) { r.fail("POST S/command") }), []string{note, withdrawal}, failed},
		"then another wrapper is first": {afterNote(func(r *rig, order fact.Continue) {
			r.sendGoal(order.GoalID, "active", "")
			r.replace(goalPath, `"updatedAt":`, `"updatedAt":1`)
		}), []string{note}, fact.ErrMovedOn},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, order := pausedGoal(t)
			c.change(r, order)
			if err := r.do(order).Err; (err == nil) != (c.err == nil) || errors.Is(err, fact.ErrMovedOn) != (c.err == fact.ErrMovedOn) {
				t.Errorf("the answer is %v, want %v", err, c.err)
			}
			r.wantWrites(order.After, c.want...)
		})
	}
}

func TestWhoseRound(t *testing.T) {
	const round = `"inboxID": "msg_round", "item": {"type": "synthetic", "payload": {"text": "\nThe user resumed the goal.\n", "metadata": {"source": "goal"}}}`
	for name, c := range map[string]struct {
		between func(r *rig, note string)
		by      fact.Author
	}{
		"after our note": {func(*rig, string) {}, fact.ByRecovery},
		"after a note of another's": {func(r *rig, _ string) {
			r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "synthetic"}`)
		}, fact.ByRecovery},
		"after our note's removal":  {func(r *rig, note string) { r.send("inbox.cancelled", note) }, fact.ByUser},
		"after a prompt in between": {func(r *rig, _ string) { r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`) }, fact.ByUser},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, order := pausedGoal(t)
			note := `"inboxID": "` + order.After + goalSuffix + `"`
			r.send("inbox.enqueued", note+`, "item": {"type": "synthetic"`+ourItem+`}`)
			c.between(r, note)
			r.take()
			r.send("inbox.enqueued", round)
			if got := all[fact.Prompted](r.take()); len(got) != 1 || got[0].By != c.by {
				t.Errorf("%+v", got)
			}
		})
	}
	inBubble(t, "ours does not undo a stop", func(t *testing.T) {
		r, order := pausedGoal(t)
		r.send("inbox.enqueued", `"inboxID": "`+order.After+goalSuffix+`", "item": {"type": "synthetic"`+ourItem+`}`)
		r.send("inbox.enqueued", round)
		r.send("execution.interrupted", `"reason": "user"`)
		r.send("inbox.delivered", `"inboxID": "msg_round"`)
		r.wantWrites(order.After, "POST S/interrupt")
	})
}

// The user's pause must not be overwritten by an event from before it, which a read has held back.
func TestAnOlderStateOfAGoalIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, order := pausedGoal(t)
		r.send(" "+v2.GoalChanged, `"goal": {"id": "`+order.GoalID+`", "status": "active", "updatedAt": 1}`)
		if facts := r.take(); len(facts) > 0 {
			t.Error(transcript(facts))
		}
	})
}

func TestWhyAGoalIsPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, order := pausedGoal(t)
		for reason, want := range map[string]fact.GoalPause{
			"Paused by the user":                             fact.PausedByUser,
			"The server restarted while the goal was active": fact.PausedByRestart,
			"Reached the limit of 50 rounds":                 fact.PausedOtherwise,
			"The goal stopped after an error in the build":   fact.PausedOtherwise,
		} {
			r.sendGoal(order.GoalID, "paused", reason)
			if got := all[fact.Goal](r.take()); len(got) != 1 || got[0].Pause != want {
				t.Errorf("%s: %+v", reason, got)
			}
		}
	})
}

func TestAnEndWaitsOnlyBrieflyForItsGoalsPause(t *testing.T) {
	for name, pauses := range map[string]bool{"it comes": true, "it does not": false} {
		inBubble(t, name, func(t *testing.T) {
			r, _ := played(t, "waiting")
			r.sendGoal("goal", "active", "")
			r.answers[r.path("S/interrupt")] = `{"interrupted": true}`
			answered := make(chan fact.Answer, 1)
			go func() { answered <- r.do(fact.Interrupt{}) }()
			synctest.Wait()
			r.send("execution.interrupted", `"reason": "user"`)
			if len(all[fact.TurnEnded](r.take())) > 0 || len(answered) > 0 {
				t.Error("the end came before the pause")
			}
			if pauses {
				r.sendGoal("goal", "paused", "Stopped by the user")
			} else {
				r.pass(pauseTimeout)
			}
			if len(all[fact.TurnEnded](r.take())) != 1 || len(answered) != 1 || !(<-answered).Ours {
				t.Error("the end did not come, or not as ours")
			}
		})
	}
}

// A prompt in the middle of a goal hides the goal's messages from the usual read.
func TestRoundsAreCountedFromTheGoalsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "waiting")
		r.answers[goalPath] = `{"output": {"id": "g", "status": "active", "maxRounds": 50, "updatedAt": 7}}`
		round := func(id, goal, more string) string {
			return fmt.Sprintf(`{"id": %q, "type": "synthetic", "time": {"created": 1}, "metadata": {"source": "goal", "goalID": %q}%s}`, id, goal, more)
		}
		const resumed = `, "text": "\nThe user resumed the goal.\n"`
		r.answer("S/message?synthetic", "["+strings.Join([]string{
			round("5", "g", ""), round("4", "g", resumed), `{"id": "3turboGoal", "type": "synthetic", ` + ourMetadata + `}`,
			round("2", "g", ""), round("1", "g", `, "description": "Goal: g"`), round("0", "earlier", ""),
		}, ",")+"]")
		r.do(fact.Load{})
		want := fact.Goal{ID: "g", State: fact.GoalActive, Round: 3, MaxRounds: 50, ChangedAt: api.Millis(7).Time()}
		if facts := r.take(); !slices.Equal(all[fact.Goal](facts), []fact.Goal{want}) || len(all[fact.Prompted](facts)) != 1 {
			t.Error(transcript(facts))
		}
		if answer := r.do(fact.Check{Goal: true}); answer.Reading.Goal != want {
			t.Errorf("a check reads %+v", answer)
		}
	})
}

func TestOnlyASessionWithAGoalNeedsItRead(t *testing.T) {
	for recording, needed := range map[string]bool{"failure": false, "goalfailure": true} {
		inBubble(t, recording, func(t *testing.T) {
			r := unheard(t, recording)
			r.fail("POST " + goalPath)
			r.answer("S/message?synthetic", "[]")
			if err := r.do(fact.Load{}).Err; (err != nil) != needed || (len(r.take()) == 0) != needed {
				t.Errorf("the answer is %v", err)
			}
		})
	}
}

// A goal that comes with a file begins with a message of the type user.
func TestANewGoalIsTheUsersAndCountsAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := pausedGoal(t)
		const round = `"item": {"type": %q, "payload": {"metadata": {"source": "goal"}}}, "inboxID": %q`
		r.send("inbox.enqueued", fmt.Sprintf(round, "synthetic", "msg_next"))
		r.sendGoal("another", "active", "")
		r.take()
		r.send("inbox.enqueued", fmt.Sprintf(round, "user", "msg_first"))
		if facts := r.take(); all[fact.Prompted](facts)[0].By != fact.ByUser || all[fact.Goal](facts)[0].Round != 1 {
			t.Error(transcript(facts))
		}
	})
}

func TestAGoalThatStatesNoLimitHasTheUsualOne(t *testing.T) {
	if got := goalFact(v2.Goal{ID: "goal", Status: "active"}, 1).MaxRounds; got != 50 {
		t.Errorf("the limit is %d rounds", got)
	}
}
