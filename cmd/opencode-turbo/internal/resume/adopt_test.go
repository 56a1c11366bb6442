package resume

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// wrapperWith starts a wrapper's recorder, and returns its one session once that is in the journal.
func wrapperWith(t *testing.T, book journal.Journal, kind journal.ServerKind, folder string, state status.State) (session journal.Session, end func()) {
	self := journal.Wrapper{Server: journal.Server{Generation: 2, Kind: kind}}
	recorder := book.NewRecorder(func() journal.Wrapper { return self }, slog.New(slog.DiscardHandler))
	id := string(kind) + " " + string(state)
	recorder.Record(status.Event{At: time.Now(), Session: status.Session{ID: id, Title: id, PromptID: "msg_1", Directory: folder, Activity: status.Activity{State: state}}})
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		recorder.Run(ctx, recovery.New(recovery.Options{}))
		close(ended)
	}()
	end = func() {
		cancel()
		<-ended
	}
	t.Cleanup(end)
	for err := context.Canceled; err != nil; time.Sleep(10 * time.Millisecond) {
		session, err = book.Find(id)
	}
	return session, end
}

func TestTheServiceIsNotStartedBesideAPrivateServersTurn(t *testing.T) {
	r := Resumer{Journal: journal.Journal(t.TempDir())}
	wrapperWith(t, r.Journal, journal.Private, "/", status.Failed)
	wrapperWith(t, r.Journal, journal.Service, "/", status.Recovering)
	if err := r.checkNoPrivateTurn(); err != nil {
		t.Errorf("with no private turn: %v", err)
	}
	wrapperWith(t, r.Journal, journal.Private, "/", status.Recovering)
	r.Env = []string{"XDG_STATE_HOME=" + t.TempDir()}
	if err := r.prepareService(t.Context(), "no-such-program", nil); err == nil || !strings.Contains(err.Error(), "a second time") {
		t.Errorf("beside one: %v", err)
	}
}

func TestAJobWhoseFolderIsGoneIsNotResumed(t *testing.T) {
	r := Resumer{Journal: journal.Journal(t.TempDir())}
	session, end := wrapperWith(t, r.Journal, journal.Private, filepath.Join(t.TempDir(), "gone"), status.Failed)
	end()
	if done := r.Resume([]journal.Session{session}, true)[0].Done(); !strings.HasPrefix(done, "not resumed: its folder is gone") {
		t.Error(done)
	}
}

func TestAnUnwatchedJobIsContinuedAsByF5OnlyIfNamed(t *testing.T) {
	unwatched, failed := journal.Turn{State: journal.Unwatched}, journal.Turn{State: journal.Failed}
	if turnFor(unwatched, false).Resume || !turnFor(unwatched, true).Resume || !turnFor(failed, false).Resume {
		t.Error("a job that the user may have stopped would go on, or another would not")
	}
}
