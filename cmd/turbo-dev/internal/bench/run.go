//go:build linux

package bench

import (
	"fmt"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// run times a whole `run` whose model answers at once.
func (b bench) run() ([]figure, error) {
	if err := b.warmUp(); err != nil {
		return nil, err
	}
	b.Model.Play("brief", oc.Reply{Text: "The answer."})
	samples := map[host][]time.Duration{}
	err := inTurn(21, []host{bare, wrapped}, func(under host) error {
		command, err := b.command(under, b.OpenCode, "run", "brief")
		if err != nil {
			return err
		}
		began := time.Now()
		output, err := command.CombinedOutput()
		samples[under] = append(samples[under], time.Since(began))
		if err != nil || !strings.Contains(string(output), "The answer.") || strings.Contains(string(output), "without recovery") {
			return fmt.Errorf("run went wrong, %s: %v\n%s", under, err, output)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	times, target := ratio(median(samples[wrapped]), median(samples[bare])), map[oc.Generation]float64{oc.V1: 1.1, oc.V2: 1.2}[b.Generation]
	result := fmt.Sprintf("%s, %.2f times plain (%s)", millis(median(samples[wrapped])), times, millis(median(samples[bare])))
	return []figure{{"A whole `run`", result, fmt.Sprint("at most ", target), times <= target}}, nil
}
