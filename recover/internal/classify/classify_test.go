package classify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// testNow is the time at which every test classifies. It is Unix time 1900000000.
var testNow = time.Date(2030, time.March, 17, 17, 46, 40, 0, time.UTC)

// A sample is one line of testdata/*.jsonl.
type sample struct {
	Want        Action    `json:"want"`
	Note        string    `json:"note"`
	Error       api.Error `json:"error"`
	WaitSeconds float64   `json:"wait_seconds"`
	place       string
}

func readSamples(tb testing.TB) []sample {
	tb.Helper()
	paths, err := filepath.Glob("testdata/*.jsonl")
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no samples: %v", err)
	}
	var samples []sample
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		for i, line := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
			s := sample{place: fmt.Sprintf("%s:%d", path, i+1)}
			if err := json.Unmarshal(line, &s); err != nil {
				tb.Fatalf("%s: %v", s.place, err)
			}
			samples = append(samples, s)
		}
	}
	return samples
}

func TestSamples(t *testing.T) {
	for _, s := range readSamples(t) {
		got := Rules{}.Classify(s.Error, false, testNow)
		if got.Action != s.Want || math.Abs(got.Wait.Seconds()-s.WaitSeconds) > 0.001 {
			t.Errorf("%s (%s): got %s after %v by rule %s, want %s after %vs",
				s.place, s.Note, got.Action, got.Wait, got.Rule, s.Want, s.WaitSeconds)
		}
	}
}
