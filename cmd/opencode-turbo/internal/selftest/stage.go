package selftest

import (
	"context"
	"fmt"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	// patience is how long any one thing may take. It allows for a very busy machine.
	patience = 45 * time.Second
	// settings shorten the first wait, and leave no process behind the terminal.
	settings = `{"fallback": {"fallbackModel": "test/spare"}, "recover": {"baseDelayMs": 200, "afterExit": false}}`
)

// stage is the throwaway home, with the wrapped TUI once that has started.
type stage struct {
	*oc.Bed
	// version is OpenCode's, such as "2.2.5".
	version string
	tui     *oc.TUI
}

// start opens the wrapped TUI, and waits until the wrapper follows its server.
func (s *stage) start(ctx context.Context) error {
	// A version that we do not know may make requests that no setting of ours turns off. The scripted model refuses them.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		s.Env = append(s.Env, name+"="+s.Model.URL())
	}
	s.Env = append(s.Env, "NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost", "OPENCODE_TURBO_BIN="+s.OpenCode)
	if err := s.checkIsolation(); err != nil {
		return err
	}
	if err := s.WriteConfig("turbo.jsonc", settings); err != nil {
		return err
	}
	if s.Generation == oc.V2 {
		if err := s.startService(); err != nil {
			return err
		}
	}
	tui, err := oc.StartTUI(s.Command(s.Wrapper), patience)
	if err != nil {
		return err
	}
	s.tui = tui
	if err := tui.AwaitNewSession(ctx); err != nil {
		return err
	}
	return tui.AwaitRow(ctx, "Ready")
}

// startService starts OpenCode 2's service. One that the TUI was still starting could not be found and stopped after Ctrl+C.
func (s *stage) startService() error {
	port, err := oc.FreePort()
	if err != nil {
		return err
	}
	// A build of another channel does not read the home's service.json, and would try the port of the user's own service.
	if err := oc.Run(s.Command(s.OpenCode, "service", "set", "port", port)); err != nil {
		return err
	}
	_, err = s.StartService()
	return err
}

// checkIsolation asks OpenCode where it would keep its files. A launcher that sets
// its own environment would lead the test to the user's sessions and API keys.
func (s *stage) checkIsolation() error {
	const advice = "If that is a launcher, set OPENCODE_TURBO_BIN to the program that it starts"
	output, err := s.Command(s.OpenCode, "debug", "paths").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s does not run in a throwaway home: %w. %s\n%s", s.OpenCode, err, advice, output)
	}
	paths := map[string]string{}
	for line := range strings.Lines(string(output)) {
		name, path, _ := strings.Cut(line, " ")
		paths[name] = strings.TrimSpace(path)
	}
	for _, name := range []string{"config", "data", "state", "db"} {
		// OpenCode 1 does not name its database.
		path, named := paths[name]
		if (named || name != "db") && !strings.HasPrefix(path, s.Dir) {
			return fmt.Errorf("%s does not keep its %s in the throwaway home. %s", s.OpenCode, name, advice)
		}
	}
	return nil
}

// close ends the TUI, which would start OpenCode 2's service again.
func (s *stage) close() {
	if s.tui != nil {
		s.tui.HangUp()
	}
}
