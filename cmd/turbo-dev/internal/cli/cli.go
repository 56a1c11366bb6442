// Package cli reads the command lines of turbo-dev's tools.
package cli

import (
	"errors"
	"flag"
	"fmt"
)

// ErrUsage marks an error in the command line, for which the exit code is 2.
var ErrUsage = errors.New("wrong usage")

// Misuse returns an ErrUsage with its reason.
func Misuse(format string, values ...any) error {
	return fmt.Errorf("%w: %s", ErrUsage, fmt.Sprintf(format, values...))
}

// Flags returns an empty set of flags for a tool. operands describes the words that may follow them.
// A flag that cannot be read prints the usage, and ends the process.
func Flags(tool, operands string) *flag.FlagSet {
	flags := flag.NewFlagSet(tool, flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "usage: go run ./cmd/turbo-dev", tool, "[FLAGS]", operands)
		flags.PrintDefaults()
	}
	return flags
}
