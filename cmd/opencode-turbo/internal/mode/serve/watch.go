package serve

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// Watch supervises a running server and prints each change, until it is told to end.
// args are those of `attach`: a URL, --dir, --username and --password.
func Watch(system launch.System, args []string) int {
	call := cmdline.V1.Parse(append([]string{"attach"}, args...), true)
	if call.Mode != cmdline.Attach || call.Operands[0] == "" || len(call.Rewrite([]string{"dir", "username", "password", "verbose"})) != 2 {
		system.Say("usage: opencode-turbo turbo watch URL [--dir FOLDER] [--username NAME] [--password PASSWORD] [--verbose]")
		return launch.ExitUsage
	}
	w := launch.NewWrapper(system, "watch", launch.RemoteFolder(call.Value("dir")))
	defer w.Close()
	server := launch.RunningServer(system.Env, call.Operands[0], call)
	server.Password = cmp.Or(server.Password, launch.Password2(system.Env))
	client, err := launch.NewClient(system.Env, server, w.Log)
	if err != nil {
		system.Say("%v", err)
		return launch.ExitUsage
	}
	w.SayProblems()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, launch.UnlessNohup(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)...)
	defer signal.Stop(signals)
	defer w.Supervise(client, recovery.Joined)()
	defer w.Ring(system.Stdout)()
	defer w.Background(w.ReportDeadServer)()
	defer w.Background((&ui.Report{Source: w, Out: system.Stdout, ASCII: w.Settings().Status.ASCII, Verbose: call.On("verbose")}).Run)()
	if <-signals == syscall.SIGHUP {
		// A running turn goes on in the server, but a countdown ends with us.
		countdowns := slices.DeleteFunc(launch.OwnTurns(w.Snapshot()), func(s status.Session) bool { return s.State != status.Recovering })
		w.Abandon(countdowns, "the terminal was closed")
		return launch.ExitSignalBase + int(syscall.SIGHUP)
	}
	return 0
}
