// Package child runs programs that must not outlive the wrapper, however it ends.
package child

import (
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// stopGrace is how long a program has between being asked to end and being killed.
const stopGrace = 3 * time.Second

// Child is a running program.
type Child struct {
	command *exec.Cmd
	ended   chan struct{}
}

// Start starts command, tied to the wrapper's life.
func Start(command *exec.Cmd) (*Child, error) {
	// A process that the program leaves behind may hold a pipe of ours open.
	command.WaitDelay = time.Second
	if err := command.Start(); err != nil {
		return nil, err
	}
	c := &Child{command: command, ended: make(chan struct{})}
	untie, err := tie(command)
	if err != nil {
		slog.Warn("a program has no guard, so it would outlive a wrapper that is killed", "program", command.Path, "reason", err)
		untie = func() {}
	}
	go func() {
		_ = command.Wait() // the outcome is in ProcessState
		untie()
		close(c.ended)
	}()
	return c, nil
}

// Ended is closed once the program has ended.
func (c *Child) Ended() <-chan struct{} { return c.ended }

// Signal passes a signal on.
func (c *Child) Signal(signal os.Signal) { _ = c.command.Process.Signal(signal) }

// Code waits for the program and returns its exit code, which is 128+N after signal N.
func (c *Child) Code() int {
	<-c.ended
	if status := c.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return c.command.ProcessState.ExitCode()
}

// Stop ends the program, with its process group if it was isolated, and waits for it.
func (c *Child) Stop() {
	select {
	case <-c.ended:
		return
	default:
	}
	terminate(c.command)
	select {
	case <-c.ended:
	case <-time.After(stopGrace):
		kill(c.command)
		<-c.ended
	}
}
