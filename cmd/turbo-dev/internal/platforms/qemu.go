//go:build linux

package platforms

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// qemuRule is the file of Debian's qemu-user-static that tells the kernel how to run arm64 programs.
const qemuRule = "/usr/lib/binfmt.d/qemu-aarch64.conf"

func prepareQEMU(stage string) error {
	if _, err := os.Stat(qemuRule); err != nil {
		return fmt.Errorf("install qemu-user-static: %w", err)
	}
	for _, generation := range generations {
		if _, err := generation.Install(os.Stderr); err != nil {
			return err
		}
	}
	return oc.BuildWrapperFor(stage, "linux", "arm64")
}

// playQEMU emulates only the wrapper. OpenCode is this machine's own build.
func playQEMU(stage string, report reporter) error {
	if err := registerQEMU(stage); err != nil {
		return fmt.Errorf("register QEMU in a user namespace, which needs Linux 6.7: %w", err)
	}
	for _, generation := range generations {
		bed, err := generation.NewBed(filepath.Join(stage, "opencode-turbo"), io.Discard)
		if err != nil {
			return err
		}
		wrapper := func(args ...string) *exec.Cmd { return bed.Command(bed.Wrapper, args...) }
		report("run around OpenCode "+generation.Version(), checkRun(bed.Model, wrapper))
		report("TUI around OpenCode "+generation.Version(), checkTUI(bed.Model, wrapper()))
		bed.Close()
	}
	return nil
}

// registerQEMU has the kernel start arm64 programs through QEMU, in our user
// namespace alone. Calling QEMU by hand is not enough: the wrapper starts itself again.
func registerQEMU(stage string) error {
	rule, err := os.ReadFile(qemuRule)
	if err != nil {
		return err
	}
	table, err := os.MkdirTemp(stage, "binfmt")
	if err != nil {
		return err
	}
	if err := syscall.Mount("none", table, "binfmt_misc", 0, ""); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(table, "register"), rule, 0)
}
