package detached

import (
	"slices"
	"sync"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Known is what it takes to restart the service for a job, or to name
// the job in a notice, if the server dies before the job has been read.
type Known struct {
	Name        string
	SubagentIDs []string
}

// unreadJobs are the jobs that were handed over and that no snapshot has shown yet.
type unreadJobs struct {
	mu       sync.Mutex
	sessions []status.Session
}

func newUnreadJobs(work Work) *unreadJobs {
	var unread unreadJobs
	for _, turn := range work.Turns {
		known := work.Known[turn.SessionID]
		unread.sessions = append(unread.sessions, status.Session{ID: turn.SessionID, Directory: turn.Directory, Title: known.Name, SubagentIDs: known.SubagentIDs})
	}
	return &unread
}

func (u *unreadJobs) list() []status.Session {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.sessions)
}

func (u *unreadJobs) drop(which func(status.Session) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sessions = slices.DeleteFunc(u.sessions, which)
}

// withSubagents returns the ids of the jobs' sessions and of their subagents.
func (u *unreadJobs) withSubagents() (ids []string) {
	for _, session := range u.list() {
		ids = append(append(ids, session.ID), session.SubagentIDs...)
	}
	return ids
}
