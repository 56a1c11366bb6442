package turbo

import (
	"cmp"
	"fmt"
	"runtime/debug"
)

// version is stamped into a release by the linker; see .goreleaser.yaml.
var version string

func printVersion([]string) int {
	fmt.Println("opencode-turbo", ownVersion())
	return 0
}

// ownVersion returns the release's version, or else the one that Go recorded.
// For a build from a clone that is the commit's tag, or a version that ends in
// the commit's hash. It is "(devel)" if the build was told not to ask git.
func ownVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, build.Main.Version)
	}
	return version
}
