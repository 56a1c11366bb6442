// Package engine decides when and how a turn is resumed. It has no network,
// clock or goroutine: an input and the time go in, and outputs come out. It
// learns of OpenCode only through the facts of package fact.
//
// After each input it reviews the session that the input was about: it compares
// the session's phase with what is known, and takes the next step. So a read
// after a gap in the event stream takes the same path as live events do.
//
// # Glossary
//
//	turn          all that follows one prompt of the user's, across continuations
//	step          one request to the model, with the tools that it calls
//	position      an id that names where a turn stands
//	continuation  the message that we append to resume a turn
//	plan          one pending action for a turn, with its reason, model and time
//	ending        how a turn stands when no more is planned for it
//	check         a fresh read of a session, made before every write that moves a turn
//	errand        a command that belongs to no plan, and is repeated until it succeeds
//	own model     the one that the user chose
//	chain         the user's fallback models, in order
//	pause         the time for which no turn is moved to a model that has failed
//	retry wait    OpenCode's own wait before it tries a request again
//	countdown     our wait before a continuation
//	mark          a note in the session's metadata, for other wrappers
//	budget        the counts that bound the recoveries of one prompt
//	streak        the part of the budget that a successful step resets
//
// # Phases
//
// A top-level session is in exactly one phase, and only the become functions in
// phase.go change it.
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
// Any phase goes to running when the turn moves on without us, and to ended
// when the user cancels or a bound is reached. Beside the phases, subagent.go
// acts on single subagents whose whole turn cannot be interrupted.
//
// # Invariants
//
//   - A command that moves a turn follows directly on a check that allows it.
//   - Nothing is decided while events may be missing.
//   - An answer counts only in the phase that asked for it.
//   - After the user's stop, only the user's prompt or F5 leads to a continuation.
package engine
