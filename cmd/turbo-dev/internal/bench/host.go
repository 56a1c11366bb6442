//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const columns, rows = 120, 40

// host is what stands between the terminal and a program.
type host string

const (
	bare    host = "plain"
	wrapped host = "wrapped"
	inTmux  host = "tmux"
)

// samples are the times that one thing took under each host.
type samples map[host][]time.Duration

func (s samples) add(under host, took time.Duration) { s[under] = append(s[under], took) }

// compare returns the wrapper's median as a multiple of plain OpenCode's, which is what the user would run without it.
func (s samples) compare(measure string, target float64) figure {
	times := ratio(median(s[wrapped]), median(s[bare]))
	result := fmt.Sprintf("%s, %.2f times plain (%s)", millis(median(s[wrapped])), times, millis(median(s[bare])))
	return figure{measure, result, fmt.Sprint("at most ", target), times <= target}
}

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
func (b bench) command(under host, program string, args ...string) *exec.Cmd {
	switch under {
	case wrapped:
		command := b.Command(b.Wrapper, args...)
		command.Env = append(command.Env, "OPENCODE_TURBO_BIN="+program)
		return command
	case inTmux:
		// The server ends with its client, and so does the program.
		return b.Command("tmux", slices.Concat(b.tmuxFlags(), []string{"new-session", program, ";", "set", "-g", "exit-unattached", "on"})...)
	}
	return b.Command(program, args...)
}

func (b bench) tmuxFlags() []string {
	return []string{"-S", filepath.Join(b.Dir, "tmux.socket"), "-f", os.DevNull}
}
