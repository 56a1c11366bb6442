package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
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
// Nearly all lines are steps that differ from the line before only in their time and their
// step. Of such a run only the first and the last become entries, and the last holds the steps between.
func (f file) entries() (entries []Entry) {
	content, _ := os.ReadFile(f.path)
	var runStanding []byte
	runLength := 0
	for line := range bytes.Lines(content) {
		at, standing, written := splitStepLine(line)
		if standing != nil && bytes.Equal(standing, runStanding) {
			if step, ok := parseStep(at, written); ok {
				if runLength++; runLength == 2 {
					entries = append(entries, entries[len(entries)-1])
					entries[len(entries)-1].Step = new(Step)
				}
				last := &entries[len(entries)-1]
				if runLength > 2 {
					last.stepsBefore = append(last.stepsBefore, endedStep{*last.Step, last.At})
				}
				*last.Step, last.At = step.Step, step.ended
				continue
			}
		}
		if entry, ok := f.decode(line); ok {
			entries = append(entries, entry)
			if runStanding, runLength = standing, 1; entry.Failure != nil {
				runStanding = nil
			}
		}
	}
	return entries
}

// parseStep reads a step as the writer writes one whose texts need no escapes, several
// times faster than a JSON decoder. It refuses anything else, which is left to the decoder.
func parseStep(at, written []byte) (step endedStep, ok bool) {
	rest, ok := strings.CutPrefix(string(written), `{"model":"`)
	ok = ok && !strings.Contains(rest, `\`)
	upTo := func(next string) (value string) {
		var found bool
		value, rest, found = strings.Cut(rest, next)
		ok = ok && found
		return value
	}
	model, began, input, output := upTo(`","began":"`), upTo(`","input":`), upTo(`,"output":`), upTo(`,"cost":`)
	if strings.HasSuffix(rest, `"]}`) {
		cost := upTo(`,"files":["`)
		step.Files, rest = strings.Split(strings.TrimSuffix(rest, `"]}`), `","`), cost+"}"
	}
	var errs [5]error
	step.Model = model
	errs[0], errs[1] = step.ended.UnmarshalText(at), step.Began.UnmarshalText([]byte(began))
	step.Input, errs[2] = strconv.Atoi(input)
	step.Output, errs[3] = strconv.Atoi(output)
	step.Cost, errs[4] = strconv.ParseFloat(upTo("}"), 64)
	return step, ok && rest == "" && errors.Join(errs[:]...) == nil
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
