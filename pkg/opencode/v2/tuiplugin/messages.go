package tuiplugin

import (
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
)

// Kind says what a Report is about.
type Kind string

// The kinds of Report.
const (
	// Screen says which session is on screen, or "" for none, and which Model the selector shows.
	// For a subagent it names the top-level session. Loan is that session's mark, if it has one.
	Screen Kind = "screen"
	// Off says that the plugin was turned off, and so no longer follows the screen or the keys.
	Off Kind = "off"
	// Prompt says that the TUI is sending the prompt with the id PromptID.
	Prompt Kind = "prompt"
	// Command says that the TUI is sending a command or a compaction, which may begin a job.
	// An Answer follows, and says whether the server Accepted it.
	Command Kind = "command"
	Answer  Kind = "answer"
	// Retry is the retry key or /retry. Model and Variant are the selector's, if the user has picked
	// another of either than the session's. Variant is "default" if they have only taken the variant off.
	Retry Kind = "retry"
	// Cancel is Esc Esc, where neither press closed a dialog.
	Cancel Kind = "cancel"
	// Fault is an error inside the plugin, in Text.
	Fault Kind = "fault"
)

// Report is one line from the plugin.
type Report struct {
	Kind      Kind      `json:"type"`
	SessionID string    `json:"session"`
	PromptID  string    `json:"prompt"`
	Model     api.Model `json:"model"`
	Variant   string    `json:"variant"`
	Loan      *v2.Loan  `json:"loan"`
	Accepted  bool      `json:"ok"`
	// Name is that of a command. Text has its arguments if it is /goal.
	Name string `json:"name"`
	Text string `json:"text"`
}

// HaltsGoal reports whether a Command pauses or clears the session's goal. If a
// failure has already paused the goal, the server sends no event for a pause.
func (r Report) HaltsGoal() bool {
	action := strings.ToLower(strings.TrimSpace(r.Text))
	return r.Name == "goal" && (action == "pause" || action == "clear")
}

// Swap says that a new session which is made with the model Lent is to get Own. The zero value swaps nothing.
type Swap struct {
	Lent api.Model   `json:"lent"`
	Own  v2.ModelRef `json:"own"`
}

// order is one line to the plugin.
type order struct {
	Kind string   `json:"type"`
	Keys []string `json:"keys,omitempty"`
	Text string   `json:"text,omitempty"`
	Swap Swap     `json:"swap,omitzero"`
}
