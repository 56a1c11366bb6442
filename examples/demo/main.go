// Command demo opens the real wrapper around the real OpenCode, in a throwaway
// home. A goal meets a failing gateway and then a usage limit, and a
// fallback model finishes it. Afterwards it prints `turbo report`.
//
// It needs Go, npm and git, and no API key. Without a terminal it prints the rows as they change.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/charmbracelet/x/term"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// pictures name the SVG files to save, if any.
type pictures struct{ recovery, report string }

func main() {
	var save pictures
	generation := opencodetest.V2
	flag.Func("opencode", "the major `version` of OpenCode to play: 1 or 2 (default 2)", generation.Set)
	wrapper := flag.String("wrapper", "", "use this opencode-turbo `binary`, and build none")
	flag.StringVar(&save.recovery, "picture", "", "save the screen during the recovery as an SVG `file`")
	flag.StringVar(&save.report, "report-picture", "", "save the report as an SVG `file`")
	flag.Parse()
	if err := run(generation, *wrapper, save); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(generation opencodetest.Generation, wrapper string, save pictures) error {
	bed, err := generation.NewBed(wrapper, os.Stderr)
	if err != nil {
		return err
	}
	// Closing the bed stops OpenCode 2's service, so no signal may end the demo before that.
	defer bed.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// This one also comes when OpenCode hangs up on the model, so it interrupts nothing.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := bed.WriteConfig("turbo.jsonc", settings); err != nil {
		return err
	}
	bed.Model.Play(storyName, story(generation, bed.Project)...)

	command := bed.Command(bed.Wrapper, "--prompt", storyPrompt(generation))
	if save != (pictures{}) || !term.IsTerminal(os.Stdin.Fd()) || !term.IsTerminal(os.Stdout.Fd()) {
		err = play(ctx, command, save.recovery)
	} else {
		err = open(ctx, command)
	}
	if err != nil {
		return err
	}
	if save.report != "" {
		return drawReport(bed.Command(bed.Wrapper, "turbo", "report"), save.report)
	}
	fmt.Print("\n$ opencode-turbo turbo report\n")
	return open(ctx, bed.Command(bed.Wrapper, "turbo", "report"))
}

// open hands the user's terminal to the wrapper, and tells it to end when ctx does.
func open(ctx context.Context, command *exec.Cmd) error {
	for _, name := range []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TMUX", "NO_COLOR", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { command.Process.Signal(syscall.SIGTERM) })()
	if err := command.Wait(); err != nil {
		return fmt.Errorf("the wrapper ended badly: %w", err)
	}
	return nil
}
