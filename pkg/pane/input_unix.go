//go:build unix

package pane

import (
	"sync/atomic"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/keys"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/record"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
)

// CaptureF5 sets whether F5 is an event for the owner or a key for the child.
func (p *Pane) CaptureF5(on bool) { p.input.captureF5.Store(on) }

// input relays the terminal to the child. It reads only what is ready, so that
// it can stop without taking a key from the next reader.
type input struct {
	pane      *Pane
	keyboard  *tty.Keyboard
	captureF5 atomic.Bool
	stopping  atomic.Bool
	ended     atomic.Bool
	stopped   chan struct{}
	// relaying holds a token for as long as a key may still be read for the child.
	relaying chan struct{}

	watcher keys.Watcher
	chunk   [4096]byte
	unsent  []byte
}

func newInput(p *Pane, keyboard *tty.Keyboard) *input {
	in := &input{pane: p, keyboard: keyboard, relaying: make(chan struct{}, 1)}
	in.watcher.Report = in.report
	if !p.noRow {
		in.watcher.ChildRows = p.childRows
	}
	return in
}

func (in *input) report(e keys.Event) {
	switch e {
	case keys.DoubleEscape:
		in.pane.events.post(DoubleEscape{})
	case keys.Enter:
		in.pane.events.post(Enter{At: time.Now(), Line: in.watcher.Line()})
	case keys.F5:
		in.pane.events.post(F5{})
	case keys.FocusIn, keys.FocusOut:
		in.pane.events.post(Focus(e == keys.FocusIn))
	}
}

func (in *input) start() {
	previous, stopped := in.stopped, make(chan struct{})
	in.stopped = stopped
	in.stopping.Store(false)
	in.pane.spawn(func() {
		defer close(stopped)
		if previous != nil {
			<-previous // if it was stuck in a read, it carries on in our place
		}
		in.relaying <- struct{}{}
		in.relay()
		<-in.relaying
		in.pane.record.Listen(false)
		in.awaitAnswer()
	})
}

func (in *input) stop() {
	in.stopping.Store(true)
	in.keyboard.Wake()
	// It is in a read only if another process took the key that was ready.
	await(in.stopped, stallLimit)
}

// end stops reading for good. It waits for the relay, since a read that
// is already under way would still take a key that is typed after this call.
func (in *input) end() {
	in.ended.Store(true)
	in.keyboard.Wake()
	select {
	case in.relaying <- struct{}{}:
		<-in.relaying
	case <-time.After(stallLimit):
	}
}

func (in *input) wanted() bool { return !in.stopping.Load() && !in.ended.Load() }

func (in *input) relay() {
	for in.send(); in.wanted(); in.send() {
		timeout := tty.Forever
		if in.pane.record.Waiting() {
			timeout = record.Patience
		} else if in.watcher.Waiting() {
			timeout = keys.Patience
		}
		n, ended := in.keyboard.Read(in.chunk[:], timeout)
		if ended {
			in.pane.endChild() // the terminal has closed
			return
		}
		if n == 0 {
			in.unsent = in.watcher.Expire(in.watcher.Feed(in.unsent, in.pane.record.Expire(), time.Now()))
			continue
		}
		in.take(in.chunk[:n])
	}
}

// take watches what the terminal has sent, and adds the child's part of it to unsent.
func (in *input) take(chunk []byte) {
	now := time.Now()
	in.watcher.CaptureF5, in.watcher.Away = in.captureF5.Load(), in.pane.output.away.Load()
	in.unsent = in.watcher.Feed(in.unsent, in.pane.record.FromTerminal(chunk, now), now)
}

// awaitAnswer reads on while the answer to a question of ours may be on its way.
// The shell would take it for typed text.
func (in *input) awaitAnswer() {
	for {
		left := in.pane.record.Awaited(time.Now())
		if left <= 0 || !tty.Ready(in.pane.in, tty.Readable, left) {
			return
		}
		n, ended := tty.ReadNow(in.pane.in, in.chunk[:])
		if ended {
			return
		}
		in.take(in.chunk[:n])
	}
}

// send writes unsent to the child, and keeps the rest if told to stop.
func (in *input) send() {
	rest := in.unsent
	for len(rest) > 0 && in.wanted() {
		n, err := tty.WriteNow(in.pane.master, rest)
		switch {
		case err == nil:
			rest = rest[n:]
		case !tty.Temporary(err):
			rest = nil // nothing has the PTY open
		case !in.keyboard.Wait(in.pane.master, tty.Writable, hangupCheck):
			if _, err := tty.Modes(in.pane.in); err != nil {
				in.pane.endChild()
			}
		}
	}
	in.unsent = append(in.unsent[:0], rest...)
}

// hangupCheck is how often we look for a closed terminal while the child takes
// no input, since we then read none.
const hangupCheck = time.Second
