//go:build unix

package main

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestSeveralWrappers(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}}`)
	s := b.serve(t, b.OpenCode)
	watch := func() job {
		j := b.launch(t, "", wrapper, "turbo", "watch", s.URL, "--password", oc.Password)
		j.stdout.shows(t, "connected")
		return j
	}
	leader, follower := watch(), watch()
	id := must(s.NewSession("shared"))(t)
	attached := b.open(t, 30, wrapper, "attach", s.URL, "-p", oc.Password, "--dir", b.Project, "-s", id)
	attached.row(t, "Ready")
	sent := func() int {
		return len(regexp.MustCompile(`msg="(sending cont|Sending new)`).FindAllString(b.Log("auto-recover.log"), -1))
	}

	b.Play("shared", cut, fine, later(time.Hour), oc.Failure(429, "Rate limit reached", time.Hour), fine)
	check(t, s.Prompt(id, "shared"))
	attached.row(t, "Done.*1 recovery")
	follower.stdout.shows(t, `\d\d:\d\d:\d\d \[shared\] 🔄 Auto-recovering · 1/10(?s).*\[shared\] ✅ Done`)
	if sent() != 1 {
		t.Errorf("%d wrappers sent the continuation", sent())
	}

	check(t, s.Prompt(id, "and again"))
	attached.row(t, "Auto-recovering.*Esc Esc")
	await(t, "the countdown's record", func() bool {
		return strings.Contains(string(must(s.Call("GET", "/session/"+id, ""))(t)), "opencodeTurboCountdown")
	})
	watch().stdout.shows(t, `\[shared\] 🔄 Auto-recovering · 1/10 · in (59m|1h)`)
	attached.Type(esc + esc)
	leader.stdout.shows(t, "Stopped · recovery cancelled")

	check(t, leader.Process.Signal(syscall.SIGTERM))
	leader.exits(t, 0)
	check(t, s.Prompt(id, "and once more"))
	attached.row(t, "Done.*spare took over: rate limit")
	wantOutline(t, s.finishes(t, id), "user:build:main failed user:build:main ok user:build:main failed user:build:main stopped user:build:spare ok")
	if sent() != 2 {
		t.Errorf("%d continuations were sent, want 2", sent())
	}
}

func TestAnOfflineWrapperGivesUpTheLock(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	relay := oc.NewRelay(b.serve(t, b.OpenCode).Server)
	t.Cleanup(relay.Close)
	watch := b.launch(t, "", wrapper, "turbo", "watch", relay.URL, "-p", oc.Password)
	watch.stdout.shows(t, "connected")
	lock := flock.New(must(filepath.Glob(filepath.Join(b.Dir, ".local/share/opencode/turbo-locks/*.lock")))(t)[0])
	defer lock.Unlock()
	if must(lock.TryLock())(t) {
		t.Fatal("the wrapper does not hold the lock")
	}
	relay.Cut()
	await(t, "the lock", func() bool { return must(lock.TryLock())(t) })
	relay.Mend()
	b.logs(t, "", "another wrapper acts")
}

func TestGapInTheStream(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	s := b.serve(t, b.OpenCode)
	failed := func(id string) {
		await(t, "the failure", func() bool { return strings.HasSuffix(outline(must(s.Messages(id))(t)), "failed") })
	}
	old := s.start(t, "old", []oc.Reply{cut, fine})
	failed(old)

	relay := oc.NewRelay(s.Server)
	t.Cleanup(relay.Close)
	watch := b.launch(t, "", wrapper, "turbo", "watch", relay.URL, "-p", oc.Password, "--verbose")
	watch.stdout.shows(t, "connected")
	hold, open := gate()
	known := s.start(t, "known", []oc.Reply{{Text: "Half a sen", Hold: hold, Error: oc.StreamCut}, fine})
	watch.stdout.shows(t, `\[known\].*Working`)

	relay.Cut()
	watch.stdout.shows(t, "Offline")
	open()
	unknown := s.start(t, "unknown", []oc.Reply{cut, fine}, `"agent": "plan"`)
	failed(known)
	failed(unknown)
	must(s.Call("PATCH", "/session/"+old, `{"title": "renamed"}`))(t)
	relay.Mend()

	wantOutline(t, s.finishes(t, known), "user:build:main failed user:build:main ok")
	wantOutline(t, s.finishes(t, unknown), "user:plan:main failed user:plan:main ok")
	contains(t, s.asked(t, "unknown", 2).LastUser(), "Half a sen")
	s.wantRequests(t, "old", 1)

	t.Run("a run that is attached loses no output and no permission", func(t *testing.T) {
		gap := oc.Reply{Before: func(context.Context) { relay.Cut() }, Text: "In the gap.", Calls: task("general", "asker").Calls}
		b.Play("attached", cut, gap, fine)
		b.Play("asker", oc.Reply{Calls: []oc.Call{oc.Bash("echo ask me")}}, fine)
		j := b.launch(t, "", wrapper, "run", "--attach", relay.URL, "-p", oc.Password, "--auto", "attached")
		await(t, "the permission", func() bool { return strings.Contains(string(must(s.Call("GET", "/permission", ""))(t)), "ask me") })
		relay.Mend()
		if got := j.exits(t, 0).stdout.String(); got != "Half a sen\nIn the gap.\nAll done.\n" {
			t.Errorf("it printed %q", got)
		}
	})
}

func TestAttachOverHTTPS(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	s := b.serve(t, b.OpenCode)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL))(t))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "mine" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.SetBasicAuth("opencode", oc.Password)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	authority := filepath.Join(b.Dir, "authority.pem")
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o644))
	b.Env = append(b.Env, "SSL_CERT_FILE="+authority, "NODE_EXTRA_CA_CERTS="+authority)

	b.Play("secure", cut, fine)
	attached := b.open(t, 30, wrapper, "attach", front.URL, "--username", "me", "--password", "mine")
	attached.shows(t, ready)
	attached.row(t, "Ready")
	attached.enter(t, "secure")
	attached.row(t, "Done.*1 recovery")
}

func TestWeb(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	// The address comes from OpenCode's own config, and the browser is a program that does nothing.
	port := must(oc.FreePort())(t)
	b.Env = append(b.Env, `OPENCODE_SERVER_PASSWORD=`+oc.Password)
	opener := filepath.Join(b.Dir, "xdg-open")
	check(t, os.WriteFile(opener, []byte("#!/bin/sh\n"), 0o755))
	check(t, os.Symlink(opener, filepath.Join(b.Dir, "open")))
	b.Env = append(b.Env, "PATH="+b.Dir+":"+filepath.Dir(b.OpenCode)+":"+os.Getenv("PATH"))
	check(t, b.WriteConfig("config.json", `{"server": {"port": `+port+`}}`))
	web := b.launch(t, "", wrapper, "web")
	web.stderr.shows(t, "Web interface:.*:"+port)
	b.logs(t, "", "msg=connected")
	s := served{b, &oc.Server{URL: "http://127.0.0.1:" + port, Directory: b.Project}}
	s.finishes(t, s.start(t, "web", []oc.Reply{cut, fine}))

	check(t, web.Process.Signal(syscall.SIGTERM))
	web.Wait()
	if status := web.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
		t.Errorf("it ended with %v, and systemd wants the signal itself", web.ProcessState)
	}
	lacks(t, web.stdout.String()+web.stderr.String(), "turbo", "recover")
	if info := must(os.Stat(filepath.Join(b.Dir, ".local/share/opencode/logs/auto-recover.log")))(t); info.Mode().Perm() != 0o600 {
		t.Errorf("the log's mode is %v", info.Mode())
	}
}

func TestDoctor(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	b.Env = append(b.Env, "SHELL=/usr/bin/fish")
	healthy := b.launch(t, "", wrapper, "turbo", "doctor").exits(t, 0).stdout.String()
	contains(t, healthy, oc.V1.Version()+", a tested version", "event stream answers", "auto-recover.log", "warn  alias", "turbo init fish | source")

	check(t, b.WriteConfig("turbo.jsonc", `{"fallback": {"fallbackModel": ["test/spare", "test/missing", "test/main", "test/spaer"]}}`))
	check(t, b.WriteConfig("rate-limit-fallback.json", "{\n\"cooldownMs\": \"long\"}"))
	check(t, b.WriteConfig("plugin/opencode-retry.js", "export default async () => ({})\n"))
	sick := b.launch(t, "", wrapper, "turbo", "doctor").exits(t, 1).stdout.String()
	contains(t, sick, "ok    fallback  test/spare is offered", "FAIL  fallback  test/missing", "warn  fallback  test/main is your default", "Did you mean test/spare?",
		"rate-limit-fallback.json:2:", "opencode-retry.js looks like a recovery plugin")
}

func TestDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	b := bed{Home: &oc.Home{Project: ".", Env: os.Environ()}}
	rows := b.launch(t, "", "go", "run", "../../examples/demo", "-wrapper", wrapper).exits(t, 0).stdout
	rows.shows(t, `(?s)Auto-recovering · 2/10.*spare took over.*Done.*3 recoveries.*goal round.*moved to test/spare.*CHANGELOG.md.*UPGRADING.md`)
}
