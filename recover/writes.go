package recover

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// compactHeadStart is how long later writes wait for a Compact, whose answer may come only when all the work is done.
const compactHeadStart = time.Second

// writeQueues make each session's writes reach the adapter one at a time, in the order in which the engine gave them.
// The Supervisor's lock guards them.
type writeQueues map[string]*writeQueue

type writeQueue struct {
	// newest is closed when the newest write no longer holds up the next.
	newest chan struct{}
	// calledOff is closed, and then replaced, by each Withdraw.
	calledOff chan struct{}
	// waiting counts the writes that have not left the queue.
	waiting int
}

// place is one write's place in its queue.
type place struct {
	// It is this write's turn when all of ahead are closed. Closing done makes it the next one's.
	ahead []<-chan struct{}
	done  chan struct{}
}

func isWrite(order fact.Order) bool {
	switch order.(type) {
	case fact.Continue, fact.Compact, fact.Tell, fact.Withdraw, fact.Interrupt, fact.Switch, fact.GiveBack, fact.MarkCancel, fact.MarkCountdown:
		return true
	}
	return false
}

// join puts a write at the end of its session's queue. A Withdraw calls off the writes that are ahead of it.
func (queues writeQueues) join(command *fact.Command) place {
	queue := queues[command.SessionID]
	if queue == nil {
		queue = &writeQueue{newest: make(chan struct{}), calledOff: make(chan struct{})}
		close(queue.newest)
		queues[command.SessionID] = queue
	}
	if _, withdraws := command.Do.(fact.Withdraw); withdraws {
		close(queue.calledOff)
		queue.calledOff = make(chan struct{})
	}
	command.CalledOff = queue.calledOff
	at := place{ahead: []<-chan struct{}{queue.newest}, done: make(chan struct{})}
	if other := queues[command.After]; other != nil {
		at.ahead = append(at.ahead, other.newest)
	}
	queue.newest = at.done
	queue.waiting++
	return at
}

// leave frees a session's queue once its last write has been answered.
func (queues writeQueues) leave(sessionID string) {
	if queues[sessionID].waiting--; queues[sessionID].waiting == 0 {
		delete(queues, sessionID)
	}
}
