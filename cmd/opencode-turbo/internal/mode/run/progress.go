package run

import (
	"context"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// progress is what a run says on standard error while it works.
type progress struct{ stops []func() }

func (p *progress) close() {
	for _, stop := range p.stops {
		stop()
	}
}

// showProgress starts the lines for waits and recoveries and, on a terminal, the live line.
func (r *supervisedRun) showProgress(client *exec.Cmd) *progress {
	r.SayProblems()
	var p progress
	out := io.Writer(r.Stderr)
	// Into a pipe, standard output may reach the terminal by way of another program, over our line.
	if r.Settings().Status.Enabled && launch.IsTerminal(r.Stderr) && !isPipe(r.Stdout) && r.Env.Get("TERM") != "dumb" {
		live := ui.NewLiveLine(r.Stderr, r.Settings().Status.ASCII)
		if drain, err := r.writeThrough(client, live.Above()); err == nil {
			out = live.Above()
			p.stops = append(p.stops, drain, r.Background(func(ctx context.Context) { live.Run(ctx, r, r.proxy.Session) }))
		}
	}
	report := ui.Report{Source: r, Out: out, ASCII: r.Settings().Status.ASCII, Only: r.proxy.Session}
	p.stops = append(p.stops, r.Background(report.Run))
	return &p
}

// writeThrough sends what the client would write to the terminal to out instead.
// It goes through a PTY, because the client's format depends on having one.
func (r *supervisedRun) writeThrough(client *exec.Cmd, out io.Writer) (drain func(), err error) {
	near, far, err := pty.Open()
	if err != nil {
		return nil, err
	}
	_, _ = term.MakeRaw(far.Fd()) // the real terminal translates line ends
	_ = pty.InheritSize(r.Stderr, far)
	if client.Stderr = far; launch.IsTerminal(r.Stdout) {
		client.Stdout = far
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(out, near) // it ends with an error, when the far side closes
	}()
	return func() {
		far.Close()
		select {
		case <-copied:
		case <-time.After(5 * time.Second):
		}
		near.Close()
	}, nil
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}
