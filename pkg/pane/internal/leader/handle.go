//go:build unix

package leader

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
)

const (
	// patience bounds each wait for a leader that someone has stopped.
	patience = time.Second
	// startPatience allows for a cold start of both programs on a busy machine.
	startPatience = 30 * time.Second
)

// Job is the child to run.
type Job struct {
	Argv, Env []string // Argv[0] is the program's path
	// KeepDescendants is as in pane.Options.
	KeepDescendants bool
	// SuccessorArgv and SuccessorEnv are those of the pane.Successor.
	SuccessorArgv, SuccessorEnv []string
}

// Handle controls a leader. An order to one that has died is dropped, and Wait
// reports the death.
type Handle struct {
	cmd     *exec.Cmd
	child   int
	reports *os.File

	mu      sync.Mutex
	orders  *os.File
	message []byte
}

// Start starts a leader for the session of a PTY, and does not wait for it. Its job will
// have stderr as its standard error. terminal is the one that it restores if we die.
func Start(pty, stderr, terminal *os.File) (*Handle, error) {
	if !canLead {
		return nil, errors.New("main must call pane.Lead")
	}
	self, err := executable()
	if err != nil {
		return nil, err
	}
	theirOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	reports, theirReports, err := os.Pipe()
	if err != nil {
		theirOrders.Close()
		orders.Close()
		return nil, err
	}
	h := &Handle{orders: orders, reports: reports, cmd: &exec.Cmd{
		Path: self,
		Args: []string{name},
		// It hardly allocates, and a periodic collection would wake it.
		Env:         append(os.Environ(), "GOMAXPROCS=1", "GOGC=off", "GOMEMLIMIT=16MiB"),
		ExtraFiles:  []*os.File{theirOrders, theirReports, pty, stderr, terminal},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: ptyFD},
	}}
	err = h.cmd.Start()
	theirOrders.Close()
	theirReports.Close()
	if err != nil {
		orders.Close()
		reports.Close()
		return nil, err
	}
	return h, nil
}

// Run returns once the leader has started the job.
func (h *Handle) Run(job Job) error {
	// Through the pipe, so that the leader's own start cannot alter them.
	var orders []byte
	for k, texts := range map[kind][]string{
		orderArgument: job.Argv, orderVariable: job.Env, orderSuccessorArgument: job.SuccessorArgv, orderSuccessorVariable: job.SuccessorEnv,
	} {
		for _, text := range texts {
			orders = appendMessage(orders, k, []byte(text))
		}
	}
	if job.KeepDescendants {
		orders = appendMessage(orders, orderKeepDescendants, nil)
	}
	// Pipes take deadlines, and a failed write shows in the read.
	_ = h.orders.SetWriteDeadline(time.Now().Add(startPatience))
	_, _ = h.orders.Write(appendMessage(orders, orderStart, nil))
	_ = h.reports.SetReadDeadline(time.Now().Add(startPatience))
	defer h.reports.SetReadDeadline(time.Time{})
	k, payload, err := readMessage(h.reports, nil)
	if err != nil {
		return fmt.Errorf("no answer from the session leader: %w", err)
	}
	if k == reportFailed {
		return syscall.Errno(decodeNumber(payload))
	}
	h.child = decodeNumber(payload)
	return nil
}

// PID is the leader's process id, and so the session's.
func (h *Handle) PID() int { return h.cmd.Process.Pid }

// Wait returns the child's next stop or its end. If the leader is lost, it
// kills the child, which nothing could wait for any more, and says so.
func (h *Handle) Wait() (status syscall.WaitStatus, lost bool) {
	_, payload, err := readMessage(h.reports, nil)
	if err != nil {
		_ = syscall.Kill(-h.child, syscall.SIGKILL) // it may have gone already
		return syscall.WaitStatus(syscall.SIGKILL), true
	}
	return syscall.WaitStatus(decodeNumber(payload)), false
}

// Signal signals the child; SIGHUP and SIGCONT go to its group, as from a shell.
func (h *Handle) Signal(s syscall.Signal) { h.send(orderSignal, encodeNumber(int(s))) }

// End has the child and what it is running ended, by force within EndsWithin.
func (h *Handle) End() { h.send(orderEnd, nil) }

// Guard has the leader undo a change of the terminal's modes if we die.
func (h *Handle) Guard(change tty.Change) {
	payload, _ := binary.Append(nil, binary.BigEndian, change) // its size is fixed
	h.send(orderModes, payload)
}

// SetRescue sets what the leader writes to a guarded terminal if we die.
func (h *Handle) SetRescue(sequence []byte) { h.send(orderRescue, sequence) }

// SetSuccessorInput has the leader start the successor with this input if we die. An empty one calls that off.
func (h *Handle) SetSuccessorInput(input []byte) { h.send(orderSuccessorInput, input) }

// Unguard says that the terminal is no longer ours to restore.
func (h *Handle) Unguard() { h.send(orderModes, nil) }

// Close dismisses the leader and waits for it to go. On macOS an exiting leader sleeps,
// deaf even to SIGKILL, until its PTY's output has been read. So the caller must
// keep reading that meanwhile.
func (h *Handle) Close() {
	h.send(orderLeave, nil)
	h.orders.Close()
	force := time.AfterFunc(EndsWithin, func() { _ = h.cmd.Process.Kill() })
	defer force.Stop()
	_ = h.cmd.Wait() // its status says nothing of the child's
	h.reports.Close()
}

func (h *Handle) send(k kind, payload []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.message = appendMessage(h.message[:0], k, payload)
	_ = h.orders.SetWriteDeadline(time.Now().Add(patience))
	_, _ = h.orders.Write(h.message)
}
