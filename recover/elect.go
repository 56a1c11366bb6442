package recover

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// Sharing says who else may supervise the same server.
type Sharing int

const (
	// Private is a server that no other supervisor can reach.
	Private Sharing = iota
	// Hosted is a server that the caller started and others may join. A file
	// lock in Options.LockDir elects the supervisor that acts; the rest display.
	Hosted
	// Joined is a server that was already running. If it is this user's on this
	// machine, the lock elects as for Hosted. Otherwise the supervisor lets one
	// over there go first, and never interrupts a turn.
	Joined
	// Shared is a server that also holds the sessions of other programs, as
	// OpenCode 2's service does. The supervisor shows them all, and acts only for
	// the turns that it is given by Claim, TakeOver or RetryNow. It takes no lock,
	// and leaves even those turns to a supervisor that holds it.
	Shared
)

const (
	// takeoverInterval is how soon a follower notices that the leader has ended.
	takeoverInterval = time.Second
	// serviceName is the name of OpenCode 2's background service, which is always this user's.
	serviceName = "service"
)

// election finds a supervisor's role among those on one server.
type election struct {
	supervisor *Supervisor
	run        *run
	server     server
	sharing    Sharing

	mu sync.Mutex
	// lockPath is "" while there is no connection, or no lock that can be shared.
	lockPath string
	role     engine.Role
	// endTerm gives up the lock, or the wait for it.
	endTerm func()
}

func (e *election) announce(role engine.Role) {
	e.supervisor.step(engine.Elected{Role: role, Joinable: e.sharing != Private, ClaimsOnly: e.sharing == Shared})
}

// join settles the role for one connection. The lock goes with the connection: a
// wrapper that a restarted server refuses must not keep it from one that can act.
func (e *election) join(directory string) (answer fact.Answer) {
	answer.Directory = directory
	if e.sharing == Private {
		return answer
	}
	name, local := e.server.Name()
	if e.sharing != Hosted && name != serviceName {
		// A tunnel looks local too. Another home folder gives it away, and
		// another user's server, whose lock is not in our LockDir.
		var home string
		home, answer.Directory, answer.Err = e.server.Paths(e.run.ctx, directory)
		own, _ := os.UserHomeDir()
		local = local && answer.Err == nil && home == own
	}
	var options Options
	e.supervisor.locked(func() { options = e.supervisor.options })

	e.resign()
	e.mu.Lock()
	defer e.mu.Unlock()
	// With recovery off it must not hold the lock against one that would act.
	if !local || !options.Settings.Recover.Enabled {
		e.withoutLock(answer.Err)
		return answer
	}
	if err := os.MkdirAll(options.LockDir, 0o700); err != nil {
		e.withoutLock(err)
		return answer
	}
	e.lockPath = filepath.Join(options.LockDir, name+".lock")
	if e.sharing == Shared {
		e.role = e.roleBesideLock()
		e.announce(e.role)
	} else {
		e.contest()
	}
	return answer
}

func (e *election) withoutLock(reason error) {
	e.supervisor.log.Info("no lock is shared with this server's other wrappers", unlessZero("reason", reason))
	e.announce(engine.Remote)
}

// contest takes the lock, or follows until it can.
func (e *election) contest() {
	lock := flock.New(e.lockPath)
	switch leads, err := lock.TryLock(); {
	case err != nil:
		e.withoutLock(err)
		return
	case leads:
		e.announce(engine.Leader)
	default:
		e.supervisor.log.Info("another wrapper acts for this server")
		e.announce(engine.Follower)
	}
	term, cancel := context.WithCancel(e.run.ctx)
	unlocked := make(chan struct{})
	e.endTerm = func() {
		cancel()
		<-unlocked
	}
	e.run.spawn(func() {
		defer close(unlocked)
		defer lock.Unlock()
		if !lock.Locked() {
			if held, _ := lock.TryLockContext(term, takeoverInterval); held {
				e.supervisor.log.Info("taking over from a wrapper that has ended")
				e.announce(engine.Leader)
			}
		}
		<-term.Done()
	})
}

func (e *election) resign() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.endTerm != nil {
		e.endTerm()
	}
	e.endTerm, e.lockPath = nil, ""
}

// lookForLeader brings the role on a Shared server up to date. It is called when
// a decision may be near, which costs an idle wrapper nothing.
func (e *election) lookForLeader() {
	if e.sharing != Shared {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lockPath == "" {
		return
	}
	if role := e.roleBesideLock(); role != e.role {
		e.role = role
		e.announce(role)
	}
}

// roleBesideLock is Follower while a supervisor of all sessions holds the lock.
func (e *election) roleBesideLock() engine.Role {
	lock := flock.New(e.lockPath)
	defer lock.Unlock()
	if free, err := lock.TryRLock(); err == nil && !free {
		return engine.Follower
	}
	return engine.Leader
}
