package wiring

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// reloading is a Wrapper whose only task is to reload, and the folder of its settings.
type reloading struct {
	*Wrapper
	t      *testing.T
	folder string
}

// playReload runs story in fake time, from a start with these two files.
func playReload(t *testing.T, turbo, plugin string, story func(reloading)) {
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("OPENCODE_CONFIG_DIR", home)
	t.Setenv("OPENCODE_TURBO_CONFIG", "")
	stderr, err := os.Create(filepath.Join(home, "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	synctest.Test(t, func(t *testing.T) {
		r := reloading{&Wrapper{System: process.System{Stderr: stderr}, Log: slog.New(slog.DiscardHandler)}, t, home}
		r.write("turbo.jsonc", turbo)
		r.write("rate-limit-fallback.json", plugin)
		loaded := config.Load()
		r.loaded.Store(&loaded)
		r.Supervisor = recovery.New(recovery.Options{Settings: loaded.Settings})
		defer r.Background(func(ctx context.Context) { r.pollSettings(ctx, func(string) {}) })()
		story(r)
	})
}

func (r reloading) write(name, text string) {
	if err := os.WriteFile(filepath.Join(r.folder, name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r reloading) save(text string) {
	r.write("turbo.jsonc", text)
	time.Sleep(reloadInterval + 2*saveDelay)
}

func (r reloading) wantCommand(want string) {
	r.t.Helper()
	if got := strings.Join(r.Settings().Notify.Command, " "); got != want {
		r.t.Errorf("notify.command is %q, want %q", got, want)
	}
}

func (r reloading) said() string {
	text, _ := os.ReadFile(r.Stderr.Name())
	return string(text)
}

const (
	noFallback    = `{"enabled": false}`
	firstCommand  = `{"notify": {"command": ["first"]}}`
	secondCommand = `{"notify": {"command": ["the second"]}}`
)

func TestABrokenEditKeepsTheLastGoodSettings(t *testing.T) {
	playReload(t, "", noFallback, func(r reloading) {
		r.save(firstCommand)
		r.wantCommand("first")
		r.save(`{"notify": `)
		time.Sleep(time.Minute)
		r.wantCommand("first")
		if strings.Count(r.said(), "turbo.jsonc:1: edit not applied") != 1 {
			r.t.Errorf("it said %q", r.said())
		}
		r.save(`{"notify": 12}`)
		r.wantCommand("first")
		r.save(secondCommand)
		r.wantCommand("the second")
	})
}

func TestTheRowShowsABrokenEditUntilItIsMended(t *testing.T) {
	playReload(t, firstCommand, noFallback, func(r reloading) {
		ctx, cancel := context.WithCancel(r.t.Context())
		defer cancel()
		row := r.ForRow()
		changes := row.Changes(ctx)
		for _, step := range []struct{ text, warning string }{{"{", "turbo.jsonc:1: edit not applied"}, {firstCommand, ""}} {
			for len(changes) > 0 {
				<-changes
			}
			r.save(step.text)
			got := strings.Join(row.Snapshot().Warnings, "")
			if len(changes) == 0 || !strings.HasPrefix(got, step.warning) || (got == "") != (step.warning == "") {
				r.t.Errorf("after %q: %d redraws and the warning %q", step.text, len(changes), got)
			}
		}
		if r.said() != "" {
			r.t.Errorf("it wrote over OpenCode's screen: %q", r.said())
		}
	})
}

func TestAFileThatWasAlwaysFaultyHoldsNothingUp(t *testing.T) {
	playReload(t, firstCommand, "{", func(r reloading) {
		r.save(secondCommand)
		r.wantCommand("the second")
	})
}

func TestAFileInTheMiddleOfASaveIsNotBelieved(t *testing.T) {
	playReload(t, firstCommand, noFallback, func(r reloading) {
		r.write("turbo.jsonc", "")
		time.Sleep(reloadInterval + saveDelay/2)
		r.write("turbo.jsonc", secondCommand)
		time.Sleep(saveDelay)
		r.wantCommand("first")
		time.Sleep(reloadInterval + saveDelay)
		r.wantCommand("the second")
	})
}

// BenchmarkIdleLook is the work of one reloadInterval in which nothing was saved.
func BenchmarkIdleLook(b *testing.B) {
	b.Setenv("XDG_CONFIG_HOME", b.TempDir())
	for b.Loop() {
		config.Stamp()
	}
}

func TestAnIdleWrapperWaitsForASave(t *testing.T) {
	home, dotfiles := t.TempDir(), t.TempDir()
	t.Setenv("OPENCODE_CONFIG_DIR", home)
	t.Setenv("OPENCODE_TURBO_CONFIG", "")
	linked := reloading{t: t, folder: dotfiles}
	linked.write("mine.jsonc", firstCommand)
	if err := os.Symlink(filepath.Join(dotfiles, "mine.jsonc"), filepath.Join(home, "turbo.jsonc")); err != nil {
		t.Skip(err)
	}
	changes := make(chan struct{}, 1)
	for name, happen := range map[string]func(){
		"a save through the link": func() { linked.write("mine.jsonc", secondCommand) },
		"a new file":              func() { reloading{t: t, folder: home}.write("rate-limit-fallback.json", noFallback) },
		"a prompt":                func() { changes <- struct{}{} },
	} {
		woken, seen := make(chan struct{}), config.Stamp()
		go func() {
			defer close(woken)
			awaitSave(t.Context(), seen, changes)
		}()
		select {
		case <-woken:
			t.Fatalf("it did not wait for %s", name)
		case <-time.After(200 * time.Millisecond):
		}
		happen()
		select {
		case <-woken:
		case <-time.After(time.Minute):
			t.Fatalf("it slept through %s", name)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if awaitSave(ctx, "an older stamp", nil); ctx.Err() != nil {
		t.Error("it slept through a save from before the watch")
	}
}
