//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Replace turns this process into the program. It returns only on failure.
func Replace(path string, args, env []string) (code int, err error) {
	return 126, syscall.Exec(path, append([]string{path}, args...), env)
}

// Isolate gives command a process group of its own, out of reach of Ctrl-C.
func Isolate(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Detach gives command a session of its own, so that it outlives the terminal.
func Detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// KillGroup kills an isolated program and what it has started.
func KillGroup(process *os.Process) error { return syscall.Kill(-process.Pid, syscall.SIGKILL) }

// Forwarded are the signals that a program running in our place should get.
var Forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// Mimic dies of the signal that the exit code stands for, if that is one that
// asks a service to stop: systemd takes SIGTERM as a clean end, and 143 as a failure.
func Mimic(code int) {
	if cause := syscall.Signal(code - 128); cause == syscall.SIGTERM || cause == syscall.SIGINT || cause == syscall.SIGHUP {
		signal.Reset(cause)
		_ = syscall.Kill(os.Getpid(), cause)
		time.Sleep(time.Second) // another thread may be the one to take it
	}
}

// MimicCtrlC is Mimic for code 130 under a shell, which goes on with its script
// or loop unless the command died of the signal. It shows 130 either way.
func MimicCtrlC(code int) {
	if session, _ := unix.Getsid(0); code == 128+int(syscall.SIGINT) && session != os.Getpid() {
		Mimic(code)
	}
}

func target(command *exec.Cmd) int {
	if command.SysProcAttr != nil && command.SysProcAttr.Setpgid {
		return -command.Process.Pid
	}
	return command.Process.Pid
}

func terminate(command *exec.Cmd) { _ = syscall.Kill(target(command), syscall.SIGTERM) }
func kill(command *exec.Cmd)      { _ = syscall.Kill(target(command), syscall.SIGKILL) }

// guardShell runs the guard. A small container may lack it.
var guardShell = "/bin/sh"

// tie leaves a shell reading a pipe that only we hold. If we die, even of
// SIGKILL, the read ends and the shell kills the program.
func tie(command *exec.Cmd) (untie func(), err error) {
	guard := exec.Command(guardShell, "-c", `trap '' INT TERM HUP; read _; kill -s KILL -- "$1"`, "guard", strconv.Itoa(target(command)))
	Isolate(guard)
	if _, err := guard.StdinPipe(); err != nil {
		return nil, err
	}
	return func() {
		_ = guard.Process.Kill()
		_ = guard.Wait()
	}, guard.Start()
}
