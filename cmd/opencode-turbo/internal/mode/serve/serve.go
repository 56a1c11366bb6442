// Package serve supervises every session of a server, with no TUI: one that it
// starts (`serve` and `web`), or one that is already running (`turbo watch`).
package serve

import (
	"os"
	"os/exec"
	"os/signal"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// Main runs `serve` or `web` with the arguments as given. Their address may
// come from OpenCode's config or from chance, so it is read from what they print.
func Main(system launch.System, binary string, call cmdline.Call) int {
	w := launch.NewWrapper(system, string(call.Mode), "")
	defer w.Close()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, child.Forwarded...)

	command := exec.Command(binary, call.Args...)
	command.Stdin, command.Stdout, command.Stderr = system.Stdin, system.Stdout, system.Stderr
	announcing := &command.Stdout
	if call.Mode == cmdline.Web {
		announcing = &command.Stderr
	}
	found := make(chan launch.Address, 1)
	*announcing = &launch.AddressReader{Out: *announcing, Found: found}
	server, err := child.Start(command)
	if err != nil {
		system.Say("cannot run %s: %v", binary, err)
		return launch.ExitCannotRun
	}
	for {
		select {
		case at := <-found:
			if client, err := opencode.NewClient(at.Server(system.Env), w.Log); err == nil {
				defer w.Supervise(client, recovery.Hosted)()
			}
		case received := <-signals:
			server.Signal(received)
		case <-server.Ended():
			return server.Code()
		}
	}
}
