package soak

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest/job"
)

//go:embed baseline.js
var baselinePlugin string

const (
	// answerDelay is how long the model takes over each request, so that several jobs run at a time.
	answerDelay = 700 * time.Millisecond
	// runInterval spreads a shift's runs over the time in which its prompts are typed.
	runInterval = 2 * time.Second
	// lookDelay is how long a user waits to see whether a key has worked.
	lookDelay = 1500 * time.Millisecond
	// reconnectDelay is how long the users leave their TUIs to find a service that has started again.
	reconnectDelay = 5 * time.Second
)

// shift is a shiftPlan being played in one way.
type shift struct {
	night
	*oc.Bed
	way way

	// typing is held for reading while a user starts or stops a job, and for writing while the service is down.
	typing sync.RWMutex

	mu   sync.Mutex
	jobs []*liveJob
	tuis []*oc.TUI
	// lastActive is the time of the model's newest request, or of the newest restart.
	lastActive time.Time
}

// liveJob is an order being played. The shift's mutex guards the fields after run.
type liveJob struct {
	order
	work *job.Job
	fate fate
	// allTyped is closed once its prompts are sent.
	allTyped chan struct{}
	// run is its process if it is a run, and exited is closed when that has ended.
	run    *exec.Cmd
	exited chan struct{}

	troubleBegan, stoppedAt time.Time
	presses                 int
	crashed                 bool
}

func (n night) playShift(ctx context.Context, plan shiftPlan, way way, wrapper string) ([]outcome, error) {
	bed, err := oc.V2.NewBed(wrapper, n.progress)
	if err != nil {
		return nil, err
	}
	defer bed.Close()
	s := &shift{night: n, Bed: bed, way: way}
	defer s.endPrograms()
	if err := s.setUp(); err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var users sync.WaitGroup
	do := func(part func() error) {
		users.Go(func() {
			if err := part(); err != nil {
				fail(err)
			}
		})
	}
	for _, terminal := range plan.terminals {
		do(func() error { return s.workAt(ctx, terminal) })
	}
	do(func() error { return s.startRuns(ctx, plan.runs) })
	if plan.crashAfter > 0 {
		do(func() error { return s.crash(ctx, plan.crashAfter) })
	}
	users.Wait()
	if err := s.awaitEnd(ctx); err != nil {
		return nil, err
	}
	return s.judge()
}

// setUp leaves the wrapper's settings at their defaults, but for one fallback model.
func (s *shift) setUp() error {
	// Snapshots and animations cost processor time, and no check looks at them.
	s.Env = append(s.Env, `OPENCODE_CONFIG_CONTENT={"snapshots": false}`)
	err := errors.Join(
		s.WriteConfig("cli.json", `{"animations": false, "tabs": {"mode": "on"}}`),
		s.WriteConfig("turbo.jsonc", `{"fallback": {"fallbackModel": "test/spare"}}`),
	)
	if s.way == withPlugin {
		err = errors.Join(err, s.WriteConfig("plugins/baseline.js", baselinePlugin))
	}
	if err == nil {
		_, err = s.StartService()
	}
	return err
}

// program returns what the user calls as `opencode`.
func (s *shift) program() string {
	if s.way == wrapped {
		return s.Wrapper
	}
	return s.OpenCode
}

// locked returns what read finds while it holds the shift's mutex.
func locked[T any](s *shift, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

// update calls change while it holds the shift's mutex.
func (s *shift) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// script readies the model for a job.
func (s *shift) script(o order, at desk) *liveJob {
	j := &liveJob{order: o, work: job.New(s.Home, o.name, o.kind), fate: at.fate, allTyped: make(chan struct{})}
	if refusal := o.trouble.refusal("main", true, 0); refusal != nil && o.from == 0 {
		s.Model.RefuseTitles(o.name, *refusal)
	}
	j.work.Script(s.Model, func(request oc.Request) *oc.Reply {
		<-j.allTyped
		time.Sleep(answerDelay)
		return locked(s, func() *oc.Reply {
			s.lastActive = time.Now()
			return j.troubleFor(request)
		})
	})
	s.update(func() { s.jobs, s.lastActive = append(s.jobs, j), time.Now() })
	return j
}

func (j *liveJob) troubleFor(request oc.Request) *oc.Reply {
	if request.Number < j.from {
		return nil
	}
	first := j.troubleBegan.IsZero()
	if first {
		j.troubleBegan = time.Now()
	}
	refusal := j.trouble.refusal(request.Model, first, time.Since(j.troubleBegan))
	if refusal == nil && j.stopped && j.stoppedAt.IsZero() {
		// The job must not end before its user has stopped it.
		return &oc.Reply{Text: "Still at it ", Hold: oc.Forever}
	}
	return refusal
}

// workAt opens a terminal, starts each of its jobs in a new tab, and leaves it to its fate.
func (s *shift) workAt(ctx context.Context, terminal desk) error {
	tui, err := oc.StartTUI(s.Command(s.program()), s.patience)
	if err != nil {
		return err
	}
	s.update(func() { s.tuis = append(s.tuis, tui) })
	if err := tui.AwaitNewSession(ctx); err != nil {
		return fmt.Errorf("%w:\n%s", err, tui.Screen())
	}
	var reaction time.Duration
	for _, o := range terminal.orders {
		if err := s.typeJob(ctx, tui, o, terminal); err != nil {
			return fmt.Errorf("%s: %w:\n%s", o.name, err, tui.Screen())
		}
		reaction = o.reaction
	}
	time.Sleep(reaction)
	switch terminal.fate {
	case isClosed:
		tui.HangUp()
	case isKilled:
		tui.Close()
	}
	return nil
}

func (s *shift) typeJob(ctx context.Context, tui *oc.TUI, o order, terminal desk) error {
	s.typing.RLock()
	defer s.typing.RUnlock()
	j := s.script(o, terminal)
	prompts := j.work.Prompts()
	err := openTab(ctx, tui)
	if rest, isGoal := strings.CutPrefix(prompts[0], goalCommand); err == nil && isGoal {
		prompts[0], err = rest, typeGoalCommand(ctx, tui)
	}
	if err == nil {
		err = tui.Submit(ctx, prompts[0])
	}
	if err == nil {
		err = tui.Await(ctx, "the model's first request", func() bool { return j.work.Session() != "" })
	}
	if err == nil && o.kind == job.Queue {
		err = s.queue(ctx, tui, j, prompts[1])
	}
	if err == nil && o.kind == job.Goal {
		err = s.checkGoal(j)
	}
	close(j.allTyped)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errNotTyped, err)
	case o.stopped:
		return s.stop(ctx, tui, j)
	}
	return nil
}

// openTab begins a new session, and does so again if a busy TUI has gone back to the one that it was last sent a prompt in.
func openTab(ctx context.Context, tui *oc.TUI) error {
	for {
		if err := tui.NewSession(ctx); err != nil {
			return err
		}
		if time.Sleep(lookDelay); tui.OnNewSession() {
			return nil
		}
	}
}

const goalCommand = "/goal"

// typeGoalCommand types that word, and waits until the list of commands offers it. After
// a restart of the service, the TUI sends it as plain text until it has loaded that list again.
func typeGoalCommand(ctx context.Context, tui *oc.TUI) error {
	before := strings.Count(tui.Screen(), goalCommand)
	tui.Type(goalCommand)
	return tui.Await(ctx, "the list of commands", func() bool { return strings.Count(tui.Screen(), goalCommand) >= before+2 })
}

// checkGoal returns an error if the TUI has sent `/goal` as a plain prompt.
func (s *shift) checkGoal(j *liveJob) error {
	server, err := s.Service()
	if err != nil {
		return err
	}
	history, err := readHistory(server, j.work.Session())
	if slices.ContainsFunc(history, func(m message) bool { return m.role == oc.FromUser && strings.HasPrefix(m.text, goalCommand) }) {
		return errors.New("/goal was sent as text")
	}
	return err
}

// queue types a second prompt, and waits until it is in the session's inbox.
func (s *shift) queue(ctx context.Context, tui *oc.TUI, j *liveJob, prompt string) error {
	server, err := s.Service()
	if err == nil {
		err = tui.Queue(ctx, prompt)
	}
	if err != nil {
		return err
	}
	return tui.Await(ctx, "the queued prompt", func() bool {
		var inbox struct{ Data []struct{} }
		if ask(server, "GET", "/api/session/"+j.work.Session()+"/inbox", &inbox) == nil && len(inbox.Data) > 0 {
			return true
		}
		// A busy TUI at times ignores the key, and leaves the text in its box. With an empty box the key does nothing.
		time.Sleep(lookDelay)
		tui.Type(oc.QueueKey)
		return false
	})
}

// troubleTimeout is how long a user waits for a job's trouble before stopping the job.
const troubleTimeout = 45 * time.Second

// stop presses Esc Esc soon after the job's trouble has begun. Like a user, it
// presses again while the turn runs or the row says that it will.
func (s *shift) stop(ctx context.Context, tui *oc.TUI, j *liveJob) error {
	server, err := s.Service()
	if err != nil {
		return err
	}
	// A kill of the service can end a job before its trouble comes. The user then stops it all the same.
	began := time.Now()
	troubled := func() bool { return !j.troubleBegan.IsZero() || time.Since(began) > troubleTimeout }
	if err := tui.Await(ctx, "the job's trouble", func() bool { return locked(s, troubled) }); err != nil {
		return err
	}
	time.Sleep(j.reaction)
	goesOn := regexp.MustCompile(`Auto-recovering|Retrying|Waiting|Working|Thinking`)
	return tui.Await(ctx, "the stop", func() bool {
		tui.EscEsc()
		time.Sleep(lookDelay)
		announced := s.way == wrapped && goesOn.MatchString(tui.Row())
		busy, err := server.Busy(j.work.Session())
		stopped := err == nil && !busy && !announced
		s.update(func() {
			if j.presses++; stopped {
				j.stoppedAt = time.Now()
			}
		})
		return stopped
	})
}

func (s *shift) startRuns(ctx context.Context, runs desk) error {
	for _, o := range runs.orders {
		if time.Sleep(runInterval); ctx.Err() != nil {
			return ctx.Err()
		}
		if err := s.startRun(o, runs); err != nil {
			return fmt.Errorf("%s: %w", o.name, err)
		}
	}
	return nil
}

func (s *shift) startRun(o order, runs desk) error {
	s.typing.RLock()
	defer s.typing.RUnlock()
	j, program := s.script(o, runs), s.program()
	close(j.allTyped)
	if o.client == plainRun {
		program = s.OpenCode
	}
	command := s.Command(program, "run", "--agent", o.agent, j.work.Prompts()[0])
	output, err := os.Create(filepath.Join(s.Dir, o.name+".out"))
	if err != nil {
		return err
	}
	defer output.Close()
	command.Stdout, command.Stderr = output, output
	if err := command.Start(); err != nil {
		return err
	}
	j.run, j.exited = command, make(chan struct{})
	go func() {
		command.Wait()
		close(j.exited)
	}()
	if !oc.Poll(func() bool { return j.work.Session() != "" }) {
		printed, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%w: the %s printed %q, and logged:\n%s", errNotTyped, o.client, printed, s.logged(fmt.Sprint("pid=", command.Process.Pid)))
	}
	return nil
}

// crash kills the service once that many jobs have started, and waits until a TUI has started it again.
func (s *shift) crash(ctx context.Context, after int) error {
	for locked(s, func() int { return len(s.jobs) }) < after {
		if time.Sleep(pollInterval); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	s.typing.Lock()
	defer s.typing.Unlock()
	server, err := s.Service()
	if err == nil {
		err = killService(server)
	}
	if err != nil {
		return err
	}
	time.Sleep(time.Second) // an answer of the model's may still be on its way
	s.update(func() {
		for _, j := range s.jobs {
			j.work.Crashed()
			j.crashed = j.work.Missing() != ""
		}
	})
	if _, err := s.Service(); err != nil {
		return err
	}
	time.Sleep(reconnectDelay)
	s.update(func() { s.lastActive = time.Now() })
	return nil
}

// awaitEnd waits until the model has been left alone for so long that no job will go on by itself.
// If all the work is done, it only allows for a countdown that a stop should have ended.
func (s *shift) awaitEnd(ctx context.Context) error {
	for ctx.Err() == nil {
		silence := s.silence
		if !slices.ContainsFunc(s.jobs, func(j *liveJob) bool { return j.couldFinish() && j.work.Missing() != "" }) {
			silence = shortLimit + 5*time.Second
		}
		if time.Since(locked(s, func() time.Time { return s.lastActive })) > silence {
			return nil
		}
		time.Sleep(pollInterval)
	}
	return context.Cause(ctx)
}

// endPrograms ends the runs, the TUIs, and the wrappers that have outlived their terminals.
func (s *shift) endPrograms() {
	for _, j := range s.jobs {
		if j.run != nil {
			j.run.Process.Kill()
			<-j.exited
		}
	}
	for _, tui := range s.tuis {
		tui.HangUp()
	}
	listed, _ := s.status()
	for _, session := range listed {
		if process, err := os.FindProcess(session.PID); session.Live && session.PID > 0 && err == nil {
			process.Signal(syscall.SIGTERM)
		}
	}
}
