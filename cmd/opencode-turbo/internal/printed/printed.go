// Package printed writes the commands that the wrapper prints for the user to
// paste. Each starts the wrapper, and does the same from any folder.
package printed

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Run returns the command that goes on with the session of a `run`. It names the agent
// and the model, since without them `run` takes its default agent, which may edit
// files, and the session's last model, which may be a fallback.
func Run(call cmdline.Call, session status.Session) string {
	args := slices.Concat([]string{"run"}, server(call))
	option := func(name, value string) {
		if value != "" {
			args = append(args, "--"+name+"="+value)
		}
	}
	enter := ""
	if call.Generation == cmdline.V1 {
		option("attach", withoutLogin(call.Value("attach")))
		option("dir", session.Directory)
	} else if session.Directory != "" && !call.On("server") {
		enter = "cd " + Quote(session.Directory) + " && " // OpenCode 2's `run` has no option for it
	}
	option("agent", cmp.Or(session.Agent, call.Value("agent")))
	option("model", cmp.Or(call.Value("model"), session.OwnModel.String()))
	option("variant", call.Value("variant"))
	return enter + command(append(args, "-s", session.ID, "continue"))
}

// Open returns the command that shows a session again, on the server that the TUI of
// call had. The TUI takes the agent and the model from the session.
func Open(call cmdline.Call, session status.Session) string {
	args := server(call)
	switch {
	case call.Mode == cmdline.Attach:
		args = append(args, "attach", withoutLogin(call.Operands[0]))
		if session.Directory != "" {
			args = append(args, "--dir="+session.Directory)
		}
	case session.Directory != "" && !call.On("server"):
		args = append(args, session.Directory)
	}
	return command(append(args, "-s", session.ID))
}

// server returns the options that choose OpenCode 2's server. Without --standalone it would
// start its shared service, which takes up the turns that other private servers are running.
func server(call cmdline.Call) []string {
	if call.On("server") {
		return []string{"--server=" + withoutLogin(call.Value("server"))}
	}
	return call.Only("standalone")
}

// withoutLogin leaves out of a URL what may be secret.
func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "URL"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

func command(args []string) string {
	words := []string{"opencode-turbo"}
	for _, arg := range args {
		if name, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(name, "--") {
			words = append(words, name+"="+Quote(value))
		} else {
			words = append(words, Quote(arg))
		}
	}
	return strings.Join(words, " ")
}
