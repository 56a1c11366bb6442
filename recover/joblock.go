package recover

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// jobNoteVersion is the version of the format of jobNote.
	jobNoteVersion = 1
	// lookTimeout outlasts another wrapper's look at a lock, which takes the lock for a moment.
	lookTimeout = 100 * time.Millisecond
	// keptLocks is how long the files of a job stay after a wrapper last took it.
	keptLocks = 30 * 24 * time.Hour
)

// jobLocks are the locks of the jobs that one run acts for on a Shared server.
//
// A job has two files in LockDir/jobs, since Windows does not let a locked file be read.
// SESSION.lock is locked for as long as a wrapper acts for the job. SESSION.json is removed
// when the job ends, so one that stands beside a free lock shows that the wrapper has died.
type jobLocks struct {
	// lockDir is "" if there is no place for locks. Every job then counts as held by the one who asks.
	lockDir string

	mu     sync.Mutex
	held   map[string]*flock.Flock
	pruned sync.Once
}

// jobNote says which job a lock was taken for.
type jobNote struct {
	Version  int    `json:"version"`
	PromptID string `json:"promptID"`
}

func (l *jobLocks) folder() string { return filepath.Join(l.lockDir, "jobs") }

func (l *jobLocks) path(sessionID, extension string) string {
	return filepath.Join(l.folder(), url.QueryEscape(sessionID)+extension)
}

// hold takes a job's lock, unless another wrapper has it. With an error the job is ours all the same.
func (l *jobLocks) hold(ctx context.Context, sessionID, promptID string) (fact.Holder, error) {
	ours := fact.Holder{Is: fact.HeldByUs}
	if l.lockDir == "" {
		return ours, nil
	}
	if err := os.MkdirAll(l.folder(), 0o700); err != nil {
		return ours, err
	}
	l.pruned.Do(l.prune)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[sessionID] == nil {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		lock := flock.New(l.path(sessionID, ".lock"))
		switch _, err := lock.TryLockContext(ctx, lookTimeout/10); {
		case errors.Is(err, context.DeadlineExceeded):
			return fact.Holder{Is: fact.HeldByOther}, nil
		case err != nil:
			return ours, err
		}
		l.held[sessionID] = lock
	}
	note, _ := json.Marshal(jobNote{Version: jobNoteVersion, PromptID: promptID})
	return ours, errors.Join(os.WriteFile(l.path(sessionID, ".json"), note, 0o600), os.Chtimes(l.path(sessionID, ".lock"), now(), now()))
}

// release gives up the lock of a job that needs this wrapper no longer.
func (l *jobLocks) release(sessionID string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock := l.held[sessionID]
	if lock == nil {
		return nil
	}
	delete(l.held, sessionID)
	return errors.Join(os.Remove(l.path(sessionID, ".json")), lock.Unlock())
}

// abandon gives up every lock and leaves the notes, as the wrapper's death would.
func (l *jobLocks) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lock := range l.held {
		lock.Unlock()
	}
	clear(l.held)
}

// holder looks at the lock of a job that this wrapper does not hold.
func (l *jobLocks) holder(sessionID string) fact.Holder {
	content, err := os.ReadFile(l.path(sessionID, ".json"))
	if l.lockDir == "" || err != nil {
		return fact.Holder{Is: fact.Unheld}
	}
	lock := flock.New(l.path(sessionID, ".lock"))
	defer lock.Unlock()
	if free, err := lock.TryRLock(); err == nil && !free {
		return fact.Holder{Is: fact.HeldByOther}
	}
	var note jobNote
	if json.Unmarshal(content, &note) != nil || note.Version != jobNoteVersion {
		return fact.Holder{Is: fact.Unheld}
	}
	return fact.Holder{Is: fact.Abandoned, PromptID: note.PromptID}
}

// prune removes the files of jobs that no wrapper has taken for long.
func (l *jobLocks) prune() {
	entries, _ := os.ReadDir(l.folder())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now().Sub(info.ModTime()) > keptLocks {
			os.Remove(filepath.Join(l.folder(), entry.Name()))
		}
	}
}
