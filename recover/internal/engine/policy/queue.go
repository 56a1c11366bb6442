package policy

import (
	"fmt"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// quotedRunes is how much of a prompt is quoted to the model, which has the whole of it in its history.
const quotedRunes = 200

// ForBacklog returns the remedy for a job whose model has answered, with an earlier prompt still cut off.
func (t *Turn) ForBacklog() *Remedy {
	f := Trouble("backlog", "an earlier prompt was cut off")
	return t.NewRemedy(GoBack, f, Ending{State: status.Unfinished, Cause: f.Cause})
}

// GoBackNotice returns what the model is told when it is sent back to prompts.
func GoBackNotice(prompts []status.Prompt) string {
	var notice strings.Builder
	notice.WriteString(automatic + "A provider's failure cut off your work on what the user asked for here:\n\n")
	for i, prompt := range prompts {
		fmt.Fprintf(&notice, "%d. The request that begins: %.*s\n\n", i+1, quotedRunes, prompt.Text)
	}
	return notice.String() + "Finish what is listed now, in that order, without repeating what is done. Leave the user's other requests: " +
		"you will be told if one of them is unfinished too. If a request is finished, or the user has since withdrawn it, only say so."
}

// JudgePassedOver judges a failure after which OpenCode has gone on with its queue.
func (t *Turn) JudgePassedOver(end *fact.TurnEnded) (f Failure, recoverable bool) {
	if end.Outcome == fact.CutOff {
		return t.ForCrash().Failure, true
	}
	f = t.judge(end.Error, end.Model)
	return f, f.Action != classify.Stop || t.ShouldFallBack(f)
}
