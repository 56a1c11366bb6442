// Package engine decides when and how a job is resumed. It has no network, clock
// or goroutine: an input and the time go in, and outputs come out. It learns of
// OpenCode only through the facts of package fact.
//
// After each input it reviews the job that the input was about: it compares each
// session's phase with what is known, and takes the next step. So a read after a
// gap in the event stream takes the same path as live events do.
//
// This package has the phases, the roles and the gate. Three packages below it
// cannot import it, and so cannot change a phase:
//
//	track   folds facts into a tree of sessions
//	policy  judges endings, and keeps budgets, backoff and the choice of model
//	view    turns a job into snapshots and records
//
// # Glossary
//
//	job           all that the user left running in a top-level session: a turn or a goal,
//	              with its subagents, background work and queued prompts
//	turn          all that follows one prompt in one session, across continuations
//	step          one request to the model, with the tools that it calls
//	position      an id that names where a turn stands
//	continuation  the message that we append to resume a turn
//	remedy        something that could be done about a turn, with its reason, model and time
//	plan          a remedy that we have decided on, with how far it has come
//	ending        how a turn stands when no more is planned for it
//	check         a fresh read of a session, made just before a command that moves it
//	errand        a command that belongs to no plan, and is repeated until it succeeds
//	own model     the one that the user chose
//	chain         the user's fallback models, in order
//	pause         the time for which no turn is moved to a model that has failed
//	retry wait    OpenCode's own wait before it tries a request again
//	countdown     our wait before a continuation
//	mark          a note in the session's metadata, for other wrappers
//	bounds        the user's limits on a whole job
//	budget        the counts that limit the recoveries of one turn
//	streak        the part of the budget that a successful step resets
//
// # Phases
//
// Every session is in exactly one phase, and only the become functions in phase.go change it.
//
//	idle --> running <---------------------------------------------+
//	          |  |                                                 |
//	          |  +--> inspecting --> interrupting --+              |
//	          |                                     v              |
//	          +-----------------------------> countingDown --> checking --> confirming
//	          |                                     ^              |
//	          +--> standingBy                       +- delegating -+
//	          |
//	          +--> ended --(F5)--> countingDown
//
//	a crash, or a turn taken over --> rereading --> running, countingDown or ended
//
// Any phase goes to running when the turn moves on without us, and to ended when
// the user cancels or a bound is reached. A subagent goes through the same phases,
// but its countdown is ended by its parent, which has to hear of its result.
//
// # Invariants
//
// The tests assert the first four for every command of every scenario and random history.
// The last follows from how become replaces a phase's whole state.
//
//   - Every command that moves a job passes through the gate, in gate.go.
//   - Such a command is given in the same step as the answer to a check of that job.
//     The gate names the exceptions, which are a switch of model and a stop that must not wait.
//   - None is given while events may be missing, but for a stop that must not wait.
//   - After the user's stop the only such command is an interrupt, until a new prompt or F5.
//   - A change of phase drops the request that the old phase waited for, so its answer counts for nothing.
package engine
