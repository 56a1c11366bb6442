package logfile

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestSeveralWritersStayWholeAndBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	line := strings.Repeat("x", 9999) + "\n"
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 200 {
				if err := Append(path, []byte(line)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for _, name := range []string{path, path + ".1"} {
		content, err := os.ReadFile(name)
		if err != nil || len(content) > 2*maxSize || strings.ReplaceAll(string(content), line, "") != "" {
			t.Errorf("%s has %d bytes: %v", name, len(content), err)
		}
	}
}

func TestTextForgesNoLine(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	log, flush := Open(true)
	log.Info("plain")
	log.Info("switch", "model", "a\n[INFO] forged\x1b", "fallback", true)
	flush()
	for name, lines := range map[string]int{"auto-recover.log": 2, "rate-limit-fallback.log": 1} {
		content, _ := os.ReadFile(filepath.Join(os.Getenv("XDG_DATA_HOME"), "opencode", "logs", name))
		if strings.Count(string(content), "\n") != lines || strings.Contains(string(content), "\x1b") {
			t.Errorf("%s is %q", name, content)
		}
	}
}
