package engine

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var update = flag.Bool("update", false, "write the transcripts in testdata anew")

// TestScenarios plays the stories in testdata. A line that begins with "==" names
// a new story. Any other line is something that happens (see verbs), or a claim:
//
//	> TEXT    the next command that moves a turn begins with these words; one that no line claims fails the story
//	= TEXT    the session's state begins with these words
//	+ TEXT    the last continuation contains TEXT, in which "$" stands for its end
//
// "N times: LINE; LINE" repeats. The indented lines are the transcript of phases,
// decisions and marks. It must match too, and -update writes it.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var transcripts []string
		for _, text := range strings.Split("\n"+string(content), "\n== ")[1:] {
			name, body, _ := strings.Cut(text, "\n")
			transcript := strings.TrimSpace(body) + "\n"
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, func(t *testing.T) {
				played := playStory(t.Fatalf, body)
				if diff := cmp.Diff(transcript, played); diff != "" && !*update {
					t.Errorf("the transcript differs (-file +played):\n%s", diff)
				}
				transcript = played
			})
			transcripts = append(transcripts, "== "+name+"\n"+transcript)
		}
		if *update {
			if err := os.WriteFile(file, []byte(strings.Join(transcripts, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestAMisspelledStoryIsRejected(t *testing.T) {
	for _, line := range []string{
		"promt", "prompt agnet=plan", "finish now", "role boss", "commands Chek fail", "commands Check fial",
		"set maxWiat 1h", "wait soon", "escape elswhere", "step cost=much", "fail oops", "answer lenght", "= workin",
	} {
		func() {
			defer func() {
				if _, rejected := recover().(rejection); !rejected {
					t.Errorf("%q was accepted", line)
				}
			}()
			playStory(func(string, ...any) { panic(rejection{}) }, "prompt\n"+line)
		}()
	}
}

type rejection struct{}

type story struct {
	*world
	focus      string
	transcript []string
	// unclaimed are the commands that have moved a turn, and that no line has claimed yet.
	unclaimed    []string
	continuation string
	// recording puts the Records into the transcript, and showReads the reads.
	recording, showReads bool
	// allPhases puts the subagents' phases there too.
	allPhases bool
	// showLocks puts the commands about jobs' locks there.
	showLocks bool
}

func newStory(fatalf func(string, ...any)) *story {
	s := &story{focus: "A"}
	settings := config.Default()
	settings.Status.Toasts = false
	s.world = newWorld(settings, func(format string, values ...any) {
		fatalf("%s\nafter:\n%s", fmt.Sprintf(format, values...), strings.Join(s.transcript[max(len(s.transcript)-30, 0):], "\n"))
	})
	s.saw, s.performing = s.note, s.noteCommand
	s.connect()
	s.settle()
	return s
}

func playStory(fatalf func(string, ...any), text string) (transcript string) {
	s := newStory(fatalf)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, " ") || strings.TrimSpace(line) == "" {
			continue
		}
		line = strings.TrimSpace(line)
		s.transcript = append(s.transcript, line)
		count, parts, repeated := strings.Cut(line, " times: ")
		if !repeated {
			s.line(line)
			continue
		}
		// Only the last round is kept in the transcript.
		kept := len(s.transcript)
		for range s.number(count) {
			s.transcript = s.transcript[:kept]
			for part := range strings.SplitSeq(parts, "; ") {
				s.line(part)
			}
		}
	}
	s.line("wait 0s")
	return strings.Join(s.transcript, "\n") + "\n"
}

func (s *story) line(line string) {
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "#":
	case ">":
		if len(s.unclaimed) == 0 {
			s.failf("the engine did nothing; its state is %q", s.state())
		}
		if !beginsWith(s.unclaimed[0], rest) {
			s.failf("the engine did %q", s.unclaimed[0])
		}
		s.unclaimed = s.unclaimed[1:]
	case "=":
		if !beginsWith(s.state(), rest) {
			s.failf("the state is %q", s.state())
		}
	case "+":
		if !strings.Contains(s.continuation+"$", rest) {
			s.failf("the continuation is:\n%s", s.continuation)
		}
	default:
		if len(s.unclaimed) > 0 {
			s.failf("the engine also did %q", s.unclaimed[0])
		}
		s.play(verb, rest)
		s.settle()
	}
}

// beginsWith compares whole words. A "." at the end of start stands for the end of text.
func beginsWith(text, start string) bool {
	rest, ok := strings.CutPrefix(text+".", start)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], " .;,"))
}

func (s *story) write(words ...any) {
	s.transcript = append(s.transcript, "    "+strings.Join(strings.Fields(fmt.Sprintln(words...)), " "))
}

func (s *story) note(output Output) {
	switch o := output.(type) {
	case Transition:
		if o.Subagent && !s.allPhases {
			break
		}
		// Changes that follow each other share a line.
		if last := len(s.transcript) - 1; last >= 0 && strings.HasPrefix(s.transcript[last], "    "+o.SessionID+": ") {
			s.transcript[last] += " -> " + o.To.String()
		} else {
			s.write(o.SessionID+":", o.From, "->", o.To)
		}
	case Decision:
		details := slices.DeleteFunc([]string{o.Rule, o.Reason, o.Model.ModelID, strings.TrimSpace(inWords(o.Wait))}, func(d string) bool { return d == "" })
		if o.SessionID != "" && o.SessionID != s.focus {
			details = append(details, "in "+o.SessionID)
		}
		s.write("log:", o.Message, "("+strings.Join(details, ", ")+")")
	case Record:
		switch {
		case !s.recording:
		case o.Step != nil:
			s.write("record: step on", o.Step.Model.ModelID, o.Step.Cost, o.Step.Files)
		case o.Failure != nil:
			s.write("record:", o.Failure.Cause, "on", o.Failure.Model.ModelID+":", o.Failure.Response)
		default:
			s.write("record:", s.describe(o.Session), o.Session.Models, o.Session.Cost)
		}
	}
}

func (s *story) noteCommand(command fact.Command) {
	moved := func(words ...any) {
		if command.SessionID != s.focus {
			words = append(words, "in", command.SessionID)
		}
		s.unclaimed = append(s.unclaimed, strings.TrimSpace(fmt.Sprintln(words...)))
	}
	switch o := command.Do.(type) {
	case fact.Continue:
		s.continuation = fmt.Sprintf("line: %s\nnotice: %s\nmessage: %s.\nvariant: %s.", o.Line, o.Notice, o.Message, o.Variant)
		s.continuation += describeSubagents(o.Subagents, "")
		switch {
		case o.GoalID != "":
			moved("resume the goal on", o.Model.ModelID)
		case o.Stored:
			moved("restart", o.Model.ModelID)
		default:
			moved("continue", o.Model.ModelID)
		}
	case fact.Compact:
		moved("compact", o.Model.ModelID)
	case fact.Tell:
		s.continuation = o.Notice + describeSubagents(o.Subagents, "")
		moved("tell")
	case fact.Interrupt:
		moved("interrupt")
	case fact.Switch:
		moved("switch to", o.To.ModelID)
	case fact.GiveBack:
		if o.Position != "" {
			s.write("only if the session still stands at", o.Position)
		}
		moved("give back")
	case fact.CatchUp, fact.Load, fact.ReadCatalog, fact.Check:
		if s.showReads {
			s.write("read:", kindOf(o), command.Directory, command.SessionID, s.gapOf(o))
		}
	case fact.Hold, fact.Release, fact.AskHolder:
		if s.showLocks {
			s.write("lock:", kindOf(o), o)
		}
	case fact.Withdraw:
		s.write("withdraw the continuation")
	case fact.MarkCancel:
		s.write("mark the cancel at", o.Cancel.MessageID)
	case fact.MarkCountdown:
		if o.Countdown.MessageID == "" {
			s.write("unmark the countdown")
		} else {
			s.write("mark the countdown" + inWords(o.Countdown.Due.Time().Sub(s.now)))
		}
	case fact.Toast:
		s.write("toast:", o.Message)
	}
}

func describeSubagents(subagents []fact.Subagent, above string) (text string) {
	for _, sub := range subagents {
		text += fmt.Sprintf("\nsubagent %s on %s, continued: %t", above+sub.SessionID, sub.Model.ModelID, sub.Continued)
		text += describeSubagents(sub.Below, above+sub.SessionID+"/")
	}
	return text
}

// gapOf describes what a CatchUp is to cover.
func (s *story) gapOf(order fact.Order) string {
	if order == (fact.Load{OnlyIfSubagent: true}) {
		return "only if it is a subagent"
	}
	catchUp, ok := order.(fact.CatchUp)
	if !ok {
		return ""
	}
	if catchUp.SkipOthers {
		return "without the jobs of others"
	}
	return fmt.Sprintf("since %s %v after a crash: %t", catchUp.Since.Format(time.TimeOnly), catchUp.Sessions, catchUp.AfterCrash)
}

func (s *story) state() string {
	snapshot := s.engine.Snapshot(s.now)
	if snapshot.Link != status.Online {
		return strings.TrimSpace("offline " + snapshot.LinkProblem)
	}
	return strings.Join(append([]string{s.describe(snapshot.Session(s.focus))}, snapshot.Warnings...), ", ")
}

// describe puts a session into words: its state, and then whatever qualifies that.
func (s *story) describe(session status.Session) string {
	text := strings.TrimSpace(string(session.State) + " " + session.Cause)
	left := max(session.Next.Sub(s.now), 0).Round(time.Second)
	switch session.State {
	case status.Recovering:
		text = fmt.Sprintf("recovering %d/%d on %s in %s", session.Attempt, session.MaxAttempts, session.Model.ModelID, left)
	case status.Retrying:
		text += " in " + left.String()
	case status.Done:
		text = fmt.Sprintf("done in %s with %d", session.Ended.Sub(session.Started).Round(time.Second), session.Recoveries)
	}
	parts := slices.Concat([]string{text, session.Warning}, session.Remarks)
	for _, qualifier := range []struct {
		holds bool
		words string
	}{
		{session.TookOver != "", session.Model.ModelID + " took over for " + session.TookOver},
		{session.Goal.Round > 0, fmt.Sprintf("round %d/%d", session.Goal.Round, session.Goal.MaxRounds)},
		{session.Refused, "refused"}, {session.Old, "old"}, {session.Foreign, "foreign"}, {session.Unprotected, "unprotected"}, {session.Resumable, "F5"},
	} {
		if qualifier.holds {
			parts = append(parts, qualifier.words)
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
