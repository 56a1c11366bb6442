package tui

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2/tuiplugin"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// defaultRetryKey is in OpenCode's notation. It works beside status.retryKey.
	defaultRetryKey = "f5"
	// commandEventDelay is how long after the answer to a command its prompt may still
	// reach us. After that the command is known to have begun nothing.
	commandEventDelay = 3 * time.Second
)

// newPlugin returns the plugin for this launch, or nil where there can be none.
func (t *tui) newPlugin() *tuiplugin.Plugin {
	if t.call.Generation != cmdline.V2 || t.call.Mode != cmdline.TUI {
		return nil
	}
	plugin, err := tuiplugin.New(tuiplugin.Options{
		ConfigDir: v2.FindService(t.Env.Get, "").ConfigFolder, Content: t.Env.Get(tuiplugin.Variable),
		SendsEnvironment: servers.ChooseServer(t.Env, t.call) == servers.SharedService,
	})
	if err != nil {
		t.Log.Warn("the TUI gets no plugin", "reason", err)
	}
	return plugin
}

// toast shows the engine's notices, for which OpenCode 2's server has no route.
func (t *tui) toast(text string) {
	if t.plugin != nil {
		t.plugin.Toast(text)
	}
}

// runClient runs OpenCode 2's TUI or `mini` in the pane, and tells the supervisor
// what it shows and sends: by the plugin's word, and where none answers by what is typed.
func (t *tui) runClient(client *opencode.Client, options ui.Options) (ui.Result, error) {
	typed := newTypedLines(t.Directory)
	if prompt := t.call.Value("prompt"); prompt != "" {
		typed.add(prompt, t.Now(), startTimeout)
	}
	options.OnEnter = func(line string, at time.Time) { typed.add(line, at, promptTimeout) }
	defer t.Background(func(ctx context.Context) { t.claimTyped(ctx, typed) })()
	if t.call.Mode == cmdline.Mini && t.call.On("continue") && !t.call.On("session") && !t.call.On("fork") {
		defer t.Background(func(ctx context.Context) { t.suggestNewest(ctx, v2.On(client)) })()
	}

	if t.plugin != nil {
		options.Pane.Env = process.Env(options.Pane.Env).With(tuiplugin.Variable, t.plugin.Content)
		options.OnRetryOffer = func(key string) {
			var keys []string
			if key != "" {
				keys = slices.Compact([]string{key, defaultRetryKey})
			}
			t.plugin.BindRetry(keys)
		}
		listener := &listener{tui: t, unanswered: map[string]int{}, unclaims: map[string]*time.Timer{}}
		defer t.Background(func(ctx context.Context) {
			t.plugin.Listen(ctx, func(report tuiplugin.Report) {
				typed.stop()
				listener.hear(report)
			})
			t.screen.ReportsKeys("")
		})()
	}
	return ui.Run(options)
}

// listener acts on the plugin's reports.
type listener struct {
	*tui
	copied copiedLoan
	// unanswered counts, by session, the commands that are on their way.
	unanswered map[string]int
	// unclaims has, by session, the timer of the newest command that was accepted.
	unclaims map[string]*time.Timer
}

func (l *listener) hear(report tuiplugin.Report) {
	session := report.SessionID
	switch report.Kind {
	case tuiplugin.Screen:
		l.show(session)
		l.screen.ReportsKeys(cmp.Or(l.Settings().Status.RetryKey, defaultRetryKey))
		l.copied.see(report, l.Now())
		l.plugin.SwapModel(l.copied.swap)
	case tuiplugin.Off:
		l.screen.Suggest("")
		l.screen.ReportsKeys("")
	case tuiplugin.Prompt:
		l.claim(session, report.PromptID)
	case tuiplugin.Command:
		l.commandSent(report)
	case tuiplugin.Answer:
		l.commandAnswered(report)
	case tuiplugin.Retry:
		l.retry(session, report.Model, report.Variant)
	case tuiplugin.Cancel:
		if session != "" {
			l.Cancel(session)
		}
	case tuiplugin.Fault:
		l.Log.Warn("a fault in the TUI's plugin", "reason", report.Text)
	}
}

func (l *listener) commandSent(command tuiplugin.Report) {
	l.unanswered[command.SessionID]++
	if timer := l.unclaims[command.SessionID]; timer != nil {
		timer.Stop()
	}
	if command.HaltsGoal() {
		if l.Snapshot().Session(command.SessionID).Goal != (status.Goal{}) {
			l.Cancel(command.SessionID)
		}
		return
	}
	l.claim(command.SessionID, "")
}

// commandAnswered takes back a claim that no prompt has met, or it would fall to another client's.
func (l *listener) commandAnswered(answer tuiplugin.Report) {
	session := answer.SessionID
	switch l.unanswered[session]--; {
	case l.unanswered[session] > 0:
	case answer.Accepted:
		l.unclaims[session] = time.AfterFunc(commandEventDelay, func() { l.Unclaim(session) })
	default:
		l.Unclaim(session)
	}
}

// retry is the retry key or /retry. picked and variant are the selector's, if the session does not have them yet.
func (l *listener) retry(sessionID string, picked api.Model, variant string) {
	snapshot := l.Snapshot()
	switch session := snapshot.Session(sessionID); {
	case snapshot.Link != status.Online || !session.Resumable:
		l.toast("Nothing to retry here")
	case picked == api.Model{} || session.Unprotected:
		l.RetryNow(sessionID)
	default:
		l.RetryOn(sessionID, picked, variant)
	}
}

func (t *tui) claim(sessionID, promptID string) {
	t.Claim(sessionID, promptID)
	t.Log.Info("prompted in this terminal", "session", sessionID)
}
