// Package serve supervises every session of a server, with no TUI: one that it
// starts (`serve` and `web`), or one that is already running (`turbo watch`).
package serve

import (
	"cmp"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// The first two delays count from the server's first output, since a busy machine may be slow to start it.
const (
	// guessDelay is how long to wait for a known banner, before trying the
	// --port that was given or a URL in the output.
	guessDelay = 3 * time.Second
	// warnDelay is when the wrapper says that it has not reached the server.
	warnDelay = 10 * time.Second
	// These take their place for a server that prints nothing.
	silentGuessDelay = 10 * time.Second
	silentWarnDelay  = 2 * time.Minute
)

// host is a server of the user's, which the wrapper has started.
type host struct {
	*wiring.Wrapper
	call cmdline.Call
	// given is the address on the command line, if it was free before the launch.
	given servers.Address
	// followed is the server being supervised, until stopFollowing.
	followed      opencode.Server
	stopFollowing func()
}

// Main runs `serve` or `web` with the arguments as given. Their address may
// come from OpenCode's config or from chance, so it is read from what they print.
func Main(inputs wiring.Inputs, binary string, call cmdline.Call) int {
	h := host{Wrapper: wiring.NewWrapper(inputs, string(call.Mode), ""), call: call, stopFollowing: func() {}}
	defer h.Close()
	defer func() { h.stopFollowing() }()
	if given := (servers.Address{Host: cmp.Or(call.Value("hostname"), servers.Loopback), Port: call.Value("port")}); given.Port != "" && given.Port != "0" && !given.Taken() {
		h.given = given
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, process.UnlessNohup(child.Forwarded...)...)
	defer signal.Stop(signals)
	// Plain OpenCode lives on when the reader of its output has gone, so we must too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	command := exec.Command(binary, call.Args...)
	command.Env = inputs.Env
	command.Stdin, command.Stdout, command.Stderr = inputs.Stdin, inputs.Stdout, inputs.Stderr
	announcing := &command.Stdout
	if call.Mode == cmdline.Web {
		announcing = &command.Stderr
	}
	reader := servers.NewBannerReader(*announcing)
	*announcing = reader
	server, err := child.Start(command)
	if err != nil {
		inputs.Say("cannot run %s: %v", binary, err)
		return process.ExitCannotRun
	}
	h.attend(server, reader.Banners, signals)
	return server.Code()
}

// attend finds the server, and passes signals on to it until it ends.
func (h *host) attend(server *child.Child, banners <-chan servers.Banner, signals <-chan os.Signal) {
	var (
		banner            servers.Banner
		guess             = time.NewTimer(silentGuessDelay)
		warn              = time.NewTimer(silentWarnDelay)
		printed, guessing bool
		ending            = "OpenCode's server died"
	)
	for {
		select {
		case banner = <-banners:
			if !printed {
				warn.Reset(warnDelay)
				guess.Reset(guessDelay)
			}
			printed = true
		case <-guess.C:
			guessing = true
		case <-warn.C:
			h.warnIfUnsupervised()
		case received := <-signals:
			server.Signal(received)
			switch received {
			case syscall.SIGHUP:
				ending = "the terminal was closed"
			case syscall.SIGINT, syscall.SIGTERM:
				ending = "" // the user knows
			}
		case <-server.Ended():
			if ending != "" {
				h.Abandon(monitor.OwnTurns(h.Snapshot()), ending)
			}
			return
		}
		switch {
		case banner.Announced():
			h.follow(banner.Address, banner.Password)
		case guessing && h.given.Port != "":
			h.follow(h.given, banner.Password)
		case guessing && banner.Address.IsLocal():
			h.follow(banner.Address, banner.Password)
		}
	}
}

// follow supervises the server at this address, in place of any other.
func (h *host) follow(at servers.Address, printedPassword string) {
	server := at.Server(h.Env)
	if h.call.Generation == cmdline.V2 {
		server = opencode.Server{URL: at.URL(), Password: cmp.Or(printedPassword, servers.Password2(h.Env))}
	}
	if server == h.followed {
		return
	}
	client, err := opencode.NewClient(server, h.Log)
	if h.call.On("service") {
		client, err = servers.NewClient(h.Env, opencode.Server{}, h.Log)
	}
	if err == nil {
		h.stopFollowing()
		h.followed, h.stopFollowing = server, h.Supervise(client, recovery.Hosted)
	}
}

func (h *host) warnIfUnsupervised() {
	snapshot := h.Snapshot()
	if snapshot.Link == status.Online {
		return
	}
	reason := cmp.Or(snapshot.LinkProblem, "the server has not answered")
	if h.followed.URL == "" {
		reason = "OpenCode printed no address that this wrapper can read. Give it a --port"
	}
	h.Log.Warn("recovery is off", "reason", reason)
	h.Say("recovery is off so far: %s", reason)
}
