package release

import (
	"strings"
	"testing"
)

// top is the repository's top folder.
const top = "../../../.."

func TestAVersionIsNeitherAPathNorAFlag(t *testing.T) {
	for _, version := range []string{"", "1.2.3", "v1.2.3/../x", "v1.2.3 -X main.y=z"} {
		if err := release(top, t.TempDir(), version); err == nil || !strings.Contains(err.Error(), "must look like") {
			t.Errorf("%q: %v", version, err)
		}
	}
}

func TestOutsideTheTopFolderItSaysSo(t *testing.T) {
	if err := release(t.TempDir(), t.TempDir(), "v1.2.3"); err == nil || !strings.Contains(err.Error(), "top folder") {
		t.Error(err)
	}
}
