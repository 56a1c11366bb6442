package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/pkg/plural"
)

const (
	// maxChatLength is the longest that a turn may take and still count as a short chat.
	maxChatLength = time.Minute
	// shortIDLength is how much of the end of a session's id is shown. OpenCode's ids end in random characters.
	shortIDLength = 8
)

// Overview tells what came of the stories since then: their totals, and a line or
// two for each job, with what needs the user first. Short chats are only counted.
func (s Screen) Overview(stories []journal.Story, since time.Time) string {
	if len(stories) == 0 {
		return ""
	}
	jobs := slices.DeleteFunc(slices.Clone(stories), IsChat)
	slices.SortStableFunc(jobs, func(a, b journal.Story) int { return cmp.Compare(rank(a), rank(b)) })
	var text strings.Builder
	text.WriteString(s.counts(jobs, len(stories)-len(jobs), since) + "\n" + s.spent(stories) + "\n")
	if len(jobs) == 0 {
		return text.String()
	}
	text.WriteString("\n")
	for _, job := range jobs {
		text.WriteString(s.job(job))
	}
	text.WriteString("\n" + s.hint("opencode-turbo turbo report ID", "tells all about one"))
	if slices.ContainsFunc(jobs, func(job journal.Story) bool { return job.Newest && job.AwaitsResume(s.Now) }) {
		text.WriteString(s.hint("opencode-turbo turbo resume --all", "goes on with what broke off"))
	}
	return text.String()
}

// IsChat reports whether a turn is over and left nothing to look at: it was short and smooth, and changed no file.
func IsChat(story journal.Story) bool {
	isOver := story.State == journal.Done || story.State == journal.Stopped || story.State == journal.Replaced
	hasNews := len(story.Files)+len(story.Failures)+len(story.Remarks)+story.Round > 0 || asks(story)
	return isOver && !hasNews && story.Length() < maxChatLength
}

// asks reports whether the session's last words are a question that the user has yet to answer.
func asks(story journal.Story) bool {
	return story.Newest && (strings.HasSuffix(story.LastSentence, "?") || strings.HasSuffix(story.LastSentence, "？"))
}

// rank orders jobs, from what needs the user most. A job after which the user went on in its session no longer needs them.
func rank(job journal.Story) int {
	return slices.Index([]bool{
		job.State.InTurn() && job.State.NeedsUser(),
		job.Newest && job.State.LeftUndone(),
		asks(job),
		job.State.InTurn(),
		isUndone(job),
		len(job.Remarks) > 0,
		true,
	}, true)
}

func isUndone(job journal.Story) bool {
	return job.State.LeftUndone() || job.State == journal.Replaced && job.InTrouble
}

func (s Screen) counts(jobs []journal.Story, chats int, since time.Time) string {
	var done, undone, running, stopped int
	for _, job := range jobs {
		switch {
		case job.State == journal.Done:
			done++
		case isUndone(job):
			undone++
		case job.State.InTurn():
			running++
		default:
			stopped++
		}
	}
	start := "Since " + s.clock(since, s.Now, "15:04") + ": "
	return s.paint(bold, start) + s.wrapList(len(start),
		cmp.Or(plural.Count(done, "job done", "jobs done"), "no job done"), plural.Count(undone, "not done", "not done"), plural.Count(running, "going on", "going on"),
		plural.Count(stopped, "stopped or replaced", "stopped or replaced"), plural.Count(chats, "short chat", "short chats"))
}

// spent adds up time and cost. Jobs that ran side by side each count in full.
func (s Screen) spent(stories []journal.Story) string {
	var worked, lost time.Duration
	var cost float64
	for _, story := range stories {
		worked += story.Total(journal.Worked)
		lost += story.Total(journal.WaitedForProvider)
		cost += story.Cost
	}
	return s.wrapList(0, length(worked)+" worked", length(lost)+" lost to providers", dollars(cost))
}

func (s Screen) job(job journal.Story) string {
	figures := s.pick(" · ", " | ") + s.list(length(job.Length()), plural.Count(len(job.Files), "file", "files"))
	text := pad(s.heading(job.State), stateWidth) + s.title(job.Turn, stateWidth+ansi.StringWidth(figures)) + figures + "\n"
	details := s.wrapList(stateWidth, append(s.details(job.Turn), s.quoted(job.LastSentence))...)
	return text + strings.TrimRight(s.shortID(job.Turn)+details, " ") + "\n"
}

// shortID fills the column below a heading with enough of the session's id to name it in a command.
func (s Screen) shortID(turn journal.Turn) string {
	return pad("  "+s.paint(faint, s.list(turn.Session[max(len(turn.Session)-shortIDLength, 0):])), stateWidth)
}

func (s Screen) quoted(sentence string) string {
	if sentence == "" {
		return ""
	}
	return fmt.Sprintf(s.pick("“%s”", `"%s"`), sentence)
}

func (s Screen) hint(command, effect string) string {
	return s.wrap(s.paint(busy, command)+" "+s.paint(faint, effect), 2) + "\n"
}
