package run

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// drainTimeout bounds the wait for the client's last output.
const drainTimeout = 5 * time.Second

// progress is where a run says on standard error how it is doing.
type progress struct {
	// live is nil unless there is a status line under the output.
	live *ui.LiveLine
	// close passes on what the client has written. It may be called twice.
	close func()
}

// newProgress decides whether there is a live line, and if so sends the client's output by way of it.
func (r *supervisedRun) newProgress(client *exec.Cmd) progress {
	none := progress{close: func() {}}
	// Into a pipe, standard output may reach the terminal by way of another program, over our line.
	if !r.Settings().Status.Enabled || !process.IsTerminal(r.Stderr) || isPipe(r.Stdout) || r.Env.Get("TERM") == "dumb" {
		return none
	}
	// The client gets a PTY, because its format depends on having one.
	near, far, err := pty.Open()
	if err != nil {
		return none
	}
	_, _ = term.MakeRaw(far.Fd()) // the real terminal translates line ends
	_ = pty.InheritSize(r.Stderr, far)
	client.Stderr = far
	if process.IsTerminal(r.Stdout) {
		client.Stdout = far
	}
	live := ui.NewLiveLine(r.Stderr, r.Settings().Status.ASCII)
	return progress{live, sync.OnceFunc(relay(live.Above(), near, far))}
}

// showProgress writes the lines for waits, warnings and recoveries, and the live line, until stop.
func (r *supervisedRun) showProgress() (stop func()) {
	session := r.turn.proxy.Session
	report := ui.Report{Source: r, Out: r.Stderr, ASCII: r.Settings().Status.ASCII, Only: session}
	stopLive, stopRecord := func() {}, func() {}
	if live := r.progress.live; live != nil {
		report.Out = live.Above()
		stopLive = r.Background(func(ctx context.Context) { live.Run(ctx, r, session) })
		stopRecord = r.Background(func(ctx context.Context) { live.KeepRecord(ctx, r, session) })
	}
	stopReport := r.Background(report.Run)
	return func() {
		stopLive()
		stopRecord()
		stopReport()
	}
}

// relay copies what is written to the far side of a PTY to out. drain waits
// until all of that has been copied, and closes the PTY.
//
// macOS discards unread output when the far side is closed. So drain does not
// close it to get an end of file. It writes a mark, and waits for that to come out.
func relay(out io.Writer, near io.ReadCloser, far io.WriteCloser) (drain func()) {
	// No text has a NUL, so ordinary output is never held back as the mark's start.
	mark := []byte("\x00" + rand.Text())
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		copyUntil(out, near, mark)
	}()
	return func() {
		go far.Write(mark)
		select {
		case <-copied:
		case <-time.After(drainTimeout):
		}
		far.Close()
		near.Close()
	}
}

// copyUntil copies up to the mark, which may be split between reads, or to an error.
func copyUntil(out io.Writer, in io.Reader, mark []byte) {
	var held []byte
	for buffer := make([]byte, 32<<10); ; {
		n, err := in.Read(buffer)
		text, _, found := bytes.Cut(append(held, buffer[:n]...), mark)
		held = nil
		if at := bytes.LastIndexByte(text, mark[0]); at >= 0 && !found && err == nil && bytes.HasPrefix(mark, text[at:]) {
			text, held = text[:at], text[at:]
		}
		_, _ = out.Write(text) // a terminal that has gone must not block the client
		if found || err != nil {
			return
		}
	}
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}
