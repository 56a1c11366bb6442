package serve

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// Watch supervises a running server and prints each change, until it is told to end.
// args are those of `attach`: a URL, --dir, --username and --password.
func Watch(inputs wiring.Inputs, args []string) int {
	call := cmdline.V1.Parse(append([]string{"attach"}, args...), true)
	if call.Mode != cmdline.Attach || call.Operands[0] == "" || len(call.Rewrite([]string{"dir", "username", "password", "verbose"})) != 2 {
		inputs.Say("usage: opencode-turbo turbo watch URL [--dir FOLDER] [--username NAME] [--password PASSWORD] [--verbose]")
		return process.ExitUsage
	}
	w := wiring.NewWrapper(inputs, "watch", workdir.Remote(call.Value("dir")))
	defer w.Close()
	server := servers.RunningServer(inputs.Env, call.Operands[0], call)
	server.Password = cmp.Or(server.Password, servers.Password2(inputs.Env))
	client, err := servers.NewClient(inputs.Env, server, w.Log)
	if err != nil {
		inputs.Say("%v", err)
		return process.ExitUsage
	}
	w.SayProblems()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, process.UnlessNohup(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)...)
	defer signal.Stop(signals)
	defer w.Supervise(client, recovery.Joined)()
	defer w.Ring(inputs.Stdout)()
	defer w.Background(w.ReportDeadServer)()
	defer w.Background((&ui.Report{Source: w, Out: inputs.Stdout, ASCII: w.Settings().Status.ASCII, Verbose: call.On("verbose")}).Run)()
	if <-signals == syscall.SIGHUP {
		// A running turn goes on in the server, but a countdown ends with us.
		countdowns := slices.DeleteFunc(monitor.OwnTurns(w.Snapshot()), func(s status.Session) bool { return s.State != status.Recovering })
		w.Abandon(countdowns, "the terminal was closed")
		return process.ExitSignalBase + int(syscall.SIGHUP)
	}
	return 0
}
