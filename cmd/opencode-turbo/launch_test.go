//go:build unix

package main

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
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

func TestLauncherThatDropsThePassword(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	launcher := filepath.Join(b.Dir, "launcher")
	script := "#!/bin/sh\necho \"$$ $*\" >> launches\nunset OPENCODE_SERVER_PASSWORD\nexec " + b.OpenCode + " \"$@\"\n"
	check(t, os.WriteFile(launcher, []byte(script), 0o755))
	b.Env = append(b.Env, "OPENCODE_TURBO_BIN="+launcher)
	b.Play("hello", fine)

	s := b.open(t, 30, wrapper, "--prompt", "hello")
	s.shows(t, "All done")
	s.row(t, "Recovery off · OpenCode's launcher drops the password")
	contains(t, b.launch(t, "", wrapper, "turbo", "doctor").exits(t, 1).stdout.String(), "FAIL  server    OpenCode's launcher drops the password")

	servers := regexp.MustCompile(`(?m)^(\d+) .*--port`).FindAllStringSubmatch(b.read("launches"), -1)
	for _, server := range servers {
		if alive(must(strconv.Atoi(server[1]))(t)) {
			t.Errorf("an open server lives on: %s", server[0])
		}
	}
	if len(servers) != 2 {
		t.Errorf("the launches were:\n%s", b.read("launches"))
	}
}

func TestLaunch(t *testing.T) {
	const report = `echo "args: $*"; echo "password: $OPENCODE_SERVER_PASSWORD."; echo "direct: $no_proxy $NO_PROXY"; echo "term: $TERM"; exit 7`
	t.Run("a port and a password are added", func(t *testing.T) {
		b := standIn(t, report)
		b.Env = append(b.Env, "NO_PROXY=mine")
		s := b.open(t, 20, wrapper, ".", "-m", "run", "--", "x")
		s.exits(t, 7)
		s.shows(t, `args: \. -m run --port (\d+) -- x\npassword: \w{26}\.\ndirect: mine,127.0.0.1:\d+ mine,127.0.0.1:\d+\nterm: xterm-256color`)
	})
	t.Run("the user's port is used as given", func(t *testing.T) {
		port := must(oc.FreePort())(t)
		s := standIn(t, report).open(t, 20, wrapper, "--port="+port)
		s.shows(t, `args: --port=`+port+`\npassword: \.`)
	})
	t.Run("a subcommand sees no query of ours", func(t *testing.T) {
		s := standIn(t, `echo "$* $TERM"`).open(t, 20, wrapper, "models")
		s.exits(t, 0)
		if got := s.Output(); got != "models xterm-256color\r\n" {
			t.Errorf("the terminal got %q", got)
		}
	})
	t.Run("a port that is taken is changed", func(t *testing.T) {
		b := standIn(t, `[ -e port ] && { echo "second try on $2"; exit; }; echo $2 > port; read line; exit 1`)
		s := b.open(t, 20, wrapper)
		b.pid(t, "port")
		squatter := must(net.Listen("tcp", "127.0.0.1:"+strings.TrimSpace(b.read("port"))))(t)
		defer squatter.Close()
		s.Type("\r")
		s.exits(t, 0)
		contains(t, s.Screen(), "second try on")
		lacks(t, s.Screen(), "second try on "+b.read("port"))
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
