package printed

import (
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestCommands(t *testing.T) {
	session := status.Session{ID: "ses_1", Directory: "/my work", Agent: "plan", OwnModel: api.Model{ProviderID: "a", ModelID: "own"}, Model: api.Model{ProviderID: "a", ModelID: "spare"}}
	for _, c := range []struct {
		generation cmdline.Generation
		args, want string
	}{
		{cmdline.V1, "run --variant high hi", "opencode-turbo run --dir='/my work' --agent=plan --model=a/own --variant=high -s ses_1 continue"},
		{cmdline.V1, "run --attach http://me:secret@host:1 -p secret hi", "opencode-turbo run --attach=http://host:1 --dir='/my work' --agent=plan --model=a/own -s ses_1 continue"},
		{cmdline.V2, "run --standalone -m a/own#high hi", "cd '/my work' && opencode-turbo run --standalone --agent=plan --model='a/own#high' -s ses_1 continue"},
		{cmdline.V2, "run --server http://host:1?key=secret hi", "opencode-turbo run --server=http://host:1 --agent=plan --model=a/own -s ses_1 continue"},
		{cmdline.V1, "--prompt hi", "opencode-turbo '/my work' -s ses_1"},
		{cmdline.V1, "attach http://host:1", "opencode-turbo attach http://host:1 --dir='/my work' -s ses_1"},
		{cmdline.V2, "--standalone", "opencode-turbo --standalone '/my work' -s ses_1"},
	} {
		call, write := c.generation.Parse(strings.Fields(c.args), true), Open
		if call.Mode == cmdline.Run {
			write = Run
		}
		if got := write(call, session); got != c.want {
			t.Errorf("after %s:\n got %s\nwant %s", c.args, got, c.want)
		}
	}
}

func TestQuoteForPowerShell(t *testing.T) {
	if got := quoteForPowerShell(`C:\it's $x ’`); got != `'C:\it''s $x ’’'` {
		t.Error(got)
	}
}
