//go:build packaging && unix

package release

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const testVersion = "9.8.7-rc.1"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns the output of a program that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestRelease(t *testing.T) {
	out := t.TempDir()
	check(t, os.WriteFile(filepath.Join(out, "notes"), []byte("not ours"), 0o644))
	check(t, release(top, out, "v"+testVersion))
	contains(t, run(t, out, "cat", "notes"), "not ours")

	t.Run("the checksums and the formula fit the archives", func(t *testing.T) {
		checksums, formula := run(t, out, "cat", "SHA256SUMS"), run(t, out, "cat", "opencode-turbo.rb")
		for _, end := range strings.Fields("linux_amd64.tar.gz linux_arm64.tar.gz darwin_amd64.tar.gz darwin_arm64.tar.gz windows_amd64.zip windows_arm64.zip") {
			name := "opencode-turbo_v" + testVersion + "_" + end
			sum := fmt.Sprintf("%x", sha256.Sum256([]byte(run(t, out, "cat", name))))
			contains(t, checksums, sum+"  "+name+"\n")
			if !strings.HasPrefix(end, "windows") {
				contains(t, formula, "/releases/download/v"+testVersion+"/"+name, sum)
			}
		}
	})

	t.Run("the archive runs outside the checkout", func(t *testing.T) {
		name := "opencode-turbo_v" + testVersion + "_" + runtime.GOOS + "_" + runtime.GOARCH
		run(t, out, "tar", "xzf", name+".tar.gz")
		folder := filepath.Join(out, name)
		contains(t, run(t, folder, "./opencode-turbo", "turbo", "version"), "opencode-turbo v"+testVersion+"\n")
		run(t, folder, "ls", "LICENSE", "README.md", "docs/start.md", "examples/settings/turbo.jsonc", "examples/opencode-turbo.service")
	})

	commandPackage := filepath.Join(out, "npm", "opencode-turbo-"+testVersion+".tgz")
	platformPackage := func(system, arch string) string {
		return filepath.Join(out, "npm", "opencode-turbo-"+system+"-"+strings.Replace(arch, "amd64", "x64", 1)+"-"+testVersion+".tgz")
	}
	ownPackage := platformPackage(runtime.GOOS, runtime.GOARCH)

	t.Run("npm, with scripts", func(t *testing.T) {
		command := npmInstall(t, "--ignore-scripts=false", commandPackage, ownPackage)
		contains(t, run(t, out, command, "turbo", "version"), testVersion)
	})

	t.Run("npm, with the platform's package inside the command's, as from a registry", func(t *testing.T) {
		command := npmInstall(t, commandPackage, ownPackage)
		modules := filepath.Join(command, "../../lib/node_modules")
		run(t, modules, "sh", "-c", "mkdir -p opencode-turbo/node_modules && mv opencode-turbo-* opencode-turbo/node_modules")
		contains(t, run(t, out, command, "turbo", "version"), testVersion)
	})

	t.Run("npm, without the platform's package", func(t *testing.T) {
		command := exec.Command(npmInstall(t, commandPackage))
		output, _ := command.CombinedOutput()
		contains(t, fmt.Sprint(string(output), command.ProcessState), "is not installed", "exit status 127")
	})

	t.Run("npm's install script puts the binary in place on Windows", func(t *testing.T) {
		command := npmInstall(t, "--force", commandPackage, platformPackage("windows", runtime.GOARCH))
		run(t, filepath.Join(command, "../../lib/node_modules/opencode-turbo"),
			"node", "-e", `Object.defineProperty(process, "platform", {value: "win32"}); require("./preinstall.js")`)
		if got := run(t, out, "head", "-c", "2", command); got != "MZ" {
			t.Errorf("the command begins with %q, not as a Windows program", got)
		}
	})

	command := npmInstall(t, "--ignore-scripts", commandPackage, ownPackage)
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run("npm, with --ignore-scripts, around "+generation.String(), func(t *testing.T) {
			bed, err := generation.NewBed(command, io.Discard)
			check(t, err)
			defer bed.Close()
			testRunAndSignal(t, bed)
			testTUIAndCtrlZ(t, bed)
		})
	}
}

// npmInstall installs packed files into an empty prefix, and returns the command's path.
// --offline keeps npm from asking a registry for the other platforms' packages.
func npmInstall(t *testing.T, args ...string) string {
	t.Helper()
	prefix := filepath.Join(t.TempDir(), "a prefix")
	run(t, "", "npm", append([]string{"install", "--global", "--offline", "--prefix", prefix, "--cache", t.TempDir()}, args...)...)
	return filepath.Join(prefix, "bin", "opencode-turbo")
}

func testRunAndSignal(t *testing.T, bed *oc.Bed) {
	// Scripts get the wrapper through a link named opencode, which it must not take for OpenCode.
	links := t.TempDir()
	link := filepath.Join(links, "opencode")
	check(t, os.Symlink(bed.Wrapper, link))
	wrapper := func(args ...string) *exec.Cmd {
		return bed.Command("sh", append([]string{"-c", `PATH=$0:$PATH exec opencode "$@"`, links}, args...)...)
	}

	bed.Model.Play("recovers", oc.GatewayFailure(), oc.Reply{Text: "All done."})
	recovers := wrapper("run", "recovers")
	output, _ := recovers.CombinedOutput()
	contains(t, fmt.Sprint(string(output), recovers.ProcessState), "All done.", "exit status 0")

	bed.Model.Play("hangs", oc.Reply{Hold: oc.Forever})
	hangs := wrapper("run", "hangs")
	check(t, hangs.Start())
	oc.Poll(func() bool { return len(bed.Model.Requests("hangs")) > 0 })
	check(t, hangs.Process.Signal(syscall.SIGTERM))
	contains(t, fmt.Sprint(hangs.Wait()), "exit status 143")
}

func testTUIAndCtrlZ(t *testing.T, bed *oc.Bed) {
	bed.Model.Play("typed", oc.GatewayFailure(), oc.Reply{Text: "Finished after all."})
	terminal, err := oc.StartTerminal(bed.Command("sh", "-i"), 120, 30)
	check(t, err)
	defer terminal.Close()
	for _, step := range []struct{ keys, shows string }{
		{"'" + bed.Wrapper + "'\r", `(?s)Ask anything.*Ready`},
		{"typed", "typed"},
		{"\r", `(?s)Finished after all.*Done`},
		{"\x1a", "Stopped"},
		{"fg; echo code $?\r", `(?s)Finished after all.*Done`},
		{"/exit", "/exit"},
		{"\r", "code 0"},
	} {
		terminal.Type(step.keys)
		if !terminal.Shows(step.shows) {
			t.Fatalf("after %q, %q never matched the screen:\n%s", step.keys, step.shows, terminal.Screen())
		}
	}
}

func TestABuildFromACloneReportsItsCommit(t *testing.T) {
	clone := t.TempDir()
	run(t, top, "git", "clone", "--quiet", ".", clone)
	// The flags but -buildvcs are a release's, so that Go's cache serves both.
	run(t, clone, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=true", "-trimpath", "./cmd/opencode-turbo")
	want := strings.TrimSpace(run(t, clone, "sh", "-c", "git describe --tags --exact-match 2>/dev/null || git rev-parse --short=12 HEAD"))
	contains(t, run(t, clone, "./opencode-turbo", "turbo", "version"), want)
}
