//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"syscall"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// lockDatabase takes the lock that SQLite's writers take: one byte of the index beside a database in WAL mode.
func (p *play) lockDatabase() (unlock func()) {
	const writeLock = 120
	index, err := os.OpenFile(filepath.Join(p.bed.Dir, ".local", "share", "opencode", "opencode.db-shm"), os.O_RDWR, 0)
	p.must(err)
	p.must(syscall.FcntlFlock(index.Fd(), syscall.F_SETLKW, &syscall.Flock_t{Type: syscall.F_WRLCK, Start: writeLock, Len: 1}))
	return func() { index.Close() }
}

var _ = add(testCase{name: "a-turn-that-is-dropped-is-continued", only: oc.V2, alone: true, play: func(p *play) {
	locked := make(chan struct{})
	p.start(heldUntil(locked, oc.Reply{Text: "Half of it "}), fine)
	p.reaches(status.Working)
	unlock := p.lockDatabase()
	defer unlock()
	close(locked)
	p.await("OpenCode to drop the turn", func() bool { busy, err := p.server.Busy(p.session); return err == nil && !busy })
	unlock()
	p.endsAs(status.Done, "")
	p.wantAsked(onMain(2), 1)
}})
