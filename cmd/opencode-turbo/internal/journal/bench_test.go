package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// fill writes that many files of 64 KiB, each a session with one turn of 140 steps. The turns end at even
// distances over the 30 days before now. It goes round the writer, which would prune the journal.
func fill(b *testing.B, j Journal, files int, now time.Time) {
	if err := j.makeFolder(""); err != nil {
		b.Fatal(err)
	}
	for i := range files {
		ended := now.Add(-maxAge / time.Duration(files) * time.Duration(i))
		entry := Entry{Version: version, Wrapper: Wrapper{ID: fmt.Sprint("w", i/25), PID: 1, Mode: "tui", Server: Server{2, Service, ""}}}
		entry.Turn = Turn{Session: fmt.Sprint("ses_", i), Prompt: "msg_1", Folder: "/work", Title: "Port the parser", Model: "test/main", State: Working}
		entry.Started, entry.Since = ended.Add(-140*time.Second), ended.Add(-140*time.Second)
		var content []byte
		for step := range 141 {
			entry.At = entry.Started.Add(time.Duration(step) * time.Second)
			entry.Step = &Step{"test/main", entry.At.Add(-time.Second), 9000 + step, 100, 0.01, []string{"/work/parser.go"}}
			if step == 140 {
				entry.Turn, entry.Step = entry.end(Done, "", ended), nil
			}
			line, _ := json.Marshal(entry)
			content = append(append(content, line...), '\n')
		}
		path := j.path(fmt.Sprintf("%s.%s.000000.jsonl", keyOf(entry.Session), entry.Wrapper.ID))
		if err := cmp.Or(os.WriteFile(path, content, 0o600), os.Chtimes(path, ended, ended)); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkReport reads what `turbo report --since` shows, from a full journal and from one of ten times
// that size. If BENCHMARK_JOURNAL names a folder, the larger is left there, for timing the command itself.
func BenchmarkReport(b *testing.B) {
	now := time.Now()
	large := Journal(cmp.Or(os.Getenv("BENCHMARK_JOURNAL"), filepath.Join(b.TempDir(), "large")))
	for i, j := range []Journal{newJournal(b), large} {
		files := []int{maxFileCount, 10 * maxFileCount}[i]
		fill(b, j, files, now)
		for _, turns := range []int{80, files} {
			b.Run(fmt.Sprintf("%d of %d turns", turns, files), func(b *testing.B) {
				since := now.Add(-maxAge/time.Duration(files)*time.Duration(turns) + time.Minute)
				for b.Loop() {
					if stories, _ := j.Stories(since, now); len(stories) != turns {
						b.Fatalf("%d turns", len(stories))
					}
				}
			})
		}
	}
}
