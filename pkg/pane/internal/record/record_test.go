package record

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const answer = prefix + "?:states=idle,working\x1b\\"

var start = time.Unix(1e9, 0)

func newKeeper() *Keeper {
	k := &Keeper{OnAnswer: func() {}}
	k.Listen(true)
	return k
}

func ask(k *Keeper) string { return k.Ask(func() time.Time { return start }) }

// inChunks passes stream through filter in pieces of this size.
func inChunks(stream string, size int, filter func([]byte) []byte) (out string) {
	for chunk := range slices.Chunk([]byte(stream), size) {
		out += string(filter(chunk))
	}
	return out
}

func TestOnlyTheAnswerToOurQuestionIsTakenFromTheInput(t *testing.T) {
	const before, after = "a\x1b\x1b]11;rgb:0/0/0\a\x1b[A\x1b", "b" + answer
	for size := 1; size < 100; size++ {
		k := newKeeper()
		ask(k)
		got := inChunks(before+answer+after, size, func(chunk []byte) []byte { return k.FromTerminal(chunk, start) })
		if got != before+after || !k.Answered() {
			t.Fatalf("in chunks of %d: got %q, answered %v", size, got, k.Answered())
		}
	}
}

func TestTheChildsQuestionServesBoth(t *testing.T) {
	k := newKeeper()
	if got := inChunks(Question, 1, k.FromChild); got != Question || ask(k) != "" {
		t.Errorf("the terminal got %q, or we asked too", got)
	}
	if got := k.FromTerminal([]byte(answer), start); string(got) != answer || !k.Answered() {
		t.Errorf("the child got %q, answered %v", got, k.Answered())
	}
}

func TestOnlyTheChildsRootRecordIsTakenFromTheOutput(t *testing.T) {
	const root = prefix + "state=idle:app=opencode\x1b\\"
	kept := "\x1b[1mtext ]7501; \x1b]0;title\a" + prefix + "state=working:id=ses_1\a" + prefix + "cut\x1b[m" + prefix + strings.Repeat("x", 5000) + "\a"
	for _, size := range []int{1, 2, 3, 5, 7, 11, 64, 1 << 20} {
		k := newKeeper()
		k.FromTerminal([]byte(answer), start)
		if got := inChunks(prefix+"state=clear\a"+kept+root+".", size, k.FromChild); got != kept+"." {
			t.Fatalf("in chunks of %d: got %q", size, got)
		}
		if got := []string{k.Due("ours"), k.Due("ours"), k.Due("")}; !slices.Equal(got, []string{"ours", "", root}) {
			t.Fatalf("the reports were %q", got)
		}
	}
}

func TestATerminalThatDoesNotAnswerIsLeftAlone(t *testing.T) {
	k := newKeeper()
	if ask(k) != Question || ask(k) != "" {
		t.Error("it was not asked once")
	}
	if got := k.FromTerminal([]byte("\x1b"), start); len(got) > 0 || !k.Waiting() || string(k.Expire()) != "\x1b" {
		t.Error("an ESC that may begin the answer was not held, and then given up")
	}
	if got := k.FromTerminal([]byte("\x1b"), start.Add(answerTime)); string(got) != "\x1b" {
		t.Error("the Esc key was held back")
	}
	if got := k.Due("ours") + k.Leave(); got != "" {
		t.Errorf("it got %q", got)
	}
}
