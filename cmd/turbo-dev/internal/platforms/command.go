//go:build linux

// Package platforms plays a recovery with the builds that an amd64 Linux
// machine cannot run by itself: the arm64 wrapper under QEMU, and the Windows
// wrapper under Wine, each around both generations of the real OpenCode. Run it
// inside the repository. See docs/maintainers/platforms.md.
package platforms

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/cli"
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

// Main is `turbo-dev platforms`.
func Main(args []string) error {
	flags := cli.Flags("platforms", "")
	only := flags.String("only", "", "play only the platforms whose name matches this `pattern`: linux-arm64, windows-amd64")
	stage := flags.String("prepared", "", "the `folder` that this command has prepared for its own second half")
	flags.Parse(args)
	pattern, err := regexp.Compile(*only)
	if err != nil || flags.NArg() > 0 {
		return cli.Misuse("it takes only flags, and -only a regular expression")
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
		return cli.Misuse("no platform matches %q", *only)
	}
	if failed {
		return errors.New("a check failed")
	}
	return nil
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
		"sh", "-c", `ip link set lo up && "$@"; exit $?`, "sh", self, "platforms", "-only", p.name, "-prepared", stage)
	isolated.Stdout, isolated.Stderr = os.Stdout, os.Stderr
	return isolated.Run()
}
