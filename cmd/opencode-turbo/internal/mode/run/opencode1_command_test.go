package run

import (
	"net"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
)

func TestClientThatStartsWithTheServerStaysOffItsDatabase(t *testing.T) {
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer front.Close()
	in := invocation{inputs: wiring.Inputs{System: process.System{Env: process.Env{"OPENCODE_DB=mine.db"}}}, call: cmdline.V1.Parse([]string{"run", "hello"}, false)}
	r := supervisedRun{invocation: in, front: front}
	if got := process.Env(r.clientCommand1("/work").Env).Get("OPENCODE_DB"); got != ":memory:" {
		t.Errorf("the client's database is %q", got)
	}
	if got := r.inputs.Env.Get("OPENCODE_DB"); got != "mine.db" {
		t.Errorf("the server's database is %q", got)
	}
}
