package v2

import "github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"

// Marks are what wrappers keep in a session's metadata. Other programs keep what they like beside them.
type Marks struct {
	Cancel    api.Cancel    `json:"opencodeTurboCancel"`
	Countdown api.Countdown `json:"opencodeTurboCountdown"`
	Loan      Loan          `json:"opencodeTurboModel"`
}

// The keys of Marks.
const (
	CancelKey    = "opencodeTurboCancel"
	CountdownKey = "opencodeTurboCountdown"
	LoanKey      = "opencodeTurboModel"
)

// LoanVersion is the version of the format of Loan. A mark with another version is left alone.
const LoanVersion = 1

// Loan is the mark that says that a wrapper has switched a session's model. A
// switch is lasting, so the mark lets any wrapper undo it, also after a crash.
type Loan struct {
	Version int `json:"version"`
	// Own is the model and variant that the user had chosen.
	Own ModelRef `json:"own"`
	// Lent has the model that we put in its place. While we move from one fallback to the next it has both.
	Lent []ModelRef `json:"lent"`
	// Switch is the id of the message that records our switch, once that is known.
	// A newer one is the user's choice, even if it is of the same model.
	Switch string `json:"switch,omitempty"`
}

// PrecedesSwitch reports whether this is the mark that is stored before a switch, and so names none yet.
func (l Loan) PrecedesSwitch() bool { return l.Version == LoanVersion && l.Switch == "" }
