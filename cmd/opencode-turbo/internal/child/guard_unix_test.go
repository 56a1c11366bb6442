//go:build unix

package child

import (
	"log/slog"
	"os/exec"
	"strings"
	"testing"
)

func TestAGuardThatDoesNotStartIsLogged(t *testing.T) {
	var log strings.Builder
	defer func(shell string, old *slog.Logger) {
		guardShell = shell
		slog.SetDefault(old)
	}(guardShell, slog.Default())
	guardShell = "/no/such/shell"
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	running, err := Start(exec.Command("true"))
	if err != nil || running.Code() != 0 || !strings.Contains(log.String(), "no guard") {
		t.Errorf("got %v, and the log has %q", err, &log)
	}
}
