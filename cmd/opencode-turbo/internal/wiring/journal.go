package wiring

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// journalCloseTimeout is how long a disk that hangs may hold up the wrapper's exit.
	journalCloseTimeout = 2 * time.Second
	// generationTimeout bounds the question of which generation a server is.
	generationTimeout = 3 * time.Second
)

// journalLink joins a Wrapper to the journal.
type journalLink struct {
	book     journal.Journal
	recorder *journal.Recorder
	followed atomic.Pointer[followedServer]
}

type followedServer struct {
	client  *opencode.Client
	sharing recovery.Sharing
}

func newJournalLink(w *Wrapper, book journal.Journal) *journalLink {
	link := &journalLink{book: book}
	folder := ""
	if journal.Serves(w.Mode) {
		folder, _ = workdir.Resolve("")
	}
	link.recorder = book.NewRecorder(func() journal.Wrapper {
		return journal.Wrapper{PID: os.Getpid(), Mode: w.Mode, Folder: folder, Server: link.server()}
	}, w.Log)
	return link
}

func (l *journalLink) follow(client *opencode.Client, sharing recovery.Sharing) {
	l.followed.Store(&followedServer{client, sharing})
}

func (l *journalLink) server() journal.Server {
	followed := l.followed.Load()
	if followed == nil {
		return journal.Server{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), generationTimeout)
	defer cancel()
	server := journal.Server{Kind: journal.Joined, URL: followed.client.Address()}
	// The client knows the generation by the time of any event, and then asks nothing.
	server.Generation, _ = followed.client.Generation(ctx)
	switch {
	// OpenCode 1 has no service. With no address, it is reached through a relay that only this wrapper has.
	case followed.sharing == recovery.Private, server.URL == "" && server.Generation < 2:
		server.Kind, server.URL = journal.Private, ""
	case server.URL == "":
		server.Kind = journal.Service
	case followed.sharing == recovery.Hosted:
		server.Kind = journal.Hosted
	}
	return server
}

// keepJournal runs the recorder. A disk that hangs holds up the wrapper's exit only briefly.
func (w *Wrapper) keepJournal(ctx context.Context) {
	closed := make(chan struct{})
	stop := w.Background(func(ctx context.Context) { w.journal.recorder.Run(ctx, w) })
	<-ctx.Done()
	go func() {
		stop()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(journalCloseTimeout):
	}
}

// resumeServe lets a restarted `serve` go on with the turns that its last run left unfinished.
func (w *Wrapper) resumeServe(ctx context.Context) {
	if !journal.Serves(w.Mode) || !w.awaitOnline(ctx) {
		return
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	turns, err := w.journal.recorder.TakeOvers(ctx, w.Settings().Recover, w.Now(), w.serviceMayRun)
	if err != nil {
		w.Log.Warn("no turn is taken up after the restart", "reason", err)
	}
	for _, turn := range turns {
		w.Log.Info("taking up a turn after the restart", "session", turn.SessionID)
		w.TakeOver(turn)
	}

	select {
	case <-interrupts:
	case <-ctx.Done():
		if len(interrupts) == 0 {
			return
		}
	}
	w.journal.recorder.StopRunningTurns("serve was ended with Ctrl+C", w.Now())
}

func (w *Wrapper) awaitOnline(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for range w.Changes(ctx) {
		if w.Snapshot().Link == status.Online {
			return true
		}
	}
	return false
}

// serviceMayRun reports whether OpenCode 2's shared service has started since the
// turn began. A starting service resumes every turn that looks cut off, and to
// any other server the turn looks cut off still.
func (w *Wrapper) serviceMayRun(turn journal.Turn) bool {
	info, err := os.Stat(servers.Service(w.Env).File())
	return w.journal.server().Generation >= 2 && err == nil && info.ModTime().After(turn.Started)
}
