package journal

import (
	"bufio"
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func onlyFile(t *testing.T, j Journal) (path string, content []byte) {
	t.Helper()
	files, _ := j.files()
	if len(files) != 1 {
		t.Fatalf("%d files", len(files))
	}
	content, _ = os.ReadFile(files[0].path)
	return files[0].path, content
}

func TestNoSecretIsStored(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui)
	a.session.Title = "Deploy with PGPASSWORD=hunter2\x1b[31m"
	a.session.Activity = status.Activity{State: status.NeedsYou, Cause: "bash: curl hunter2", Detail: "hunter2", SafeCause: "bash: curl", Tools: []status.Tool{{Command: "hunter2"}}}
	a.emit(status.Event{At: epoch})
	path, content := onlyFile(t, j)
	if bytes.Contains(content, []byte("hunter2")) || bytes.Contains(content, []byte("u001b")) || !bytes.Contains(content, []byte(`"bash: curl"`)) || !bytes.HasPrefix(content, []byte(`{"v":1,`)) {
		t.Errorf("stored %s", content)
	}
	for path, mode := range map[string]os.FileMode{string(j): 0o700, path: 0o600, a.writer.lock.Path(): 0o600} {
		if info, _ := os.Stat(path); runtime.GOOS != "windows" {
			want(t, path, info.Mode().Perm(), mode)
		}
	}
}

func TestADamagedLineCostsOnlyItself(t *testing.T) {
	for name, damage := range map[string]func(line string) string{
		"cut":           func(line string) string { return line[:len(line)/2] },
		"zeros":         func(line string) string { return strings.Repeat("\x00", 5000) },
		"another shape": func(string) string { return "[1]\n{}\nnull\n" },
		"a later version": func(line string) string {
			return strings.Replace(line, `"v":1`, `"v":2`, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJournal(t)
			a := start(t, j, tui).is(0, status.Working).step(0, 1, "main").is(2, status.NeedsYou)
			path, content := onlyFile(t, j)
			lines := strings.SplitAfter(string(content), "\n")
			os.WriteFile(path, []byte(lines[0]+lines[1]+damage(lines[2])), 0o600)
			want(t, "with the last line damaged", find(t, j).State, Working)
			a.is(3, status.Done)
			want(t, "after one more", outline(find(t, j).Story(at(9))), "done, working 3s, test/main 1 steps 1s, 0 recoveries, $0.25")
		})
	}
}

func TestARunOfStepsReadsAsEachLineAlone(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui)
	a.session.Title = `","step":{"cost":9}}`
	a.is(0, status.Working)
	for i, files := range [][]string{{"/a"}, nil, {"/b", "/c"}, {`/d","e`}, {"/f]}", "日本"}, nil, {"/damaged"}, {""}, nil} {
		a.step(float64(i), float64(i)+0.5, fmt.Sprint("model", i%2), files...)
	}
	a.emit(status.Event{At: at(9), Step: &status.Step{}, Failure: &status.Failure{Cause: "cut"}}).step(9, 10, "main")
	night(a, 10)
	path, content := onlyFile(t, j)
	content = bytes.Replace(content, []byte(`"/damaged"`), []byte(`"/damaged`), 1)
	os.WriteFile(path, content, 0o600)
	f := file{path: path, wrapperID: a.writer.id}
	var alone []Entry
	for line := range bytes.Lines(content) {
		if entry, ok := f.decode(line); ok {
			alone = append(alone, entry)
		}
	}
	session := find(t, j)
	want(t, "fewer entries than lines", len(f.entries()) < len(alone), true)
	want(t, "difference", cmp.Diff(storyOf(session, alone, at(200)), storyOf(session, f.entries(), at(200)), cmpopts.IgnoreUnexported(Story{}, Session{})), "")
}

func TestAJournalThatCannotBeWrittenIsLoggedOnceAndTriedAgain(t *testing.T) {
	j := newJournal(t)
	os.WriteFile(string(j), nil, 0o600)
	var log bytes.Buffer
	a := start(t, j, tui)
	a.log = slog.New(slog.NewTextHandler(&log, nil))
	a.is(0, status.Working).step(0, 1, "main")
	want(t, "warnings", strings.Count(log.String(), "cannot be written"), 1)
	want(t, "said to be unwritable", j.CheckWritable() != nil, true)

	os.Remove(string(j))
	want(t, "once it can be made", j.CheckWritable(), nil)
	needsCheck, _ := a.timersNeeded()
	want(t, "wants another try", needsCheck, true)
	a.reconcile(status.Snapshot{Link: status.Online, Sessions: []status.Session{a.session}}, at(2))
	want(t, "with no new event", outline(find(t, j).Story(at(2))), "working, working 2s, test/main 1 steps 1s, 0 recoveries, $0.25")

	os.RemoveAll(string(j))
	a.is(2, status.NeedsYou)
	want(t, "live after the user has deleted it", find(t, j).Live, true)
}

func TestDroppedEventsAreLogged(t *testing.T) {
	j := newJournal(t)
	os.WriteFile(string(j), nil, 0o600)
	var log bytes.Buffer
	a := start(t, j, tui)
	a.log = slog.New(slog.NewTextHandler(&log, nil))
	for range maxQueue + 3 {
		a.Record(status.Event{Session: status.Session{Activity: status.Activity{State: status.Done}}})
	}
	a.close()
	for _, line := range []string{`too slow" count=3`, fmt.Sprint(`cannot be written" count=`, maxQueue)} {
		want(t, line, strings.Count(log.String(), line), 1)
	}
}

func TestBounds(t *testing.T) {
	usage := func(j Journal) (count int, size int64) {
		files, _ := j.files()
		for _, f := range files {
			info, _ := os.Stat(f.path)
			size += info.Size()
		}
		return len(files), size
	}
	t.Run("count", func(t *testing.T) {
		j := newJournal(t)
		start(t, j, tui).fails(0, 9e4, "usage limit")
		path, _ := onlyFile(t, j)
		os.Chtimes(path, epoch, epoch)
		busy := start(t, j, serve)
		for i := range maxFileCount + 200 {
			busy.session.ID = fmt.Sprint("ses_", i)
			busy.is(1, status.Done)
		}
		if count, _ := usage(j); count < maxFileCount || count > maxFileCount+pruneAfter/newFileWeight+2 {
			t.Errorf("%d files", count)
		}
		want(t, "the oldest, a live countdown", find(t, j).State, Recovering)
	})
	t.Run("size", func(t *testing.T) {
		j := newJournal(t)
		a := start(t, j, tui).is(0, status.Working)
		for i := range 400 {
			a.step(float64(i), float64(i+1), "main", strings.Repeat("x", 100<<10))
		}
		if _, size := usage(j); size < maxSize/2 || size > maxSize+pruneAfter+maxFileSize {
			t.Errorf("%d bytes", size)
		}
		want(t, "state", find(t, j).State, Working)
	})
	t.Run("age", func(t *testing.T) {
		j := newJournal(t)
		old := start(t, j, tui).is(0, status.Working)
		old.kill()
		path, _ := onlyFile(t, j)
		for _, path := range []string{path, old.writer.lock.Path()} {
			os.Chtimes(path, epoch, epoch.Add(-maxAge))
		}
		start(t, j, tui).is(0, status.Done).leaves(0)
		if names, _ := os.ReadDir(string(j)); len(names) != 1 || strings.Contains(names[0].Name(), old.writer.id) {
			t.Errorf("left %v", names)
		}
	})
}

// TestManyWritersAreKilled runs itself as each writer.
func TestARecorderForgetsOnlyEndedTurnsThatTheJournalHasPruned(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, serve).fails(0, 9e4, "usage limit")
	for i := range maxLast + 200 {
		a.session.ID = fmt.Sprint("ses_", i)
		a.is(float64(i+1), status.Stopped)
	}
	want(t, "sessions remembered", len(a.last), maxLast)
	want(t, "the oldest, a live countdown", a.last["ses_a"].State, Recovering)
	sessions, err := j.Sessions()
	want(t, "error", err, nil)
	for _, session := range sessions {
		if _, remembered := a.last[session.Session]; !remembered {
			t.Fatalf("%s is in the journal, but its wrapper would not resume it", session.Session)
		}
	}
}

func TestManyWritersAreKilled(t *testing.T) {
	const variable, writers, confirmed = "JOURNAL_TEST_FOLDER", 6, 100
	if folder := os.Getenv(variable); folder != "" {
		a := start(t, Journal(folder), serve).is(0, status.Working)
		for i := range 5000 {
			a.step(float64(i), float64(i+1), fmt.Sprint(os.Getpid()))
			if i+1 == confirmed {
				fmt.Println("written")
			}
			time.Sleep(time.Millisecond)
		}
		return
	}
	j := newJournal(t)
	var commands []*exec.Cmd
	var outputs []*bufio.Reader
	for range writers {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), variable+"="+string(j))
		output, _ := command.StdoutPipe()
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		commands, outputs = append(commands, command), append(outputs, bufio.NewReader(output))
	}
	for _, output := range outputs {
		output.ReadString('\n')
	}
	for _, command := range commands {
		want(t, "while one lives", find(t, j).State, Working)
		command.Process.Kill()
		command.Wait()
	}
	story := find(t, j).Story(time.Now())
	want(t, "after all were killed", story.State, CutOff)
	want(t, "writers", len(story.Models), writers)
	for _, usage := range story.Models {
		if usage.Steps < confirmed {
			t.Errorf("writer %s has %d steps", usage.Model, usage.Steps)
		}
	}
}
