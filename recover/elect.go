package recover

import (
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
)

// takeoverPoll is how soon a follower notices that the leader has ended.
const takeoverPoll = time.Second

// elect finds the supervisor's role, at the first connection.
func (f *follower) elect() {
	become := func(role engine.Role) { f.step(engine.Elected{Role: role}) }
	if f.run.sharing == Private {
		become(engine.Leader)
		return
	}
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
		f.log.Info("no lock is shared with this server's other wrappers")
		become(engine.Remote)
		return
	}

	lock := flock.New(filepath.Join(f.options.LockDir, port+".lock"))
	held, err := false, os.MkdirAll(f.options.LockDir, 0o700)
	if err == nil {
		held, err = lock.TryLock()
	}
	switch {
	case err != nil:
		f.log.Warn("no lock is shared with this server's other wrappers", "reason", err)
		become(engine.Remote)
		return
	case held:
		become(engine.Leader)
	default:
		f.log.Info("another wrapper acts for this server")
		become(engine.Follower)
	}
	f.run.spawn(func() {
		defer lock.Unlock()
		if !held {
			if held, _ = lock.TryLockContext(f.run.ctx, takeoverPoll); held {
				f.log.Info("taking over from a wrapper that has ended")
				become(engine.Leader)
			}
		}
		<-f.run.ctx.Done()
	})
}
