package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// casesAtOnce is more than the number of cores, because a case mostly waits.
const casesAtOnce = 6

// testCase is one story. It has a session and a supervisor of its own, on a
// server that it shares with the other cases.
type testCase struct {
	// name is also that of the model's script and the session's title, so it is
	// one word that no prompt of OpenCode's holds.
	name string
	// only, if set, is the one generation that has what the case is about.
	only oc.Generation
	// alone means that the case disturbs the others or they disturb it, so it is played after them.
	alone bool
	// settings, if set, changes the defaults, in which the first backoff is already short.
	settings func(*config.Settings)
	play     func(*play)
}

// cases is the one table. Each file of cases adds to it with add.
var cases []testCase

func add(more ...testCase) bool {
	cases = append(cases, more...)
	return true
}

func TestCases(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the real OpenCode")
	}
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.String(), func(t *testing.T) {
			shared := newStage(t, generation)
			// t.Parallel would play only as many cases at once as there are cores.
			var playing sync.WaitGroup
			seats := make(chan struct{}, casesAtOnce)
			for _, alone := range []bool{false, true} {
				for _, c := range cases {
					if c.alone != alone || c.only != 0 && c.only != generation {
						continue
					}
					seats <- struct{}{}
					playing.Go(func() {
						defer func() { <-seats }()
						t.Run(c.name, func(t *testing.T) { c.play(shared.newPlay(t, c)) })
					})
					if alone {
						playing.Wait()
					}
				}
				playing.Wait()
			}
		})
	}
}

// stage is the server of one generation: `serve` on OpenCode 1, and the background service on OpenCode 2.
type stage struct {
	bed    *oc.Bed
	server *oc.Server
}

// newStage starts a server. plugins are the URLs of those that OpenCode 1 is to load.
func newStage(t *testing.T, generation oc.Generation, plugins ...string) *stage {
	bed, err := generation.NewBed("no wrapper", os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bed.Close)
	// A supervisor interrupts turns only on a server that has its own home folder.
	t.Setenv("HOME", bed.Dir)
	s := &stage{bed: bed}
	// Snapshots of the project cost several runs of git for each step, and no case looks at them.
	if generation == oc.V2 {
		bed.Env = append(bed.Env, `OPENCODE_CONFIG_CONTENT={"snapshots": false, "experimental": {"subagent_depth": 2}, `+
			`"agents": {"delegating": {"mode": "subagent", "description": "Has subagents of its own"}}}`)
		s.server, err = bed.StartService()
	} else {
		list, _ := json.Marshal(append([]string{}, plugins...))
		bed.Env = append(bed.Env, fmt.Sprintf(`OPENCODE_CONFIG_CONTENT={"snapshot": false, "plugin": %s}`, list))
		s.server, err = bed.Serve(bed.OpenCode)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.server.Close)
	// The first request about a folder loads it.
	if _, err := folder.Catalog(t.Context(), s.client(), bed.Project); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *stage) client() *opencode.Client {
	if s.bed.Generation == oc.V2 {
		return v2.Service{StateFolder: filepath.Dir(s.bed.ServiceFile())}.Client(nil)
	}
	client, _ := opencode.NewClient(opencode.Server{URL: s.server.URL, Password: oc.Password}, nil)
	return client
}

// clientThrough returns a client that reaches the server through a relay.
func (s *stage) clientThrough(relay *oc.Relay) *opencode.Client {
	client, _ := opencode.NewClient(opencode.Server{URL: relay.URL, Password: cmp.Or(s.server.Password, oc.Password)}, nil)
	return client
}

// play is one case being played. Its Supervisor is the case's first, which acts only for what it has claimed.
type play struct {
	*testing.T
	*stage
	*supervisor
	name, session string
	settings      config.Settings
}

func (s *stage) newPlay(t *testing.T, c testCase) *play {
	p := &play{T: t, stage: s, name: c.name, settings: config.Default()}
	p.settings.Recover.BaseDelay = 200 * time.Millisecond
	if c.settings != nil {
		c.settings(&p.settings)
	}
	p.supervisor = p.supervise(s.client())
	var err error
	p.session, err = s.server.NewSession(c.name)
	p.must(err)
	return p
}

func (p *play) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// supervisor is a running Supervisor with its log.
type supervisor struct {
	*recovery.Supervisor
	// quit ends its Run and waits for that.
	quit func()

	mu  sync.Mutex
	log strings.Builder
}

func (s *supervisor) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

// logged returns the lines of the log that are about a session, or about none.
func (s *supervisor) logged(session string) (lines string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.Lines(s.log.String()) {
		if strings.Contains(line, session) || !strings.Contains(line, "ses_") {
			lines += line
		}
	}
	return lines
}

// supervise starts one more supervisor with the case's settings, and waits until it is online.
func (p *play) supervise(client *opencode.Client) *supervisor {
	s := &supervisor{}
	s.Supervisor = recovery.New(recovery.Options{
		Settings: p.settings, Directory: p.bed.Project, LockDir: filepath.Join(p.bed.Dir, "locks"),
		Log: slog.New(slog.NewTextHandler(s, nil)),
	})
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx, client, recovery.Shared) }()
	s.quit = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			p.Errorf("Run: %v", err)
		}
	})
	p.Cleanup(func() {
		s.quit()
		lines := s.logged(p.session)
		if strings.Contains(lines, "of OpenCode's") && strings.Contains(lines, "what=") {
			p.Error("something that OpenCode sent was not understood")
		}
		if p.Failed() {
			p.Logf("the supervisor's log:\n%s", lines)
		}
	})
	p.await("the supervisor to be online", func() bool { return s.Snapshot().Link == status.Online })
	return s
}

// await waits until done holds, and ends the case if it never does.
func (p *play) await(what string, done func() bool) {
	p.Helper()
	if !oc.Poll(done) {
		if p.supervisor != nil {
			p.Logf("the session: %+v\nthe models asked: %s", p.status(), p.asked(p.name))
		}
		p.Fatalf("timed out waiting for %s", what)
	}
}

// script has the model give these replies to the case's session in order, and then repeat the last.
func (p *play) script(replies ...oc.Reply) { p.bed.Model.Play(p.name, replies...) }

// prompt prompts the session as a wrapped client does. fields are as in Server.Prompt.
func (p *play) prompt(fields ...string) {
	p.Helper()
	p.Claim(p.session, "")
	p.must(p.server.Prompt(p.session, p.name, fields...))
}

// start is script and prompt.
func (p *play) start(replies ...oc.Reply) {
	p.Helper()
	p.script(replies...)
	p.prompt()
}

// status returns the session as the first supervisor shows it.
func (p *play) status() status.Session { return p.Snapshot().Session(p.session) }

// reaches waits until the session is in a state, and returns it as it was then.
func (p *play) reaches(state status.State) (session status.Session) {
	p.Helper()
	p.await("the state "+string(state), func() bool { session = p.status(); return session.State == state })
	return session
}

func (p *play) requests() []oc.Request { return p.bed.Model.Requests(p.name) }

// asked returns the models that a script's requests went to, such as "main spare".
func (p *play) asked(script string) string {
	var models []string
	for _, request := range p.bed.Model.Requests(script) {
		models = append(models, request.Model)
	}
	return strings.Join(models, " ")
}

// wantAsked checks the models of all the case's requests, and how many messages the wrappers have added.
func (p *play) wantAsked(models string, continuations int) {
	p.Helper()
	history, err := p.server.History(p.session)
	p.must(err)
	ours := slices.DeleteFunc(history, func(m oc.Message) bool { return m.Role != oc.FromWrapper })
	if got := p.asked(p.name); got != models || len(ours) != continuations {
		p.Errorf("asked %q with %d messages of ours, want %q with %d", got, len(ours), models, continuations)
	}
}

// pause lets a wrong move show: it is longer than the backoff and than any grace of the cases.
func (p *play) pause() { time.Sleep(2 * time.Second) }

// sessionModel returns the model that OpenCode has for the session, such as "main#high",
// and whether the session has our mark of a borrowed model.
func (p *play) sessionModel() (model string, marked bool) {
	p.Helper()
	var session struct {
		Data struct {
			Model    struct{ ID, Variant string }
			Metadata struct{ OpencodeTurboModel *struct{} }
		}
	}
	if p.bed.Generation == oc.V1 {
		answer, err := p.server.Call("GET", "/session/"+p.session, "")
		p.must(errors.Join(err, json.Unmarshal(answer, &session.Data)))
	} else {
		answer, err := p.server.Call("GET", "/api/session/"+p.session, "")
		p.must(errors.Join(err, json.Unmarshal(answer, &session)))
	}
	model = fmt.Sprint(session.Data.Model.ID, "#", session.Data.Model.Variant)
	return strings.TrimSuffix(strings.TrimSuffix(model, "default"), "#"), session.Data.Metadata.OpencodeTurboModel != nil
}

// The replies and settings that many cases use.
var (
	fine = oc.Reply{Text: "All done."}
	// usageLimit fails at once on both generations.
	usageLimit = oc.Failure(400, "Usage limit reached", 0)
	// longCountdown fails at once too, and makes a supervisor with no fallback count down for minutes.
	longCountdown = oc.Failure(400, "Usage limit reached. It resets in 5 minutes.", 0)
	// longWait makes OpenCode wait for many minutes before it tries again.
	longWait = oc.Failure(429, "Rate limit reached", time.Hour)
)

func calls(calls ...oc.Call) oc.Reply { return oc.Reply{Calls: calls} }

// heldUntil is reply, which does not end before release is closed.
func heldUntil(release <-chan struct{}, reply oc.Reply) oc.Reply {
	reply.Hold = func(ctx context.Context) {
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
	return reply
}

func withFallback(s *config.Settings) {
	s.Fallback.Models = []api.Model{{ProviderID: "test", ModelID: "spare"}, {ProviderID: "test", ModelID: "reserve"}}
}

// withLongBackoff makes the countdown after a second failure last until the case ends it. The first retry is at once.
func withLongBackoff(s *config.Settings) { s.Recover.BaseDelay = 5 * time.Minute }
