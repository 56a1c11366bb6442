// Package tty holds the system calls on terminals: modes, job control, and
// waits that another goroutine can interrupt. It works on bare descriptors and
// never makes the user's terminal non-blocking, because the shell shares it.
package tty
