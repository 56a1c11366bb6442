package recover

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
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
	// over there go first, and never aborts.
	Joined
	// Shared is a server that also holds the sessions of other programs, as
	// OpenCode 2's service does. The supervisor shows them all, and acts only for
	// the turns that it is given by Claim, TakeOver or RetryNow.
	Shared
)

// takeoverPoll is how soon a follower notices that the leader has ended.
const takeoverPoll = time.Second

// findLock returns the path of the server's lock, or "" if we cannot share it.
func (f *follower) findLock() string {
	port, local := f.run.client.LocalPort()
	if f.run.sharing == Joined {
		// A tunnel looks local too. Another home folder gives it away, and
		// another user's server, whose lock is not in our LockDir.
		home, folder, err := f.run.client.Paths(f.run.ctx, f.options.Directory)
		own, _ := os.UserHomeDir()
		local = local && err == nil && home == own
		if err == nil {
			f.folders = map[string]bool{folder: false}
		}
	}
	// With recovery off it must not hold the lock against one that would act.
	if !local || !f.options.Settings.Recover.Enabled {
		return ""
	}
	return filepath.Join(f.options.LockDir, port+".lock")
}

// elect finds the supervisor's role for one connection, and reports whether it
// leads. The lock goes with the connection: a wrapper that a restarted server
// refuses must not keep it from one that can act.
func (f *follower) elect() (leads bool) {
	become := func(role engine.Role) { f.step(engine.Elected{Role: role, Shared: f.run.sharing != Private}) }
	if f.run.sharing == Private {
		become(engine.Leader)
		return true
	}
	if f.lockPath == "" {
		f.log.Info("no lock is shared with this server's other wrappers")
		become(engine.Remote)
		return false
	}
	lock := flock.New(f.lockPath)
	err := os.MkdirAll(f.options.LockDir, 0o700)
	if err == nil {
		leads, err = lock.TryLock()
	}
	switch {
	case err != nil:
		f.log.Warn("no lock is shared with this server's other wrappers", "reason", err)
		become(engine.Remote)
		return false
	case leads:
		become(engine.Leader)
	default:
		f.log.Info("another wrapper acts for this server")
		become(engine.Follower)
	}
	term, endTerm := context.WithCancel(f.run.ctx)
	unlocked := make(chan struct{})
	f.resign = func() {
		endTerm()
		<-unlocked
	}
	f.run.spawn(func() {
		defer close(unlocked)
		defer lock.Unlock()
		if !lock.Locked() {
			if held, _ := lock.TryLockContext(term, takeoverPoll); held {
				f.log.Info("taking over from a wrapper that has ended")
				become(engine.Leader)
			}
		}
		<-term.Done()
	})
	return leads
}
