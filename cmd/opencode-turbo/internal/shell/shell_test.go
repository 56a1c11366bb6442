package shell

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDescribeKeepsFlagsAndFixedWordsButNoValues(t *testing.T) {
	got := Describe("report", "[SESSION] [--since 12h] [--dry-run|--json] on|off", "tell what happened;\nand more")
	want := Command{Name: "report", Summary: "tell what happened", Words: []string{"--since", "--dry-run", "--json", "on", "off"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
