// Package selftest is `turbo selftest`. It plays the wrapper's main jobs in the
// user's own OpenCode, in a throwaway home and against a scripted model.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// logLines is how much of the wrapper's log follows a failure.
const logLines = 12

// interruption is the signal that ended the test early.
type interruption struct{ syscall.Signal }

func (interruption) Error() string { return "interrupted" }

// Main plays the checks, and returns 1 if one failed. version is the wrapper's.
func Main(system process.System, version string, args []string) int {
	if len(args) > 0 {
		system.Say("selftest takes no arguments")
		return process.ExitUsage
	}
	// OpenCode 2's service would outlive us, so no signal may end the process before it is stopped.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, process.UnlessNohup(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)...)
	// This one also comes when OpenCode hangs up on the model, so it interrupts nothing.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	defer signal.Stop(signals)
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	go func() { end(interruption{(<-signals).(syscall.Signal)}) }()

	err := run(ctx, system.Stdout, version)
	if cause, interrupted := errors.AsType[interruption](context.Cause(ctx)); interrupted {
		system.Say("selftest was interrupted")
		return process.ExitSignalBase + int(cause.Signal)
	}
	if err != nil {
		system.Say("selftest: %v", err)
		return process.ExitFailed
	}
	return 0
}

func run(ctx context.Context, out io.Writer, wrapperVersion string) error {
	if runtime.GOOS == "windows" {
		return errors.New("it needs a Unix terminal, so it does not run on Windows. It does in WSL")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := locate.Find()
	if err != nil {
		return err
	}
	version, err := program.AskVersion()
	if err != nil {
		return fmt.Errorf("%s does not run: %w", program.Path, err)
	}
	fmt.Fprintf(out, "opencode-turbo %s, OpenCode %s, %s/%s\n", wrapperVersion, ui.Clean(version.Number), runtime.GOOS, runtime.GOARCH)
	generation, err := generationOf(version)
	if err != nil {
		return err
	}
	bed, err := generation.NewBedAround(program.Path, self)
	if err != nil {
		return err
	}
	defer bed.Close()
	stage := &stage{Bed: bed, version: version.Number}
	defer stage.close()
	return stage.play(ctx, out)
}

// generationOf refuses the versions that cannot be played.
func generationOf(version locate.Version) (oc.Generation, error) {
	var minor int
	_, err := fmt.Sscanf(version.Number, "1.%d", &minor)
	switch {
	case version.Generation == cmdline.Later:
		return 0, errors.New("this OpenCode is newer than opencode-turbo knows, and runs with recovery off. Update opencode-turbo")
	case version.Generation == cmdline.V2:
		return oc.V2, nil
	case err == nil && minor < 18:
		return 0, errors.New("OpenCode before 1.18 cannot be kept off the network. Update it")
	}
	return oc.V1, nil
}

// play prints a line for each check. The line's start is there while the check runs.
func (s *stage) play(ctx context.Context, out io.Writer) error {
	all, failed := checks(), 0
	for i, check := range all {
		fmt.Fprintf(out, "%d/%d  %-8s  %-56s  ", i+1, len(all), check.name, check.claim)
		began := time.Now()
		err := check.play(s, ctx)
		switch {
		case ctx.Err() != nil:
			fmt.Fprintln(out)
			return ctx.Err()
		case errors.Is(err, errNotInThisVersion):
			fmt.Fprintln(out, "skip ", err)
			continue
		case err == nil:
			fmt.Fprintf(out, "ok    %.1fs\n", time.Since(began).Seconds())
			continue
		}
		failed++
		fmt.Fprintln(out, "FAIL")
		s.explain(out, err)
		if i == 0 {
			return errors.New("OpenCode did not start, so nothing else was checked")
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed. Please put all of this output into a bug report; it has nothing from your own sessions", failed, len(all))
	}
	fmt.Fprintln(out, "All checks passed.")
	return nil
}

// explain prints why a check failed, with the screen and the end of the log.
func (s *stage) explain(out io.Writer, cause error) {
	indented := func(margin string, lines []string) {
		for _, line := range lines {
			if line = strings.Join(strings.Fields(line), " "); line != "" {
				fmt.Fprintf(out, "     %s%s\n", margin, ui.Clean(line))
			}
		}
	}
	indented("", strings.Split(cause.Error(), "\n"))
	if s.tui != nil {
		indented("screen | ", s.tui.Lines())
	}
	log := strings.Split(s.Log("auto-recover.log"), "\n")
	indented("log    | ", log[max(len(log)-logLines-1, 0):])
}
