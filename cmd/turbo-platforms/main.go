//go:build linux

// Command turbo-platforms plays a recovery with the builds that an amd64 Linux
// machine cannot run by itself: the arm64 wrapper under QEMU, and the Windows
// wrapper under Wine, each around both generations of the real OpenCode. Run it
// inside the repository. See docs/platforms.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// platform is a build of the wrapper, and the way to run it here.
type platform struct {
	name string
	// prepare builds and fetches into the folder stage. It has the network.
	prepare func(stage string) error
	// play has no network but loopback. It reports the result of each check.
	play func(stage string, report reporter) error
}

type reporter func(check string, err error)

var platforms = []platform{
	{"linux-arm64", prepareQEMU, playQEMU},
	{"windows-amd64", prepareWine, playWine},
}

var generations = []oc.Generation{oc.V1, oc.V2}

func main() {
	only := flag.String("only", "", "play only the platforms whose name matches this `pattern`: linux-arm64, windows-amd64")
	stage := flag.String("prepared", "", "the `folder` that this command has prepared for its own second half")
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	if err != nil || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	played, failed := false, false
	for _, p := range platforms {
		if !pattern.MatchString(p.name) {
			continue
		}
		played = true
		report := func(check string, err error) {
			if err != nil {
				failed = true
				fmt.Printf("FAIL %s %s: %v\n", p.name, check, err)
			} else {
				fmt.Printf("ok   %s %s\n", p.name, check)
			}
		}
		if *stage == "" {
			err = p.prepareAndPlay()
		} else {
			err = p.play(*stage, report)
		}
		if err != nil {
			report("as a whole", err)
		}
	}
	if !played {
		fmt.Fprintf(os.Stderr, "turbo-platforms: no platform matches %q\n", *only)
		os.Exit(2)
	}
	if failed {
		os.Exit(1)
	}
}

// prepareAndPlay prepares a folder, and then starts this command again in
// namespaces of its own. There nothing can reach the network, the machine's
// mounts stay as they are, and every process ends when the command does.
func (p platform) prepareAndPlay() error {
	stage, err := os.MkdirTemp("", "turbo-platforms-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := p.prepare(stage); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The shell stays as process 1, to collect the processes that lose their parent.
	isolated := exec.Command("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", `ip link set lo up && "$@"; exit $?`, "sh", self, "-only", p.name, "-prepared", stage)
	isolated.Stdout, isolated.Stderr = os.Stdout, os.Stderr
	return isolated.Run()
}

// buildWrapper compiles the wrapper into the folder stage, as a release is compiled.
func buildWrapper(stage, system, arch string) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", stage, "github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	return run(build)
}

// run runs a command of the set-up. Its output is shown only if it fails.
func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
