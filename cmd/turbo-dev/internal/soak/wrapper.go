package soak

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const logName = "auto-recover.log"

// wrapper is what is under test, as its users meet it.
type wrapper interface {
	// claim says that the session's newest prompt and its next one come through the wrapper.
	claim(session string)
	// cancel is Esc Esc in a wrapper, with the session at that message.
	cancel(session, messageID string) error
	// shown returns all that it has said about a session, oldest first.
	shown(session string) []showing
	end() error
}

// showing is how the wrapper said that a turn stood. The fields are those of a line of the journal.
type showing struct {
	At      time.Time
	Prompt  string
	State   status.State
	Cause   string
	Warning string
	Remarks []string
}

// settings shorten the waits, and turn on what the part has.
func (r *rig) settings(part part) config.Settings {
	s := config.Default()
	s.Recover.BaseDelay, s.Recover.MaxDelay, s.Fallback.Cooldown = 200*time.Millisecond, 2*time.Second, 2*time.Second
	if part.fallback {
		s.Fallback.Models = []api.Model{{ProviderID: "test", ModelID: "spare"}, {ProviderID: "test", ModelID: "reserve"}}
	}
	if part.optIns {
		s.Recover.Unfinished, s.Recover.StopLoops, s.Recover.StallAfter = true, true, r.stallTimeout()
	}
	return s
}

func dataDir(home *oc.Home) string { return filepath.Join(home.Dir, ".local", "share", "opencode") }

// connections counts the times that a wrapper has connected to the event stream.
func (r *rig) connections() int { return strings.Count(r.Log(logName), "msg=connected") }

// watcher is the built wrapper, as `turbo watch`, on OpenCode 1.
type watcher struct {
	*rig
	client *opencode.Client
	stop   func()
}

func (r *rig) watch(part part) (w *watcher, err error) {
	const file = `{
  "recover": {"baseDelayMs": %q, "maxDelayMs": %q, "unfinished": %t, "stopLoops": %t, "stallAfterMs": %d},
  "fallback": {"enabled": %t, "fallbackModel": ["test/spare", "test/reserve"], "cooldownMs": %q}
}`
	s := r.settings(part)
	if err := r.WriteConfig("turbo.jsonc", fmt.Sprintf(file, s.Recover.BaseDelay, s.Recover.MaxDelay, s.Recover.Unfinished,
		s.Recover.StopLoops, s.Recover.StallAfter.Milliseconds(), part.fallback, s.Fallback.Cooldown)); err != nil {
		return nil, err
	}
	w = &watcher{rig: r}
	if w.client, err = opencode.NewClient(opencode.Server{URL: r.server.URL, Password: oc.Password}, nil); err != nil {
		return nil, err
	}
	w.stop, err = r.Watch(r.relay.URL)
	return w, err
}

// claim has nothing to do, since `turbo watch` acts for all sessions.
func (w *watcher) claim(string) {}

// cancel leaves the mark that Esc Esc in another wrapper leaves.
func (w *watcher) cancel(session, messageID string) error {
	return v1.On(w.client).AnnounceCancel(context.Background(), w.Project, session, api.Cancel{MessageID: messageID, At: api.Millis(time.Now().UnixMilli())})
}

func (w *watcher) shown(session string) []showing { return readJournal(w.Home, session) }

// readJournal returns a session's lines. It skips a line that is still being written.
func readJournal(home *oc.Home, session string) (lines []showing) {
	key := sha256.Sum256([]byte(session))
	files, _ := filepath.Glob(filepath.Join(dataDir(home), "turbo-journal", fmt.Sprintf("%x.*.jsonl", key[:8])))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		for text := range strings.Lines(string(content)) {
			var line showing
			if json.Unmarshal([]byte(text), &line) == nil {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func (w *watcher) end() error {
	w.stop()
	return nil
}

// supervisor is the wrapper's supervisor in this process, on OpenCode 2. As in
// a wrapped TUI, it acts only for the turns that are claimed.
type supervisor struct {
	*recovery.Supervisor
	quit func() error

	mu    sync.Mutex
	story map[string][]showing
}

func (r *rig) relayFile() string { return filepath.Join(r.Dir, "service.json") }

// publishRelay writes a service file that has the relay's address and the service's present password.
func (r *rig) publishRelay() error {
	next := r.relayFile() + ".next"
	if err := os.WriteFile(next, fmt.Appendf(nil, `{"url": %q, "password": %q}`, r.relay.URL, r.server.Password), 0o600); err != nil {
		return err
	}
	return os.Rename(next, r.relayFile())
}

func (r *rig) supervise(part part) (*supervisor, error) {
	logs := filepath.Join(dataDir(r.Home), "logs")
	if err := errors.Join(r.publishRelay(), os.MkdirAll(logs, 0o700)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(logs, logName), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(file, nil))
	s := &supervisor{story: map[string][]showing{}}
	s.Supervisor = recovery.New(recovery.Options{
		Settings: r.settings(part), Directory: r.Project, LockDir: filepath.Join(r.Dir, "locks"), Log: log, Record: s.record,
	})
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx, v2.Service{StateFolder: r.Dir}.Client(log), recovery.Shared) }()
	s.quit = func() error {
		cancel()
		return errors.Join(<-ended, file.Close())
	}
	if !oc.Poll(func() bool { return s.Snapshot().Link == status.Online }) {
		return nil, errors.Join(fmt.Errorf("the supervisor did not connect:\n%s", r.Log(logName)), s.quit())
	}
	return s, nil
}

func (s *supervisor) record(event status.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := event.Session
	s.story[now.ID] = append(s.story[now.ID], showing{event.At, now.PromptID, now.State, now.Cause, now.Warning, now.Remarks})
}

func (s *supervisor) claim(session string) {
	s.Claim(session, s.Snapshot().Session(session).PromptID)
	s.Claim(session, "")
}

func (s *supervisor) cancel(session, _ string) error {
	s.Cancel(session)
	return nil
}

func (s *supervisor) shown(session string) []showing {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.story[session])
}

func (s *supervisor) end() error { return s.quit() }
