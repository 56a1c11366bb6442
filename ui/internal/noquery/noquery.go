// Package noquery keeps Bubble Tea v1 from querying the terminal in its package
// init, which eats type-ahead and hangs for 5 s on a terminal that does not answer.
//
// It sets TERM=dumb until Restore. Go initialises it before Bubble Tea because
// it imports only os and its path sorts before os/signal, which Bubble Tea
// needs: keep both so.
package noquery

import "os"

var term, hadTerm = os.LookupEnv("TERM")

func init() { os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it from the init of a package that imports Bubble Tea.
func Restore() {
	if hadTerm {
		os.Setenv("TERM", term)
	} else {
		os.Unsetenv("TERM")
	}
}
