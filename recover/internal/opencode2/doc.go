// Package opencode2 is the adapter for OpenCode 2. It turns that server's events
// into facts, and carries out the engine's commands.
//
// Events (events.go) and stored messages (replay.go) move a session through the same
// transitions (turn.go). After each change, the session's facts are worked out
// and compared with what the engine was last told (facts.go). Every write first
// reads the session afresh (write.go, model.go).
//
// docs/maintainers/opencode2.md has the behaviour of OpenCode that all this rests on.
package opencode2
