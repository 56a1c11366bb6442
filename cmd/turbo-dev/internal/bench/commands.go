//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// commands times the `turbo` subcommands that ask no OpenCode, with an empty journal and with a very large one.
func (b bench) commands() (figures []figure, err error) {
	for _, call := range []string{"version", "init zsh", "explain Overloaded", "status", "report --since 12h"} {
		took, err := b.timeCommand(call)
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{"`turbo " + call + "`, empty journal", millis(took), "under 20 ms", took < 20*time.Millisecond})
	}
	if err := b.fillJournal(); err != nil {
		return nil, err
	}
	// The reports show ever more of the same journal, so their times tell how the cost grows.
	for _, call := range []string{"status", "status --short", "report --since 1h", "report --since 12h", "report --since 120h", "report --since 720h"} {
		took, err := b.timeCommand(call)
		if err != nil {
			return nil, err
		}
		result := millis(took)
		if strings.HasPrefix(call, "report") {
			turns, err := b.countTurns(call)
			if err != nil {
				return nil, err
			}
			result += fmt.Sprintf(" for %d turns", turns)
		}
		figures = append(figures, figure{"`turbo " + call + "`, tenfold journal", result, "under 1 s", took < time.Second})
	}
	return figures, nil
}

func (b bench) turbo(call string) *exec.Cmd {
	return b.Command(b.Wrapper, strings.Fields("turbo "+call)...)
}

func (b bench) timeCommand(call string) (time.Duration, error) {
	times := make([]time.Duration, 7)
	for i := range times {
		began := time.Now()
		if err := oc.Run(b.turbo(call)); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	return median(times), nil
}

func (b bench) countTurns(call string) (int, error) {
	var report struct{ Turns []struct{} }
	output, err := b.turbo(call + " --json").Output()
	if err == nil {
		err = json.Unmarshal(output, &report)
	}
	if err == nil && len(report.Turns) == 0 {
		err = fmt.Errorf("`turbo %s` shows no turn, so its time would mean nothing", call)
	}
	return len(report.Turns), err
}

// fillJournal gives the home ten times as many files as a journal keeps, spread over 30 days.
// The journal's own benchmark writes them, since only that package knows the format.
func (b bench) fillJournal() error {
	const journalPackage = "github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	fill := exec.Command("go", "test", journalPackage, "-run", "NONE", "-bench", "Report/NONE")
	fill.Env = append(os.Environ(), "BENCHMARK_JOURNAL="+filepath.Join(b.Dir, ".local", "share", "opencode", "turbo-journal"))
	return oc.Run(fill)
}
