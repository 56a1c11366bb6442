package tui

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// promptTimeout is how long after Enter its prompt may reach the server, and startTimeout how long --prompt may take.
	promptTimeout, startTimeout = 30 * time.Second, 2 * time.Minute
	// cutLength is the fewest bytes that a snapshot keeps of a prompt that it cuts.
	cutLength    = 200
	lookInterval = 100 * time.Millisecond
)

// typedLines tells which prompts came from this terminal where no plugin says so, as in
// `mini`. A prompt is ours only if it has the very text that was entered here just before.
type typedLines struct {
	folder string
	// added has a value when there is a new line to look for.
	added chan struct{}

	mu      sync.Mutex
	stopped bool
	waiting []typedLine
}

// typedLine is a line whose prompt, if it sent one, is yet to be seen.
type typedLine struct {
	// text has no white space, which OpenCode trims and a paste may change.
	text        string
	from, until time.Time
}

func newTypedLines(folder string) *typedLines {
	return &typedLines{folder: folder, added: make(chan struct{}, 1)}
}

// add takes a line that was entered. An empty one counts too, since it may send a prompt from the history.
func (l *typedLines) add(text string, at time.Time, timeout time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	l.waiting = append(l.waiting, typedLine{withoutSpace(text), at, at.Add(timeout)})
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// stop forgets all lines and takes no more, because a plugin has answered.
func (l *typedLines) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped, l.waiting = true, nil
}

// findings are what one look at the sessions has shown.
type findings struct {
	// ours have a newest prompt that was entered here.
	ours []status.Session
	// doubtful is the first job to begin in this folder after the last Enter, if it has another text. It may
	// come from a command or an edited line of the user's, so the row offers it. It is never claimed.
	doubtful string
	// more says that some line is still waiting.
	more bool
}

func (l *typedLines) look(sessions []status.Session, now time.Time) (found findings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var waiting []typedLine
	for _, line := range l.waiting {
		prompted := filter(sessions, func(s status.Session) bool {
			return !s.Prompted.Before(line.from) && !s.Prompted.After(line.until)
		})
		switch same := filter(prompted, line.sent); {
		case len(same) == 1:
			// The lines before this one sent nothing, or are part of the same job.
			found.ours, found.doubtful, waiting = append(found.ours, same[0]), "", nil
		case !now.After(line.until):
			waiting = append(waiting, line)
			found.doubtful = firstForeign(filter(prompted, func(s status.Session) bool { return s.Directory == l.folder }))
		}
	}
	l.waiting, found.more = waiting, len(waiting) > 0
	return found
}

// firstForeign returns the id of the session that was prompted first, unless that is ours.
func firstForeign(sessions []status.Session) string {
	if len(sessions) == 0 {
		return ""
	}
	if first := slices.MinFunc(sessions, func(a, b status.Session) int { return a.Prompted.Compare(b.Prompted) }); first.Foreign {
		return first.ID
	}
	return ""
}

// sent reports whether the session's newest prompt has the line's text.
func (line typedLine) sent(session status.Session) bool {
	prompt := withoutSpace(session.PromptText)
	mayBeCut := len(session.PromptText) >= cutLength
	return prompt != "" && (prompt == line.text || mayBeCut && strings.HasPrefix(line.text, prompt))
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// claimTyped claims the prompts of typed lines until ctx ends. It is idle unless a line is waiting.
func (t *tui) claimTyped(ctx context.Context, lines *typedLines) {
	var offered string
	for last := false; !last; {
		last = ctx.Err() != nil // one more look, for a prompt sent just before the exit
		snapshot := t.Snapshot()
		found := lines.look(snapshot.Sessions, t.Now())
		for _, session := range found.ours {
			t.claim(session.ID, session.PromptID)
			t.suggest(session.ID)
		}
		// The keys act on the row's session, so a job of ours keeps the row.
		rowIsFree := len(found.ours) == 0 && len(monitor.OwnTurns(snapshot)) == 0
		if rowIsFree && found.doubtful != "" && found.doubtful != offered {
			offered = found.doubtful
			t.suggest(offered)
		}
		if found.more {
			monitor.Pause(ctx, lookInterval)
			continue
		}
		select {
		case <-lines.added:
		case <-ctx.Done():
		}
	}
}

// suggestNewest puts on the row the session that `mini --continue` opens, which is the folder's newest.
func (t *tui) suggestNewest(ctx context.Context, server *v2.Client) {
	for ctx.Err() == nil && t.Snapshot().Link != status.Online {
		monitor.Pause(ctx, lookInterval)
	}
	sessions, _ := server.SessionsIn(ctx, t.Directory, t.Now()) // without them the row starts empty
	if at := slices.IndexFunc(sessions, func(s v2.Session) bool { return s.ParentID == "" }); at >= 0 {
		t.suggest(sessions[at].ID)
	}
}

func filter(sessions []status.Session, keep func(status.Session) bool) []status.Session {
	return slices.DeleteFunc(slices.Clone(sessions), func(session status.Session) bool { return !keep(session) })
}
