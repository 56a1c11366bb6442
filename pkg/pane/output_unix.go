//go:build unix

package pane

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/screen"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
)

const (
	// stallLimit is how long a terminal may take nothing before we leave it.
	stallLimit = 2 * time.Second
	// drainLimit is more than a PTY holds. Anything past it comes from a process
	// that the child left behind, which must not keep us.
	drainLimit = 256 << 10
	// maxEmits bounds the notifications that wait for a stalled terminal.
	maxEmits = 64
)

// SetRow sets the row to one line of styled text, which is painted at the next
// safe point after the child's first frame. It never blocks.
func (p *Pane) SetRow(styled string) {
	if !p.noRow {
		p.output.request(func(w *wishes) { w.row = styled })
	}
}

// Emit writes raw bytes that do not draw, such as a bell, at the next safe
// point. It never blocks.
func (p *Pane) Emit(sequence string) {
	p.output.request(func(w *wishes) {
		if len(w.emits) < maxEmits {
			w.emits = append(w.emits, sequence)
		}
	})
}

// parting is how the relay leaves the terminal.
type parting int32

const (
	stay parting = iota
	pause
	finish
)

// wishes is what other goroutines want on the screen.
type wishes struct {
	row     string
	status  string
	emits   []string
	size    screen.Size
	resized bool
}

// output relays the child to the terminal. Its goroutine is the only writer,
// so a stalled terminal blocks it and the child, and nothing else.
type output struct {
	pane    *Pane
	source  *tty.Source
	sink    *tty.Sink
	away    atomic.Bool
	writes  atomic.Uint32
	parting *atomic.Int32
	stopped chan struct{}

	mu     sync.Mutex
	wishes wishes

	screen *screen.Screen
	chunk  [32 << 10]byte
	buffer []byte
}

func newOutput(p *Pane, source *tty.Source, sink *tty.Sink) *output {
	followed := new(screen.Screen)
	followed.OnLook = func(look screen.Look) { p.events.post(Look(look)) }
	return &output{pane: p, source: source, sink: sink, screen: followed}
}

func (o *output) request(change func(*wishes)) {
	o.mu.Lock()
	change(&o.wishes)
	o.mu.Unlock()
	o.source.Wake()
}

func (o *output) resize(size screen.Size) {
	o.request(func(w *wishes) { w.size, w.resized = size, true })
}

func (o *output) start() {
	previous, stopped, how := o.stopped, make(chan struct{}), new(atomic.Int32)
	o.stopped, o.parting = stopped, how
	o.pane.spawn(func() {
		defer close(stopped)
		if previous != nil {
			<-previous // it may still be stuck on a stalled terminal
		}
		o.relay(how)
	})
}

// stop drains the PTY and leaves the terminal, for as long as it takes bytes.
func (o *output) stop(how parting) {
	o.parting.Store(int32(how))
	o.source.Wake()
	for {
		writes := o.writes.Load()
		if await(o.stopped, stallLimit) || o.writes.Load() == writes {
			return
		}
	}
}

func (o *output) relay(how *atomic.Int32) {
	// Deferred, so that a panic here leaves the terminal in order too.
	defer func() {
		// A stopped or ended child does no work, and we could not say when that changes.
		o.screen.Emit(o.pane.record.Leave())
		if parting(how.Load()) == pause {
			o.write(o.screen.Pause(o.buffer[:0]))
		} else {
			o.write(o.screen.Finish(o.buffer[:0]))
		}
	}()
	o.updateRescue()
	for parting(how.Load()) == stay {
		o.forward(o.chunk[:o.source.Read(o.chunk[:])])
	}
	for drained := 0; drained < drainLimit; {
		n, _ := tty.ReadNow(o.pane.master, o.chunk[:])
		o.forward(o.chunk[:n])
		if n == 0 {
			return
		}
		drained += n
	}
}

func (o *output) forward(chunk []byte) {
	chunk = o.pane.record.FromChild(chunk)
	o.takeWishes()
	o.buffer = o.screen.Relay(o.buffer[:0], chunk)
	// A child that has drawn a frame is likely to stay until the answer has come.
	if o.pane.asksStatus && o.screen.BetweenFrames() {
		o.buffer = append(o.buffer, o.pane.record.Ask(time.Now)...)
	}
	o.away.Store(o.screen.Away())
	if o.screen.ModesChanged() {
		o.updateRescue()
	}
	o.write(o.buffer)
}

func (o *output) takeWishes() {
	o.mu.Lock()
	w := o.wishes
	o.wishes.emits, o.wishes.resized = nil, false
	o.mu.Unlock()
	if w.resized {
		o.screen.Resize(w.size)
	}
	o.screen.SetRow(w.row)
	for _, sequence := range w.emits {
		o.screen.Emit(sequence)
	}
	if report := o.pane.record.Due(w.status); report != "" {
		o.screen.Emit(report)
		o.updateRescue()
	}
}

func (o *output) updateRescue() {
	var rescue [512]byte
	o.pane.leader.SetRescue(append(o.screen.Rescue(rescue[:0]), o.pane.record.Rescue()...))
}

// write drops what a closed terminal refuses, so that the child can exit.
func (o *output) write(b []byte) {
	for len(b) > 0 {
		n, err := o.sink.Write(b)
		switch {
		case err == nil:
			b = b[n:]
			o.writes.Add(1)
		case tty.Temporary(err):
			tty.Ready(o.pane.out, tty.Writable, tty.Forever)
		default:
			return
		}
	}
}
