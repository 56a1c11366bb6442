//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestTheArchiveRunsOutsideTheCheckout(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the whole program")
	}
	out := t.TempDir()
	if err := release("../..", out, "v9.8.7-rc.1", []platform{{runtime.GOOS, runtime.GOARCH}}); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) string {
		command := exec.Command(program, args...)
		command.Dir = out
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
		return string(output)
	}
	name := "opencode-turbo_v9.8.7-rc.1_" + runtime.GOOS + "_" + runtime.GOARCH
	if got, want := run("cat", "SHA256SUMS"), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(run("cat", name+".tar.gz"))), name); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
	run("tar", "xzf", name+".tar.gz")
	if got := run(filepath.Join(out, name, "opencode-turbo"), "turbo", "version"); got != "opencode-turbo v9.8.7-rc.1\n" {
		t.Errorf("the version is %q", got)
	}
	if _, err := os.Stat(filepath.Join(out, name, "LICENSE")); err != nil {
		t.Error(err)
	}
}

func TestAVersionIsNeitherAPathNorAFlag(t *testing.T) {
	for _, version := range []string{"", "1.2.3", "v1.2.3/../x", "v1.2.3 -X main.y=z"} {
		if err := release("../..", t.TempDir(), version, nil); err == nil || !strings.Contains(err.Error(), "must look like") {
			t.Errorf("%q: %v", version, err)
		}
	}
}
