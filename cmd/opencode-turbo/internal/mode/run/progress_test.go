package run

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// lossyPTY is a PTY as macOS has them, with a slow reader: closing it discards what is unread.
type lossyPTY struct {
	mu     sync.Mutex
	unread bytes.Buffer
	closed bool
}

func (p *lossyPTY) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unread.Write(text)
}

func (p *lossyPTY) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return nil
}

func (p *lossyPTY) Read(buffer []byte) (int, error) {
	time.Sleep(time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return 0, io.EOF
	}
	return copy(buffer, p.unread.Next(5)), nil
}

func TestRelayLosesNoOutputAtItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pty lossyPTY
		var out strings.Builder
		drain := relay(&out, &pty, &pty)
		const text = "the last lines\nof the answer\n"
		pty.Write([]byte(text))
		began := time.Now()
		drain()
		if out.String() != text || time.Since(began) >= drainTimeout {
			t.Errorf("got %q after %s, want %q", out.String(), time.Since(began), text)
		}
	})
}

func TestCopyUntilKeepsWhatOnlyBeginsLikeTheMark(t *testing.T) {
	var out strings.Builder
	copyUntil(&out, iotest.OneByteReader(strings.NewReader("a\x00MA\x00\x00MARKb")), []byte("\x00MARK"))
	if want := "a\x00MA\x00"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
