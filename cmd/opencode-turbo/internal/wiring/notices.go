package wiring

import (
	"context"
	"os"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/notify"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
)

func (w *Wrapper) watchForNotices(ctx context.Context) { notify.Watch(ctx, w.States(), w.Deliver) }

// Deliver sends a notice in each way that the settings ask for.
func (w *Wrapper) Deliver(notice notify.Notice) {
	settings := w.Settings().Notify
	w.Log.Info("notice", "session", notice.SessionID, "event", notice.Event)
	if settings.Terminal && notice.Event.ForTerminal() {
		select {
		case w.Alerts <- notice.Sequence(w.Env.Get):
		default:
		}
	}
	if len(settings.Command) > 0 && !notice.Echo {
		w.commands.Go(func() {
			if notice.Limit != nil && !w.journal.book.FirstToTell(string(notice.Event), *notice.Limit) {
				return
			}
			if err := notice.RunCommand(settings.Command); err != nil {
				w.Log.Warn("notify.command failed", "reason", err)
			}
		})
	}
}

// Ring sends the alerts to out, if that is a terminal, until stop. Only the pane knows about focus.
func (w *Wrapper) Ring(out *os.File) (stop func()) {
	if !process.IsTerminal(out) {
		return func() {}
	}
	return w.Background(func(ctx context.Context) {
		for ctx.Err() == nil || len(w.Alerts) > 0 {
			select {
			case alert := <-w.Alerts:
				out.WriteString(alert)
			case <-ctx.Done():
			}
		}
	})
}
