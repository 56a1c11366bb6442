//go:build linux

package bench

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const columns, rows = 120, 40

// host is what stands between the terminal and a program.
type host string

const (
	bare     host = "bare"
	withPort host = "bare with --port"
	wrapped  host = "wrapped"
	inTmux   host = "tmux"
)

// inTurn calls do for each host in each round, in a new order every time, so that drift hits all alike.
func inTurn(rounds int, hosts []host, do func(host) error) error {
	for range rounds {
		for _, i := range rand.Perm(len(hosts)) {
			if err := do(hosts[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// command runs program, which is OpenCode or a stand-in for it, under a host.
func (b bench) command(under host, program string, args ...string) (*exec.Cmd, error) {
	switch under {
	case withPort:
		port, err := oc.FreePort()
		command := b.Command(program, "--port", port)
		command.Env = append(command.Env, "OPENCODE_SERVER_PASSWORD="+oc.Password)
		return command, err
	case wrapped:
		command := b.Command(b.Wrapper, args...)
		command.Env = append(command.Env, "OPENCODE_TURBO_BIN="+program)
		return command, nil
	case inTmux:
		// The server ends with its client, and so does the program.
		return b.Command("tmux", slices.Concat(b.tmuxFlags(), []string{"new-session", program, ";", "set", "-g", "exit-unattached", "on"})...), nil
	}
	return b.Command(program, args...), nil
}

func (b bench) tmuxFlags() []string {
	return []string{"-S", filepath.Join(b.Dir, "tmux.socket"), "-f", os.DevNull}
}
