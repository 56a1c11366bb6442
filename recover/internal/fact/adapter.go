// Package fact is the language between the engine and an adapter.
//
// An adapter knows one generation of OpenCode. It turns that server's events
// into facts and carries out the engine's commands. The engine knows policy,
// and never learns which generation it serves.
//
// A position is an id that names where a turn stands, such as the id of its
// newest message. The engine only compares positions and hands them back. Every
// wrapper on a server must derive the same one, and each end of a turn has a new one.
package fact

import "context"

// Adapter connects the engine to one server. Its methods are called concurrently,
// but a session's writes come one at a time and in order. Only a slow Compact is not waited for.
type Adapter interface {
	// Follow reports facts until ctx ends, and reconnects by itself.
	Follow(ctx context.Context)
	// Perform carries out one command. It makes one attempt, since when to try
	// again is the engine's decision. The facts that a command brings to light
	// are reported before it returns.
	Perform(ctx context.Context, command Command) Answer
}

// Report hands facts to the engine. It returns quickly and never calls the adapter.
//
// An adapter calls it under the lock that guards its own state, so that facts
// arrive in order and no answer rests on something that the engine has not been
// told. A read that yields facts holds events back from its start to its end,
// so that it never overwrites something newer.
//
// The facts of one change come in the order in which this package declares them.
type Report func(facts ...Fact)
