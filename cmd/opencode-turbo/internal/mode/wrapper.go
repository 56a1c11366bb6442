package mode

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/logfile"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/notify"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// wrapper is what every supervised mode has: settings, a log, a supervisor and its notices.
type wrapper struct {
	config.Loaded
	*recovery.Supervisor
	log *slog.Logger
	// alerts are the notices for the terminal. They are dropped if nobody reads them.
	alerts chan string
	// commands are the user's notify.command, running.
	commands sync.WaitGroup
	close    func()
}

// newWrapper starts everything but the connection. directory is as in recovery.Options.
func newWrapper(mode, directory string) *wrapper {
	w := &wrapper{Loaded: config.Load(), alerts: make(chan string, 4)}
	log, flush := logfile.Open(w.Settings.Fallback.Logging)
	w.log = log
	log.Info("opencode-turbo started", "mode", mode)
	if models := w.Settings.Fallback.Models; len(models) > 0 {
		log.Info("Fallback initialized", "models", models, "fallback", true)
	}
	for _, problem := range w.Problems {
		log.Warn("settings", "problem", problem.String())
	}
	options := recovery.Options{Settings: w.Settings, Log: log, Directory: directory}
	if data := logfile.DataDir(); data != "" {
		options.LockDir = filepath.Join(data, "turbo-locks")
	}
	w.Supervisor = recovery.New(options)

	stopNotices := w.background(func(ctx context.Context) { notify.Watch(ctx, w, w.deliver) })
	w.close = sync.OnceFunc(func() {
		stopNotices()
		w.commands.Wait()
		flush()
	})
	return w
}

func (w *wrapper) deliver(notice notify.Notice) {
	settings := w.Settings.Notify
	w.log.Info("notice", "session", notice.SessionID, "event", notice.Event)
	if settings.Terminal {
		select {
		case w.alerts <- notice.Sequence():
		default:
		}
	}
	if len(settings.Command) > 0 && !notice.Echo {
		w.commands.Go(func() {
			if err := notice.RunCommand(settings.Command); err != nil {
				w.log.Warn("notify.command failed", "reason", err)
			}
		})
	}
}

// background runs task until stop, which waits for it. A panic ends the task alone.
func (w *wrapper) background(task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer func() {
			if fault := recover(); fault != nil {
				w.log.Error("internal error", "reason", fault)
			}
		}()
		task(ctx)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// supervise follows a server until stop.
func (w *wrapper) supervise(client *opencode.Client, sharing recovery.Sharing) (stop func()) {
	// Run logs its own fault, and puts it into the snapshot.
	return w.background(func(ctx context.Context) { _ = w.Run(ctx, client, sharing) })
}

// sayProblems reports bad settings where there is no row.
func (w *wrapper) sayProblems() {
	for _, problem := range w.Problems {
		Say("%s", problem)
	}
}

// resolve names a folder as OpenCode does; "" is the working folder.
func resolve(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// remoteFolder is what OpenCode makes of --dir when it attaches: a folder of this machine if there is one.
func remoteFolder(dir string) string {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		if resolved, err := resolve(dir); err == nil {
			return resolved
		}
	}
	return dir
}
