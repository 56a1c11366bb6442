//go:build unix

package tty

import (
	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"
)

// Modes reads a terminal's termios.
func Modes(fd int) (*unix.Termios, error) { return unix.IoctlGetTermios(fd, getModes) }

// SetModes sets termios at once: it neither waits for output nor drops input.
func SetModes(fd int, modes *unix.Termios) error { return unix.IoctlSetTermios(fd, setModes, modes) }

// Change is a terminal's modes before and after MakeRaw.
type Change struct{ Before, Raw unix.Termios }

// MakeRaw puts a terminal in raw mode.
func MakeRaw(fd int) (Change, error) {
	before, err := term.MakeRaw(uintptr(fd))
	if err != nil {
		return Change{}, err
	}
	raw, err := Modes(fd)
	if err != nil {
		_ = term.Restore(uintptr(fd), before) // it has just gone away
		return Change{}, err
	}
	return Change{Before: before.Termios, Raw: *raw}, nil
}
