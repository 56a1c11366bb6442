package engine

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// arguments are the words after a verb. A verb takes those that it knows, and any that are left are an error.
type arguments struct {
	*story
	words []string
}

// next takes the next word, which must be one of choices if any are given.
func (a *arguments) next(choices ...string) (word string) {
	if len(a.words) > 0 {
		word, a.words = a.words[0], a.words[1:]
	}
	if len(choices) > 0 && !slices.Contains(choices, word) || len(choices) == 0 && word == "" {
		a.failf("%q is none of %q", word, choices)
	}
	return word
}

// named takes NAME=VALUE, and returns the value or "".
func (a *arguments) named(name string) string {
	at := slices.IndexFunc(a.words, func(word string) bool { return strings.HasPrefix(word, name+"=") })
	if at < 0 {
		return ""
	}
	value := a.words[at][len(name)+1:]
	a.words = slices.Delete(a.words, at, at+1)
	return value
}

func (a *arguments) rest() string {
	text := strings.Join(a.words, " ")
	a.words = nil
	return text
}

func (s *story) number(text string) int {
	n, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil {
		s.failf("%v", err)
	}
	return n
}

func (s *story) duration(text string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(text, "0s"))
	if err != nil {
		s.failf("%v", err)
	}
	return d
}

func (s *story) play(verb, rest string) {
	a := &arguments{s, strings.Fields(rest)}
	if !a.setUp(verb) && !a.surroundings(verb) && !a.user(verb) && !a.wholeJob(verb) && !a.opencode(verb) {
		s.failf("unknown verb %q", verb)
	}
	if len(a.words) > 0 {
		s.failf("unknown arguments %q", a.words)
	}
}

func (a *arguments) focused() *fakeSession { return a.session(a.focus, "") }

func (a *arguments) setUp(verb string) (known bool) {
	switch verb {
	case "in":
		a.focus = a.next()
	case "set":
		settings := a.engine.policy.Settings
		a.set(&settings)
		a.step(Configured(settings))
		a.withPeer(func(peer *world) { peer.step(Configured(settings)) })
	case "server":
		switch a.next("switches", "sluggish", "brisk", "compacts-by-hand", "behind") {
		case "behind": // DURATION
			a.behind = a.duration(a.next())
		case "switches":
			a.switches = true
		case "compacts-by-hand":
			a.catalog.ManualCompaction = true
			a.facts = append(a.facts, fact.Fact{Body: fact.Reloaded{Directory: project}})
		case "sluggish":
			a.sluggish = true
		case "brisk":
			a.sluggish = false
		}
	case "role":
		a.step(a.part())
	case "show-unstored": // a TUI claims a prompt and shows its session before the server has either
		a.step(Claim{SessionID: a.focus})
		a.step(Show{a.focus})
	case "peer": // ROLE: a second wrapper joins
		a.addPeer(a.part())
		a.peer.performing = a.performing
	case "there": // LINE: it happens in the second wrapper
		verb, rest := a.next(), a.rest()
		a.withPeer(func(peer *world) { (&story{world: peer, focus: a.focus}).play(verb, rest) })
	case "unattended":
		a.step(Unattended{})
	case "record":
		a.recording = true
	case "locks":
		a.showLocks = true
	case "phases":
		a.allPhases = true
	case "reads":
		a.showReads = true
	default:
		return false
	}
	return true
}

func (a *arguments) part() Elected {
	switch a.next("leader", "follower", "remote", "claims", "claims-follower") {
	case "claims-follower":
		return Elected{Role: Follower, Joinable: true, ClaimsOnly: true}
	case "follower":
		return Elected{Role: Follower, Joinable: true}
	case "remote":
		return Elected{Role: Remote, Joinable: true}
	case "claims":
		return Elected{Joinable: true, ClaimsOnly: true}
	}
	return Elected{Joinable: true}
}

func (a *arguments) set(settings *config.Settings) {
	fallback, limits := &settings.Fallback, &settings.Recover
	switch name := a.next(); name {
	case "chain":
		fallback.Models = nil
		for id := range strings.FieldsSeq(a.rest()) {
			fallback.Models = append(fallback.Models, model(id))
		}
	case "on":
		fallback.On = nil
		for len(a.words) > 0 {
			fallback.On = append(fallback.On, config.Reason(a.next("limit", "outage", "billing", "auth")))
		}
	case "pattern":
		fallback.Patterns = append(fallback.Patterns, a.rest())
	case "cooldown":
		fallback.Cooldown = a.duration(a.next())
	case "interruptAfter":
		fallback.InterruptAfter = a.duration(a.next())
	case "maxPerPrompt":
		limits.MaxPerPrompt = a.number(a.next())
	case "maxWait":
		limits.MaxWait = a.duration(a.next())
	case "never":
		limits.Never = []string{a.rest()}
	case "agent-chain": // AGENT MODELS
		agent, list := a.next(), config.List{Variants: map[api.Model]string{}}
		for len(a.words) > 0 {
			id, variant, _ := strings.Cut(a.next(), "#")
			list.Models, list.Variants[model(id)] = append(list.Models, model(id)), variant
		}
		fallback.Agents = map[string]config.List{agent: list}
	case "maxTokens":
		limits.MaxTokens = a.number(a.next())
	case "maxTime":
		limits.MaxTime = a.duration(a.next())
	case "back-on":
		limits.Enabled = true
	case "off":
		limits.Enabled = false
	case "unfinished":
		limits.Unfinished = true
	case "stallAfter":
		limits.StallAfter = a.duration(a.next())
	case "stopLoops":
		limits.StopLoops = true
	case "maxCost":
		limits.MaxCost = float64(a.number(a.next()))
	case "toasts":
		settings.Status.Toasts = true
	default:
		a.failf("unknown setting %q", name)
	}
}

// surroundings are time, the connection and the processes.
func (a *arguments) surroundings(verb string) (known bool) {
	switch verb {
	case "wait":
		a.pass(a.duration(a.next()))
	case "sleep": // the machine's, with no tick until it is over
		a.now = a.now.Add(a.duration(a.next()))
		a.step(Woke{})
		a.step(Tick{})
	case "delay": // facts, while reads see the truth
		a.delayed = true
	case "deliver":
		a.delayed = false
	case "cut":
		a.cutStream()
	case "mend":
		a.connect()
	case "crash":
		a.cut, a.lastHeard = true, a.now
		a.crash()
		a.step(Crashed{})
		a.withPeer(func(peer *world) {
			peer.step(Crashed{})
			peer.connect()
		})
	case "unusable":
		a.step(Told{Body: fact.Unusable{Reason: "too new"}})
	case "commands": // KIND MISHAP
		kind := a.next("Join", "CatchUp", "Load", "ReadCatalog", "Check", "Continue", "Compact", "Tell", "Hold", "AskHolder", "Interrupt", "Switch", "GiveBack", "MarkCancel")
		if a.mishaps[kind] = mishap(a.next()); !slices.Contains(mishaps, a.mishaps[kind]) {
			a.failf("unknown mishap")
		}
	case "release":
		a.release()
	case "join": // ROLE: the engine is from now on that of a wrapper which starts at this moment
		a.restartWrapper(a.part())
	case "take-over": // [heard=]: how long ago the other wrapper last heard of a subagent
		var heard time.Time
		if ago := a.named("heard"); ago != "" {
			heard = a.now.Add(-a.duration(ago))
		}
		a.step(TakeOver{Directory: project, SessionID: a.focus, SubagentsHeard: heard, PromptID: a.named("prompt"), Resume: a.named("resume") != "", Used: status.Used{
			Attempts: a.number(a.named("attempts")), Recoveries: a.number(a.named("recoveries")),
			Waived: status.Spending{Cost: float64(a.number(a.named("waived")))},
		}})
	case "hand-over": // to a wrapper that starts now
		turn := a.engine.Snapshot(a.now).Session(a.focus).Handover()
		switch a.next("", "late", "cut-off") {
		case "late": // the queue has moved on by the time that it reads the session
			a.play("dequeue", "next")
		case "cut-off": // or a restart has cut the subagent off
			a.endTurn(a.sessions["child"], fact.TurnEnded{Outcome: fact.CutOff})
		}
		a.restartWrapper(a.engine.part)
		a.step(TakeOver(turn))
	case "hand-over-sent": // what has been sent and not seen; the server stores it "before" or "after" the new wrapper's read, or "never". With "stale" an hour passes first.
		sent, when := a.engine.Snapshot(a.now).Sent, a.next("before", "after", "never", "stale")
		if when == "stale" {
			a.play("wait", "1h")
		}
		a.restartWrapper(a.engine.part)
		if when == "before" || when == "stale" {
			a.play("prompt", "")
		}
		for _, turn := range sent {
			a.step(TakeOver(turn))
		}
		if when == "after" {
			a.play("wait", "1s")
			a.play("prompt", "")
		}
	case "lock": // another wrapper "takes" the job's lock, "frees" it, or "dies" with it
		switch s := a.focused(); a.next("takes", "frees", "dies") {
		case "takes":
			s.lock = fakeLock{holder: elsewhere, promptID: s.userPromptID}
		case "frees":
			s.lock = fakeLock{}
		case "dies":
			s.lock.holder = nil
		}
	case "other": // another wrapper's continuation
		s := a.focused()
		s.lock = fakeLock{holder: elsewhere, promptID: s.userPromptID}
		a.continueOn(s, s.position, model(cmp.Or(a.named("model"), "main")))
	case "stray-mark": // of a switch of model that was not made
		s := a.focused()
		s.models.StrayMark = true
		a.say(s, s.models)
	case "mark": // DURATION: another wrapper's countdown, or with 0s its end
		s := a.focused()
		s.info.Countdown = api.Countdown{}
		if wait := a.duration(a.next()); wait > 0 {
			s.info.Countdown = api.Countdown{MessageID: s.position, Due: api.Millis(a.now.Add(wait).UnixMilli()), Attempt: 3, Model: model("spare")}
		}
		a.fakeServer.describe(s)
	default:
		return false
	}
	return true
}

func (a *arguments) user(verb string) (known bool) {
	s := a.focused()
	switch verb {
	case "prompt":
		s.nextText = a.named("text")
		a.userPrompt(s, cmp.Or(a.named("agent"), "build"), model(cmp.Or(a.named("model"), "main")))
	case "command": // one that OpenCode runs in a subagent
		a.setModel(s, model("main"), true)
		a.store(s, fact.Prompted{By: fact.ByUser, Command: true})
		a.beginStep(s)
	case "goal": // ROUNDS, or "pause", "clear" or "resume"
		switch word := a.next(); word {
		case "pause":
			a.setGoal(s, fact.GoalPaused, fact.PausedByUser, "Paused by the user")
		case "clear":
			a.setGoal(s, fact.NoGoal, 0, "")
		case "resume":
			a.beginRound(s, fact.ByUser)
		default:
			a.setModel(s, model("main"), true)
			s.goal = fact.Goal{ID: a.newID(), Round: 1, MaxRounds: a.number(word)}
			a.beginRound(s, fact.ByUser)
		}
	case "pick": // MODEL
		a.setModel(s, model(a.next()), true)
	case "store": // a prompt that starts no turn
		a.setModel(s, model("main"), true)
		a.store(s, fact.Prompted{By: fact.ByUser})
	case "secret": // a prompt through another OpenCode process
		s.secret = true
	case "move": // FOLDER
		s.info.Directory = a.next()
		a.fakeServer.describe(s)
	case "image":
		a.say(s, fact.HasImages{})
	case "shell":
		var shells fact.Shells
		switch a.next("begins", "background", "ends") {
		case "begins":
			shells.User = []status.Tool{{Name: "bash", Since: a.now}}
		case "background":
			shells.Background = []status.Tool{{Name: "bash", Since: a.now}}
		}
		s.shell = len(shells.User) > 0
		a.say(s, shells)
	case "abort":
		a.interrupt(s)
	case "refuse":
		a.endTurn(s, fact.TurnEnded{Outcome: fact.Refused})
	case "undo", "redo":
		s.info.Undone = verb == "undo"
		a.fakeServer.describe(s)
	case "delete":
		a.say(s, fact.Deleted{})
		delete(a.sessions, s.id)
	case "escape":
		if a.next("", "elsewhere") == "" {
			a.step(Cancel{s.id})
			break
		}
		a.newID()
		s.info.Cancel = api.Cancel{MessageID: cmp.Or(a.named("at"), s.storedAfter, s.position), At: api.Millis(a.now.UnixMilli())}
		a.fakeServer.describe(s)
	case "stop":
		a.step(Stop{SessionID: s.id, GivenUp: a.rest()})
	case "F5": // [model=] [variant=]
		key := RetryNow{SessionID: s.id, Variant: a.named("variant")}
		if picked := a.named("model"); picked != "" {
			key.Picked = model(picked)
		}
		a.step(key)
	case "claim": // the user's newest prompt or else the first, or "next" for the next, or "command" for one with no id
		named := a.named("prompt")
		switch kind := a.next("", "next", "command"); {
		case named != "":
			a.step(Claim{SessionID: s.id, PromptID: named})
		case kind == "command":
			a.step(Claim{SessionID: s.id})
		case kind == "next" || s.userPromptID == "":
			s.nextPromptID = fmt.Sprint("claimed", a.serial)
			a.step(Claim{SessionID: s.id, PromptID: s.nextPromptID})
		default:
			a.step(Claim{SessionID: s.id, PromptID: s.userPromptID})
		}
	case "unclaim":
		a.step(Unclaim{s.id})
	case "show":
		a.step(Show{s.id})
	case "hide":
		a.step(Show{})
	case "reparent": // SESSION
		s.info.ParentID = a.next()
		a.fakeServer.describe(s)
	default:
		return false
	}
	return true
}

var finishes = map[string]fact.Finish{
	"length": fact.FinishLength, "length-again": fact.FinishLengthAgain, "error": fact.FinishError,
	"filtered": fact.FinishFiltered, "structured": fact.FinishNoText,
}

func (a *arguments) opencode(verb string) (known bool) {
	s := a.focused()
	if s.step == nil && !slices.Contains([]string{"wakes", "seems-to-start", "ends-again", "fail-unstarted", "starts", "never-starts", "todos", "goal-idles", "goal-completes", "goal-replaced", "restarts"}, verb) {
		a.failf("the turn does not run; its state is %q", a.state())
	}
	switch verb {
	case "wakes": // OpenCode begins a turn by itself
		a.store(s, fact.Prompted{By: fact.ByOpenCode, Agent: s.prompt.Agent})
		a.beginStep(s)
	case "ends-again": // [cut-off]: a read reports the turn's end once more, or as cut off
		a.contract = nil
		end := *s.end
		if a.next("", "cut-off") != "" {
			end.Outcome = fact.CutOff
		}
		a.say(s, end)
	case "fail-unstarted": // a stored prompt fails before any step
		a.endTurn(s, fact.TurnEnded{Outcome: fact.Failed, Error: apiError(401, 0, "")})
	case "starts": // the continuation that was stored
		a.beginStep(s)
	case "seems-to-start": // as soon as the message is stored
		a.say(s, fact.Working{Position: s.position, State: status.Waiting})
	case "never-starts":
		a.say(s, fact.TurnEnded{Position: s.position, Outcome: fact.NotStarted})
	case "round": // a round ends, and the reviewer says to go on
		a.endStep(s, fact.StepEnded{Last: true, Cost: float64(a.number(a.named("cost")))})
		a.beginRound(s, fact.ByOpenCode)
	case "review": // a round ends, and the reviewer says "complete" or "blocked", or its request "fails"
		switch a.next("complete", "blocked", "fails") {
		case "complete":
			a.setGoal(s, fact.GoalComplete, 0, "")
		case "blocked":
			a.setGoal(s, fact.GoalPaused, fact.PausedOtherwise, "It needs DB_PASSWORD=secret")
		case "fails":
			a.setGoal(s, fact.GoalPaused, fact.PausedByReview, "The goal stopped after an error")
		}
		a.finish(s, fact.Reply{Text: "Done."})
	case "goal-completes":
		a.setGoal(s, fact.GoalComplete, 0, "")
	case "goal-replaced": // by another, which has failed in the same way
		s.goal.ID = a.newID()
		a.say(s, s.goal)
	case "last-step": // of a turn whose end is yet to come
		a.endStep(s, fact.StepEnded{Last: true})
	case "goal-idles":
		a.setGoal(s, fact.GoalPaused, fact.PausedOtherwise, "It waited too long")
	case "restarts": // the service, which goes on with the turn
		a.setGoal(s, fact.GoalPaused, fact.PausedByRestart, "The server restarted")
	case "write":
		a.say(s, fact.Wrote{Tokens: 1})
	case "todos": // DONE TOTAL
		a.say(s, fact.Todos{Done: a.number(a.next()), Total: a.number(a.next())})
	case "tool":
		state := a.next("pending", "runs", "ends")
		tools := slices.DeleteFunc(slices.Clone(s.step.Tools), func(tool fact.Tool) bool { return tool.SessionID == "" })
		if state != "ends" {
			tools = append(tools, fact.Tool{Tool: status.Tool{Name: "bash", Since: a.now, Timeout: a.duration(a.named("timeout"))}, Running: state == "runs"})
		}
		a.setTools(s, tools)
	case "task", "background", "reporting": // SESSION [agent=] [model=] [task=]; the end of a reporting one wakes its parent
		child := a.session(a.next(), s.id)
		child.inBackground = verb == "reporting"
		if resumed := a.switches && child.end != nil; !resumed {
			a.setModel(child, model(cmp.Or(a.named("model"), s.models.Model.ModelID)), true)
		}
		a.store(child, fact.Prompted{Agent: cmp.Or(a.named("agent"), "general"), Text: a.named("task")})
		a.beginStep(child)
		if verb == "task" {
			a.setTools(s, append(slices.Clone(s.step.Tools), fact.Tool{Tool: status.Tool{Name: "task", Since: a.now}, Running: true, SessionID: child.id}))
		}
	case "ask": // [TOOL TARGET]; with none, the request is answered
		var needs fact.NeedsAnswer
		if len(a.words) > 0 {
			needs.Requests = []fact.Request{{Tool: a.next(), Targets: []string{a.rest()}}}
		}
		a.say(s, needs)
	case "step": // [cost=] [tokens=] [COMMAND], which is another each time unless given
		step := fact.StepEnded{Cost: float64(a.number(a.named("cost"))), Input: a.number(a.named("tokens"))}
		refused := a.named("refused") != ""
		command := cmp.Or(a.rest(), a.newID())
		hash := fnv.New64a()
		hash.Write([]byte(command))
		step.Calls = []fact.Call{{Name: "bash", Command: command, Digest: hash.Sum64(), Refused: refused}}
		a.endStep(s, step)
		a.beginStep(s)
	case "empty":
		a.endStep(s, fact.StepEnded{Kind: fact.Empty})
		a.beginStep(s)
	case "compaction":
		s.compacting = true
		a.beginStep(s)
		s.step.Model = model(cmp.Or(a.named("model"), s.models.Model.ModelID))
	case "finish":
		a.finish(s, fact.Reply{Text: "Done."})
	case "answer": // FINISH, or "reasoning", "nothing", or "text TEXT"
		var reply fact.Reply
		switch kind := a.next("reasoning", "nothing", "text", "length", "length-again", "error", "filtered", "structured"); kind {
		case "text":
			reply.Text, reply.Reasoned = a.rest(), true
		default:
			reply.Reasoned, reply.Finish = kind == "reasoning", finishes[kind]
		}
		a.finish(s, reply)
	case "retry": // WAIT [repeats=tools] MESSAGE
		s.repeatsTools = a.named("repeats") != ""
		a.waitToRetry(s, a.duration(a.next()), classify.FromRetryWait(a.rest()))
	case "again": // OpenCode's own next try
		a.tryAgain(s)
	case "fail": // STATUS [after=DURATION] [obstacle=WORD] MESSAGE
		end := fact.TurnEnded{Outcome: fact.Failed, Obstacle: a.named("obstacle")}
		name := a.named("name")
		end.Error = apiError(a.number(a.next()), a.duration(a.named("after")), a.rest())
		end.Error.Name = cmp.Or(name, end.Error.Name)
		a.endTurn(s, end)
	default:
		return false
	}
	return true
}

func (a *arguments) finish(s *fakeSession, reply fact.Reply) {
	a.endStep(s, fact.StepEnded{Last: true, Cost: float64(a.number(a.named("cost")))})
	reply.ToolsRan = s.toolsRan
	a.endTurn(s, fact.TurnEnded{Outcome: fact.Answered, Reply: reply})
}

func apiError(code int, after time.Duration, message string) api.Error {
	err := api.Error{Name: "APIError", Data: api.ErrorData{StatusCode: code, Message: message}}
	if after > 0 {
		err.Data.ResponseHeaders = map[string]string{"retry-after-ms": fmt.Sprint(after.Milliseconds())}
	}
	return err
}
