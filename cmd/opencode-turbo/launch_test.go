//go:build unix

package main

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// standIn returns a bed whose OpenCode is a shell script, for what the real one cannot be made to do.
func standIn(t *testing.T, script string) bed {
	dir := t.TempDir()
	binary := filepath.Join(dir, "opencode")
	check(t, os.WriteFile(binary, []byte("#!/bin/sh\n[ \"$1\" = --version ] && { echo \"${VERSION:-1.19.5}\"; exit; }\n"+script), 0o755))
	return bed{Home: &oc.Home{Dir: dir, Project: dir, Env: []string{"HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH"), "TERM=xterm-256color"}}}
}

// frame is the least that counts as a TUI, after which the row is painted.
const frame = `printf '\033[?2026h\033[?2026l'; `

func TestServeOutlivesItsReader(t *testing.T) {
	b := standIn(t, `echo starting; read line; echo more; sleep 0.2; echo and more; exit 7`)
	serve := b.Command(wrapper, "serve")
	input, output := must(serve.StdinPipe())(t), must(serve.StdoutPipe())(t)
	check(t, serve.Start())
	must(output.Read(make([]byte, 100)))(t)
	output.Close()
	input.Close()
	if serve.Wait(); serve.ProcessState.ExitCode() != 7 {
		t.Errorf("it ended with %v, and not as its server did", serve.ProcessState)
	}
}

func TestLaunch(t *testing.T) {
	const report = `echo "args: $*"; echo "password: $OPENCODE_SERVER_PASSWORD."; echo "direct: $no_proxy $NO_PROXY"; echo "term: $TERM"; exit 7`
	t.Run("no port and no password are added", func(t *testing.T) {
		b := standIn(t, report)
		b.Env = append(b.Env, "NO_PROXY=mine")
		s := b.open(t, 20, wrapper, ".", "-m", "run", "--", "x")
		s.exits(t, 7)
		s.shows(t, `args: \. -m run -- x\npassword: \.\ndirect:  mine\nterm: xterm-256color`)
	})
	t.Run("the user's port is used as given", func(t *testing.T) {
		port := must(oc.FreePort())(t)
		s := standIn(t, report).open(t, 20, wrapper, "--port="+port)
		s.shows(t, `args: --port=`+port+`\npassword: \.\ndirect: 127.0.0.1:`+port)
	})
	t.Run("a subcommand sees no query of ours", func(t *testing.T) {
		s := standIn(t, `echo "$* $TERM"`).open(t, 20, wrapper, "models")
		s.exits(t, 0)
		if got := s.Output(); got != "models xterm-256color\r\n" {
			t.Errorf("the terminal got %q", got)
		}
	})
	t.Run("--pure says that recovery is off", func(t *testing.T) {
		s := standIn(t, `echo "args: $*.$OPENCODE_CONFIG_CONTENT."; `+frame+`read line`).open(t, 20, wrapper, "--pure")
		s.row(t, "Recovery off · --pure .* --port brings recovery back")
		s.shows(t, `\Aargs: --pure\.\.`)
	})
	t.Run("a later major version runs without recovery", func(t *testing.T) {
		b := standIn(t, `echo "args: $*."; `+frame+`read line`)
		b.Env = append(b.Env, "VERSION=opencode v3.0.1")
		s := b.open(t, 20, wrapper, "--standalone", "-c")
		s.row(t, "Recovery off · OpenCode 3.0.1 is newer")
		s.shows(t, `\Aargs: --standalone -c\.`)
	})
	t.Run("another program on the user's port is not supervised", func(t *testing.T) {
		other := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer other.Close()
		_, port, _ := net.SplitHostPort(other.Addr().String())
		standIn(t, frame+`read line`).open(t, 20, wrapper, "--port", port).row(t, "Offline · port "+port+" is in use")
	})
	t.Run("a crash while idle just exits", func(t *testing.T) {
		standIn(t, `kill -SEGV $$`).open(t, 20, wrapper).exits(t, 128+11)
	})
}
