package pane

import (
	"reflect"
	"slices"
	"sync"
)

// backlog is how many unread events are kept before a new one starts to
// replace the oldest of its kind.
const backlog = 64

// queue hands events to a reader of any speed without making the poster wait.
type queue struct {
	out     chan Event
	posted  chan struct{}
	closing chan struct{}
	closed  chan struct{}

	mu      sync.Mutex
	waiting []Event
}

func newQueue() *queue {
	q := &queue{
		out:     make(chan Event, 1), // room to leave Exited behind
		posted:  make(chan struct{}, 1),
		closing: make(chan struct{}),
		closed:  make(chan struct{}),
	}
	go q.deliver()
	return q
}

func (q *queue) post(e Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= backlog {
		sameKind := func(old Event) bool { return reflect.TypeOf(old) == reflect.TypeOf(e) }
		if i := slices.IndexFunc(q.waiting, sameKind); i >= 0 {
			q.waiting = slices.Delete(q.waiting, i, i+1)
		}
	}
	q.waiting = append(q.waiting, e)
	notify(q.posted)
}

// pop returns the oldest waiting event, or nil.
func (q *queue) pop() Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	e := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return e
}

func (q *queue) deliver() {
	defer close(q.closed)
	defer close(q.out)
	for {
		e := q.pop()
		out, posted := q.out, q.posted
		if e == nil {
			out = nil
		} else {
			posted = nil
		}
		select {
		case out <- e:
		case <-posted:
		case <-q.closing:
			q.leaveExited(e)
			return
		}
	}
}

// leaveExited drops all that is unread, from next on, except an Exited.
func (q *queue) leaveExited(next Event) {
	unread := []Event{next}
	select {
	case e := <-q.out:
		unread = append(unread, e)
	default:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range append(unread, q.waiting...) {
		if _, ok := e.(Exited); ok {
			q.out <- e
			return
		}
	}
}

func (q *queue) close() {
	close(q.closing)
	<-q.closed
}

// notify leaves a token in a channel of capacity one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
