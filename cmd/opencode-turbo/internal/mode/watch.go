package mode

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// Watch supervises a running server and prints each change, until it is told to end.
// args are those of `attach`: a URL, --dir, --username and --password.
func Watch(args []string) int {
	call := cmdline.Parse(append([]string{"attach"}, args...), true)
	if call.Mode != cmdline.Attach || len(call.Rewrite([]string{"dir", "username", "password"})) != 2 {
		Say("usage: opencode-turbo turbo watch URL [--dir FOLDER] [--username NAME] [--password PASSWORD]")
		return exitUsage
	}
	w := newWrapper("watch", remoteFolder(call.Value("dir")))
	defer w.close()
	client, err := opencode.NewClient(runningServer(call.Operands[0], call), w.log)
	if err != nil {
		Say("%v", err)
		return exitUsage
	}
	w.sayProblems()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer w.supervise(client, recovery.Joined)()
	defer w.ring(os.Stdout)()
	(&ui.Report{Source: w, Out: os.Stdout, ASCII: w.Settings.Status.ASCII}).Run(ctx)
	return 0
}

// ring sends the alerts to out, if that is a terminal, until stop. Only the pane knows about focus.
func (w *wrapper) ring(out *os.File) (stop func()) {
	if !isTerminal(out) {
		return func() {}
	}
	return w.background(func(ctx context.Context) {
		for ctx.Err() == nil || len(w.alerts) > 0 {
			select {
			case alert := <-w.alerts:
				out.WriteString(alert)
			case <-ctx.Done():
			}
		}
	})
}
