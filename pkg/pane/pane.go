// Package pane runs a full-screen program in a PTY one row short of the
// terminal, relays its bytes both ways, and paints a string in the last row.
// It emulates no terminal: it only follows the stream closely enough to know
// where bytes of its own do no harm.
//
// The program runs under a small session leader, which is a second copy of the
// calling binary, so main must call [Lead] first. On Windows there is no PTY:
// the program gets the console directly and there is no row.
package pane

import (
	"os"
	"time"
)

// Options says what to run, and where.
type Options struct {
	Path    string
	Args    []string // without argv[0]
	Env     []string // the child's exact environment
	In, Out *os.File // the terminal
	NoRow   bool     // give the child every row; SetRow does nothing

	// Status finds out whether the terminal knows the Program Status Protocol (OSC 7501). See [TakesStatus].
	Status bool

	// KeepDescendants spares the processes that the child started, such as a shared
	// service, when the pane has to end the child. Its process group still gets SIGHUP.
	KeepDescendants bool

	Successor Successor

	// Session, if set, was made for Out ahead of time. It serves one Start, and a later one makes its own.
	Session *Session
}

// Successor is a new run of the calling binary, with no terminal, which the session
// leader starts if the caller dies before Close. There is none on Windows.
type Successor struct {
	Args []string // without argv[0]
	Env  []string
	// Inputs gives its standard input. The newest counts, and while that is empty nothing is started.
	Inputs <-chan []byte
}

// Events returns what happens in the pane, in order. The relay never waits for
// its reader: one that falls far behind loses older events of a kind, never the
// newest. Close closes the channel, leaving an unread [Exited] in it.
func (p *Pane) Events() <-chan Event { return p.events.out }

// Event is one of [Look], [Focus], [Enter], [DoubleEscape],
// [F5], [TakesStatus], [Resized], [Stopped] and [Exited].
type Event interface{ event() }

// Enter is a press of that key, outside a paste and the child's editor. The child gets it too.
type Enter struct {
	At time.Time
	// Line is the start of what was typed or pasted since the last Enter, less what was
	// rubbed out. After any other edit it differs from the text that the child has.
	Line string
}

// Focus is the terminal's report that it gained or lost focus. The child gets
// the report too.
type Focus bool

// DoubleEscape is Esc pressed twice within five seconds with no key between,
// outside a paste and the child's editor. The child gets both presses.
type DoubleEscape struct{}

// F5 is a press of that key while it is captured, outside a paste and the
// child's editor. The child does not get it.
type F5 struct{}

// TakesStatus says that the terminal knows the Program Status Protocol, so that SetStatus has an effect.
type TakesStatus struct{}

// Resized says that the terminal's size may have changed. The owner calls Resize.
type Resized struct{}

// Stopped says that the child stopped, as on Ctrl+Z. The owner calls Suspend.
type Stopped struct{}

// Exited says that the child has ended.
type Exited struct {
	Code    int    // 128+N on signal N
	Crashed bool   // it died of SIGKILL or a crash signal, and we had sent it no signal
	Signal  string // such as "SIGKILL", or ""
}

func (Enter) event()        {}
func (Focus) event()        {}
func (DoubleEscape) event() {}
func (F5) event()           {}
func (TakesStatus) event()  {}
func (Resized) event()      {}
func (Stopped) event()      {}
func (Exited) event()       {}
