package journal

import (
	"bytes"
	"encoding/json"
	"os"
)

// tailSize holds the last line of nearly every file.
const tailSize = 2 << 10

// decode reads one line, and reports whether it is whole and of this version.
func (f file) decode(line []byte) (entry Entry, ok bool) {
	err := json.Unmarshal(line, &entry)
	return entry, err == nil && entry.Version == version && entry.Wrapper.ID == f.wrapperID && entry.Session != "" && entry.State != ""
}

// entries returns the file's good lines. A file that has just been pruned has none.
//
// Most lines are steps that differ from the line before only in their time and
// their step. Only those two are then decoded, which is a third of the work.
func (f file) entries() []Entry {
	content, _ := os.ReadFile(f.path)
	entries := make([]Entry, 0, bytes.Count(content, []byte("\n")))
	var standingBefore []byte
	for line := range bytes.Lines(content) {
		at, standing, step := splitStepLine(line)
		if standing != nil && bytes.Equal(standing, standingBefore) {
			entry := entries[len(entries)-1]
			entry.Step = new(Step)
			if entry.At.UnmarshalText(at) == nil && json.Unmarshal(step, entry.Step) == nil {
				entries = append(entries, entry)
				continue
			}
		}
		if entry, ok := f.decode(line); ok {
			entries = append(entries, entry)
			if standingBefore = standing; entry.Failure != nil {
				standingBefore = nil
			}
		}
	}
	return entries
}

// splitStepLine cuts a line that ends in a step into its time, that step, and all that
// lies between them. It returns nothing for a line that the writer would not write so.
func splitStepLine(line []byte) (at, standing, step []byte) {
	rest, begins := bytes.CutPrefix(line, []byte(`{"v":1,"at":"`))
	rest, ends := bytes.CutSuffix(rest, []byte("}\n"))
	at, rest, _ = bytes.Cut(rest, []byte(`"`))
	// A quote inside a JSON string has a backslash before it, so no text can pass for this key.
	standing, step, hasStep := bytes.Cut(rest, []byte(`,"step":`))
	if !begins || !ends || !hasStep {
		return nil, nil, nil
	}
	return at, standing, step
}

// last returns the file's last good line.
func (f file) last() (Entry, bool) {
	if opened, err := os.Open(f.path); err == nil {
		defer opened.Close()
		if info, err := opened.Stat(); err == nil {
			var buffer [tailSize]byte
			read, _ := opened.ReadAt(buffer[:], max(info.Size()-tailSize, 0))
			tail := bytes.TrimSpace(buffer[:read])
			if entry, ok := f.decode(tail[bytes.LastIndexByte(tail, '\n')+1:]); ok {
				return entry, true
			}
		}
	}
	entries := f.entries()
	if len(entries) == 0 {
		return Entry{}, false
	}
	return entries[len(entries)-1], true
}
