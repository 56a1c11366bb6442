package tui

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// promptWindow is how long after Enter its prompt may show up in the server.
	promptWindow = 10 * time.Second
	// rivalWindow is how long a session with no title must stay the only one that fits.
	rivalWindow = 1500 * time.Millisecond
	// titleTimeout is how long to wait for a title that tells several such sessions apart.
	titleTimeout = time.Minute
	lookInterval = 100 * time.Millisecond
)

// claimer works out which prompts came through our pane. OpenCode 2 does not
// record which client sent a prompt, so it goes by the moment of Enter and the
// window title. When in doubt it claims nothing: the row then offers F5.
type claimer struct {
	// folder is where the TUI makes new sessions.
	folder string
	// mini marks `opencode mini`, which is in a session from the start.
	mini bool

	mu sync.Mutex
	// title is the newest window title that was not empty. It stays empty if titles are off.
	title string
	// drafted means that the user has typed since the last prompt that was claimed.
	drafted bool
	// ours are the sessions that this TUI is known to have been in.
	ours    []string
	pending []*submission
	// woken has a value when there is something new to look at.
	woken chan struct{}
}

// submission is a press of Enter, or the --prompt option, which may have sent a prompt.
type submission struct {
	// The prompt must have been seen between these times.
	from, until time.Time
	// title is the window title at that moment.
	title string
	// opened is when the TUI then moved to a session with no title. OpenCode
	// shows that by writing the title "OpenCode" once more.
	opened time.Time
	// named is the first title after that which names a session.
	named string
	// option marks --prompt, which is sure to be sent once the TUI has started.
	option bool
}

func newClaimer(folder string, mini bool) *claimer {
	return &claimer{folder: folder, mini: mini, woken: make(chan struct{}, 1)}
}

// expectPrompt is for a TUI that is started with --prompt.
func (c *claimer) expectPrompt(now time.Time) {
	c.pending = append(c.pending, &submission{from: now, until: now.Add(titleTimeout), option: true})
}

// see takes one of the pane's events.
func (c *claimer) see(event pane.Event, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch event := event.(type) {
	case pane.Enter:
		// An Enter that picks a file from a list leaves the draft for the next one.
		if c.drafted = c.drafted || event.Line != ""; c.drafted {
			c.pending = append(c.pending, &submission{from: event.At, until: event.At.Add(promptWindow), title: c.title})
		}
	case pane.TitleRepeated:
		if len(c.pending) > 0 && !namesSession(c.title) {
			if newest := c.pending[len(c.pending)-1]; newest.opened.IsZero() && now.Before(newest.until) {
				newest.opened, newest.until = now, now.Add(promptWindow)
			}
		}
	case pane.Title:
		if event == "" { // as after Ctrl+Z, with the same session on screen
			return
		}
		c.title = string(event)
		for i, s := range c.pending {
			// The title follows /new late, so it may still have named the old session at an Enter after that one.
			if i > 0 && !namesSession(c.title) && s.named == "" {
				s.title = c.title
			}
			if s.named == "" && namesSession(c.title) {
				s.named = c.title
			}
		}
	default:
		return
	}
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// run claims sessions until ctx ends. It is idle unless a submission is undecided.
func (c *claimer) run(ctx context.Context, w *wiring.Wrapper) {
	for {
		now, last := w.Now(), ctx.Err() != nil
		if last {
			now = now.Add(rivalWindow) // the TUI has exited, so no prompt of ours is still to come
		}
		sessions, undecided := c.decide(w.Snapshot().Sessions, now)
		for _, session := range sessions {
			w.Log.Info("prompted in this terminal", "session", session.ID)
			w.Claim(session.ID, session.PromptID)
		}
		if last {
			return
		}
		if undecided {
			monitor.Pause(ctx, lookInterval)
			continue
		}
		select {
		case <-c.woken:
		case <-ctx.Done():
		}
	}
}

// decide returns the sessions whose newest prompt is now known to be ours.
func (c *claimer) decide(sessions []status.Session, now time.Time) (claimed []status.Session, undecided bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var waiting []*submission
	for _, s := range c.pending {
		prompted := filter(sessions, func(session status.Session) bool {
			return !session.Prompted.Before(s.from) && !session.Prompted.After(s.until)
		})
		switch fitting := c.fitting(s, prompted, now); {
		case len(fitting) == 1:
			claimed, c.ours = append(claimed, fitting[0]), append(c.ours, fitting[0].ID)
			// The presses of Enter before this one sent nothing.
			waiting, c.drafted = nil, false
		case !now.After(s.until), len(prompted) > 0 && s.named == "" && now.Sub(s.until) < titleTimeout:
			waiting = append(waiting, s)
		}
	}
	c.pending = waiting
	return claimed, len(c.pending) > 0
}

// fitting returns those of the sessions prompted at the right time that the submission may have gone to.
func (c *claimer) fitting(s *submission, prompted []status.Session, now time.Time) []status.Session {
	under := func(title string) []status.Session {
		return filter(prompted, func(session status.Session) bool { return shows(title, session.Title) })
	}
	// An Enter on the home screen may also have run a command, or picked a session from the list.
	inSession := !s.opened.IsZero() || c.mini
	titlesOff := c.title == "" && !s.option
	switch {
	case namesSession(s.title):
		return under(s.title)
	case s.named != "" && (inSession || s.option):
		return under(s.named)
	case !inSession && !titlesOff:
		return filter(prompted, func(session status.Session) bool {
			return slices.Contains(c.ours, session.ID) && (s.named == "" || shows(s.named, session.Title))
		})
	}
	// A new session gets no title during an outage. It must be the only one in our folder.
	here := filter(prompted, func(session status.Session) bool { return session.Directory == c.folder })
	if len(here) == 1 && (now.Sub(here[0].Prompted) < rivalWindow || now.Sub(s.opened) < rivalWindow) {
		return nil
	}
	return here
}

func namesSession(windowTitle string) bool { return strings.HasPrefix(windowTitle, "OC | ") }

// shows reports whether the window title is that of a session with this title.
// OpenCode cuts a long one, in the middle of an emoji if need be.
func shows(windowTitle, title string) bool {
	shown, title := ui.Clean(strings.TrimPrefix(windowTitle, "OC | ")), ui.Clean(title)
	start, cut := strings.CutSuffix(shown, "…")
	return shown == title || cut && strings.HasPrefix(title, strings.TrimRight(start, "\uFFFD?"))
}

func filter(sessions []status.Session, keep func(status.Session) bool) []status.Session {
	return slices.DeleteFunc(slices.Clone(sessions), func(session status.Session) bool { return !keep(session) })
}
