// Package record keeps the terminal's root record of the Program Status Protocol
// (OSC 7501, https://www.superlogical.com/rex/docs/build/program-status) on behalf
// of a child that may speak the protocol too. It does no I/O and reads no clock.
//
// A program asks whether the terminal knows the protocol, and only one that does
// answers. If the child asks, its answer tells us too. Otherwise we ask, and keep
// that answer from the child, which would take it for typed text.
package record

import (
	"bytes"
	"cmp"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
)

const (
	// Question asks whether the terminal knows the protocol.
	Question = prefix + "?\x1b\\"
	// answerTime is how long a terminal is given to answer before it is left to the shell.
	answerTime = 500 * time.Millisecond
	// Patience is how long to wait for the rest of an answer before calling Expire.
	Patience = 100 * time.Millisecond
)

// Keeper follows both streams. One goroutine may call the methods for the
// child's output, and another those for the terminal's input.
type Keeper struct {
	// OnAnswer is called once, from FromTerminal, when the terminal has answered.
	OnAnswer func()

	mu         sync.Mutex
	listening  bool      // the terminal's input is being read
	childAsked bool      // so we need not
	askedAt    time.Time // when we asked, if we did
	answered   bool

	input, output sieve
	childRoot     string // the child's newest report for the root record
	shown         string // the report that the terminal has
}

// FromChild returns a chunk of the child's output without its reports for the root record.
func (k *Keeper) FromChild(chunk []byte) []byte {
	return k.output.filter(chunk, func(sequence, body []byte) bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		if isQuestion(body) {
			k.childAsked = true
			return false
		}
		if !k.answered || len(field(body, "id")) > 0 {
			return false
		}
		k.childRoot = string(sequence)
		return true
	})
}

// Ask returns the question if it is yet to be asked and its answer would be read, or else "".
func (k *Keeper) Ask(now func() time.Time) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.listening || k.childAsked || !k.askedAt.IsZero() {
		return ""
	}
	k.askedAt = now()
	return Question
}

// Due returns the report that brings the terminal up to date, or "". If ours is
// empty, the root record is the child's.
func (k *Keeper) Due(ours string) string {
	wanted := cmp.Or(ours, k.childRoot)
	if wanted == k.shown || !k.Answered() {
		return ""
	}
	k.shown = wanted
	return cmp.Or(wanted, ansi.ClearProgramStatus)
}

// Leave returns what removes all records, the child's too, or "" if the terminal has none.
// The next call of Due brings the root record back.
func (k *Keeper) Leave() string {
	k.shown = ""
	return k.Rescue()
}

// Rescue returns what another process should write if ours dies.
func (k *Keeper) Rescue() string {
	if !k.Answered() {
		return ""
	}
	return ansi.ClearProgramStatus
}

// Answered reports whether the terminal has said that it knows the protocol.
func (k *Keeper) Answered() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.answered
}

// Listen says whether the terminal's input is being read.
func (k *Keeper) Listen(on bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listening = on
}

// Awaited returns how much longer the answer to our question is waited for. It is not positive if none is.
func (k *Keeper) Awaited(now time.Time) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.answered || k.askedAt.IsZero() {
		return 0
	}
	return answerTime - now.Sub(k.askedAt)
}

// FromTerminal returns a chunk of the terminal's input without the answer to our question.
func (k *Keeper) FromTerminal(chunk []byte, now time.Time) []byte {
	if k.Answered() {
		return chunk
	}
	chunk = k.input.filter(chunk, func(_, body []byte) bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.answered || !isQuestion(body) {
			return false
		}
		k.answered = true
		return !k.askedAt.IsZero()
	})
	answered := k.Answered()
	if answered {
		k.OnAnswer()
	}
	// A lone ESC is the Esc key, which must not be delayed once an answer is unlikely.
	isEscKey := len(k.input.held) == 1 && k.Awaited(now) <= 0
	if answered || isEscKey {
		return append(chunk, k.input.release()...)
	}
	return chunk
}

// Waiting reports whether Expire is due if no input comes within Patience.
func (k *Keeper) Waiting() bool { return len(k.input.held) > 0 }

// Expire returns the input that was held back, which was no answer after all.
func (k *Keeper) Expire() []byte { return k.input.release() }

// IsAnswer reports whether the terminal's input holds the start of an answer.
func IsAnswer(input []byte) bool { return bytes.Contains(input, []byte(prefix+"?")) }

// isQuestion is true of the answer too, which repeats the question and may add fields.
func isQuestion(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("?")) }

// field returns the value of a key in a body such as "state=working:id=a".
func field(body []byte, key string) []byte {
	for pair := range bytes.SplitSeq(body, []byte(":")) {
		if name, value, _ := bytes.Cut(pair, []byte("=")); string(bytes.TrimSpace(name)) == key {
			return bytes.TrimSpace(value)
		}
	}
	return nil
}
