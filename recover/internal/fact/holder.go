package fact

// On a server that holds the sessions of many programs, each job has a lock. It shows which
// wrapper acts for the job, and whether that wrapper has died. The driver performs these
// three commands, and no adapter is given them.

// Hold takes the lock of the session's job, and answers with the Holder.
type Hold struct{ PromptID string }

// Release gives up the lock of a job that has ended, or that is now another wrapper's.
type Release struct{}

// AskHolder answers with the Holder, and takes no lock.
type AskHolder struct{}

// Holder says who has a job's lock.
type Holder struct {
	Is Holding
	// PromptID is that of the job which was Abandoned.
	PromptID string
}

// Holding is the state of a job's lock.
type Holding int

const (
	// Unasked is the state before any answer.
	Unasked Holding = iota
	HeldByUs
	HeldByOther
	// Unheld means that no wrapper has had the job.
	Unheld
	// Abandoned means that a wrapper had the job, and has gone before it ended.
	Abandoned
)

func (Hold) order()      {}
func (Release) order()   {}
func (AskHolder) order() {}
