package v1

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Event is one thing that happened on a server, or to the connection.
type Event struct {
	// Directory is the folder of the OpenCode instance that sent it.
	Directory string
	// SessionID is "" for an event that is about no session.
	SessionID string
	Body      Body
}

// Body is one of the types in this file.
type Body interface{ body() }

type (
	// Connected opens each connection. OpenCode replays nothing: what happened
	// after LastHeard, which is zero the first time, has to be read.
	Connected struct {
		Version   string
		LastHeard time.Time
	}
	// Disconnected follows a lost connection and each failed attempt at one.
	Disconnected struct{ Err error }
	// Disposed says that a folder's instance was closed, to reload its settings perhaps.
	Disposed struct{}
	// Echoed answers a client's Echo. Every event from before that call has come by then.
	Echoed struct{ Token string }

	// SessionUpdated announces a new or changed session.
	SessionUpdated struct{ Session Session }
	// SessionDeleted announces that a session is gone.
	SessionDeleted struct{}
	// SessionFailed comes before the failed message is complete, or with no message at all.
	SessionFailed struct{ Error api.Error }
	// StatusChanged is also sent when the status is set to what it was.
	StatusChanged struct{ Status Status }

	// MessageUpdated comes before the message's parts, and again and again for old prompts.
	MessageUpdated struct{ Message Message }
	// MessageRemoved follows a prompt after /undo.
	MessageRemoved struct{ MessageID string }
	// PartUpdated carries a whole part.
	PartUpdated struct{ Part Part }
	// PartDelta carries streamed text, for a part whose type came earlier.
	PartDelta struct{ PartID, Text string }

	// TodosUpdated carries the model's whole todo list.
	TodosUpdated struct{ Todos []Todo }

	// RequestAsked opens a permission or a question.
	RequestAsked struct{ Request Request }
	// RequestAnswered closes one. It does not come after an abort or a failure.
	RequestAnswered struct {
		RequestID string
		Refused   bool
	}

	// CaughtUp stands in for the events of one session that were missed between
	// Since and Until. Those after Until are yet to come, though the Reading may show them.
	CaughtUp struct {
		Reading      Reading
		Requests     []Request
		Since, Until time.Time
	}
)

func (Connected) body()       {}
func (Disconnected) body()    {}
func (Disposed) body()        {}
func (Echoed) body()          {}
func (TodosUpdated) body()    {}
func (SessionUpdated) body()  {}
func (SessionDeleted) body()  {}
func (SessionFailed) body()   {}
func (StatusChanged) body()   {}
func (MessageUpdated) body()  {}
func (MessageRemoved) body()  {}
func (PartUpdated) body()     {}
func (PartDelta) body()       {}
func (RequestAsked) body()    {}
func (RequestAnswered) body() {}
func (CaughtUp) body()        {}
