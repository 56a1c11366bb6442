package ui

import (
	"cmp"
	"context"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

// setRecord has the terminal's status record follow the row, if the terminal keeps one.
func (m *model) setRecord(snapshot status.Snapshot, now time.Time) {
	if !m.takesStatus {
		return
	}
	if record := row.Record(snapshot, m.frame.SessionID, now); record != m.record {
		m.record = record
		m.pane.SetStatus(record)
	}
}

// KeepRecord has the terminal's status record follow the session that shown names, until
// ctx ends. It leaves a job's end behind, for the user to find, and clears anything else.
func (l *LiveLine) KeepRecord(ctx context.Context, source status.Source, shown func() string) {
	current := func() ansi.ProgramStatus {
		snapshot := source.Snapshot()
		session := snapshot.Session(shown())
		snapshot.Sessions = []status.Session{session}
		return row.Record(snapshot, session.ID, time.Now())
	}
	changes := source.Changes(ctx)
	// OpenCode's client notes the terminal's modes as it starts, and may put them back
	// as it ends. So they are changed for the question only once it has sent its prompt.
	for shown() == "" && ctx.Err() == nil {
		awaitFrame(ctx, changes, nil, 0)
	}
	if shown() == "" || !pane.AskForStatus(l.terminal) {
		return
	}
	var sent ansi.ProgramStatus
	for ctx.Err() == nil {
		var again time.Duration
		if record := current(); record != sent && record.State != ansi.ProgramStateIdle {
			if l.sendBetweenLines(record) {
				sent = record
			} else {
				again = row.StreamInterval
			}
		}
		awaitFrame(ctx, changes, nil, again)
	}
	last := current()
	if last.State != ansi.ProgramStateDone && last.State != ansi.ProgramStateError {
		last = ansi.ProgramStatus{}
	}
	if last != sent {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.send(last)
	}
}

// sendBetweenLines reports false in the middle of a line, which may be the middle of an escape sequence.
func (l *LiveLine) sendBetweenLines(record ansi.ProgramStatus) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.midLine {
		l.send(record)
	}
	return !l.midLine
}

// send clears the terminal's record if this one is the zero value.
func (l *LiveLine) send(record ansi.ProgramStatus) {
	_, _ = l.terminal.WriteString(cmp.Or(ansi.SetProgramStatus(record), ansi.ClearProgramStatus)) // a terminal that has gone needs no record
}
