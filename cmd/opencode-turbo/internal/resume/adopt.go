package resume

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/detached"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// answerTimeout is how long a server that is already running may take to answer.
const answerTimeout = 10 * time.Second

var errChanged = errors.New("it has changed meanwhile")

// adopt starts a process for each server on which jobs with no wrapper go on.
//
// It holds the journal's lock until those have recorded their jobs. Two private
// servers know nothing of each other, and would each run the same job.
func (r Resumer) adopt(jobs []*Outcome, named bool) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	unlock, err := r.Journal.LockTakeOvers(ctx)
	if err != nil {
		fail(jobs, fmt.Errorf("another process is taking up jobs: %w", err))
		return
	}
	defer unlock()
	byServer := map[journal.Server][]*Outcome{}
	for _, job := range jobs {
		if job.Err = r.recheck(job); job.Err == nil && !job.taken {
			server := r.serverFor(job.Session)
			byServer[server] = append(byServer[server], job)
		}
	}
	// If the service has to start, it takes up a private server's jobs too. So where it is needed at all, it gets them.
	service := journal.Server{Generation: 2, Kind: journal.Service}
	if jobs := byServer[service]; len(jobs) > 0 {
		private := journal.Server{Generation: 2, Kind: journal.Private}
		byServer[service] = append(jobs, byServer[private]...)
		delete(byServer, private)
	}
	var starting sync.WaitGroup
	for server, jobs := range byServer {
		starting.Go(func() { r.goOn(ctx, server, jobs, named) })
	}
	starting.Wait()
}

func fail(jobs []*Outcome, err error) {
	for _, job := range jobs {
		job.Err = err
	}
}

// recheck reads the job again, now that nobody else can take it.
func (r Resumer) recheck(job *Outcome) error {
	now, err := r.Journal.Find(job.Turn.Session)
	if err != nil {
		return err
	}
	changed := now.Live || now.Prompt != job.Prompt || !now.CanResume()
	job.Session, job.taken = now, now.State.InTurn() || now.State == journal.Done
	if job.taken {
		return nil
	}
	if changed {
		return errChanged
	}
	if _, err := os.Stat(now.Folder); err != nil && !now.Reachable() {
		return fmt.Errorf("its folder is gone: %w", err)
	}
	return nil
}

// serverFor returns where a job goes on: where it ran, or in a private server if that one has ended.
func (r Resumer) serverFor(session journal.Session) journal.Server {
	server := session.Wrapper.Server
	switch {
	case server.Kind == journal.Joined, server.Kind == journal.Service:
		return server
	// A service that starts takes up each turn that looks cut off, so it may be running this one already.
	case server.Generation >= 2 && r.serviceStartedAfter(session.Started):
		return journal.Server{Generation: server.Generation, Kind: journal.Service}
	}
	return journal.Server{Generation: server.Generation, Kind: journal.Private}
}

func (r Resumer) serviceStartedAfter(moment time.Time) bool {
	info, err := os.Stat(servers.Service(r.Env).File())
	return err == nil && info.ModTime().After(moment)
}

// goOn resumes the jobs of one server.
func (r Resumer) goOn(ctx context.Context, server journal.Server, jobs []*Outcome, named bool) {
	work, err := r.prepare(ctx, server, jobs)
	if err != nil {
		fail(jobs, err)
		return
	}
	// A process gives its environment to all of its jobs or to none.
	byEnvironment := map[bool][]*Outcome{}
	for _, job := range jobs {
		byEnvironment[job.NewEnvironment] = append(byEnvironment[job.NewEnvironment], job)
	}
	var starting sync.WaitGroup
	for isNew, jobs := range byEnvironment {
		work := work
		work.KeepEnvironment = !isNew
		starting.Go(func() { r.start(ctx, work, jobs, named) })
	}
	starting.Wait()
}

// start starts one process, and waits for what comes of each of its jobs.
func (r Resumer) start(ctx context.Context, work detached.Work, jobs []*Outcome, named bool) {
	for _, job := range jobs {
		work.Turns = append(work.Turns, turnFor(job.Turn, named))
	}
	started := time.Now()
	ended, err := work.Start(r.Env)
	if err != nil {
		fail(jobs, err)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-ended
		cancel()
	}()
	var waiting sync.WaitGroup
	for _, job := range jobs {
		job.InBackground = true
		waiting.Go(func() { r.await(ctx, job, started) })
	}
	waiting.Wait()
}

// turnFor says what the process is to do. Nobody saw how an unwatched job ended, and the user may have stopped
// it. So unless they name it, it is only taken over: it goes on if it runs, or failed in a way that we recover.
func turnFor(job journal.Turn, named bool) status.Turn {
	turn := job.Resumption()
	turn.Resume = named || job.State != journal.Unwatched
	return turn
}

// prepare sees that the server can be reached or started, and notes which jobs get our environment there.
func (r Resumer) prepare(ctx context.Context, server journal.Server, jobs []*Outcome) (work detached.Work, err error) {
	generation := cmdline.Generation(server.Generation)
	if server.Kind == journal.Joined {
		work.Server = servers.At(r.Env, server.URL, generation)
		client, err := servers.NewClient(r.Env, work.Server, nil)
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			defer cancel()
			_, err = client.Version(ctx)
		}
		return work, err
	}
	program, err := locate.Find()
	if err != nil {
		return work, err
	}
	version, err := program.Version()
	if err != nil {
		return work, err
	}
	if version.Generation != generation {
		return work, fmt.Errorf("it ran in OpenCode %d, and %s is %s", generation, program.Path, version.Number)
	}
	if server.Kind == journal.Service {
		return work, r.prepareService(ctx, program.Path, jobs)
	}
	work.Private = &detached.PrivateServer{Binary: program.Path, Generation: generation, Folder: jobs[0].Folder}
	for _, job := range jobs {
		job.NewEnvironment = true
	}
	return work, nil
}

// prepareService starts OpenCode 2's service if need be. The service keeps a session's environment
// only in memory, so a job from before its start gets ours, and not that of whoever started it.
func (r Resumer) prepareService(ctx context.Context, binary string, jobs []*Outcome) error {
	service := servers.Service(r.Env).Client(nil)
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := service.Version(asking); err != nil {
		if err := r.checkNoPrivateTurn(); err != nil {
			return err
		}
		if err := servers.EnsureService(ctx, r.System, binary); err != nil {
			return err
		}
	}
	for _, job := range jobs {
		job.NewEnvironment = job.Wrapper.Server.Kind != journal.Service || r.serviceStartedAfter(job.Since)
	}
	return nil
}

// checkNoPrivateTurn refuses to start the service while another OpenCode 2 server runs a turn, which the service would run again.
func (r Resumer) checkNoPrivateTurn() error {
	listed, err := r.Journal.Status(time.Now())
	for _, session := range listed.Sessions {
		if server := session.Wrapper.Server; session.State.InTurn() && server.Generation >= 2 && server.Kind != journal.Service {
			return fmt.Errorf("OpenCode's service is not running, and if started now it would run %q a second time", session.Title)
		}
	}
	return err
}
