// Package proc finds and ends the processes that a child has started.
package proc
