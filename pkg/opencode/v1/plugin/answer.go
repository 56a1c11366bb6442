package plugin

import (
	"bytes"
	"net/http"
	"sync"
)

// answer is the answer to one relayed request, and its body. It keeps all that has
// not been read, since one connection carries every answer: the reader of the
// event stream may wait for another answer before it reads on.
type answer struct {
	mu      sync.Mutex
	changed sync.Cond
	status  int
	unread  bytes.Buffer
	// err is set, and ended closed, when no more will come.
	err   error
	ended chan struct{}
}

func newAnswer() *answer {
	a := &answer{ended: make(chan struct{})}
	a.changed.L = &a.mu
	return a
}

func (a *answer) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil {
		do()
		a.changed.Broadcast()
	}
}

func (a *answer) begin(status int) { a.change(func() { a.status = status }) }

func (a *answer) end(err error) {
	a.change(func() {
		a.err = err
		close(a.ended)
	})
}

func (a *answer) Write(p []byte) (int, error) {
	a.change(func() { a.unread.Write(p) })
	return len(p), nil
}

func (a *answer) awaitStatus() (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.status == 0 && a.err == nil {
		a.changed.Wait()
	}
	if a.status == 0 {
		return 0, a.err
	}
	return a.status, nil
}

func (a *answer) Read(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.unread.Len() == 0 && a.err == nil {
		a.changed.Wait()
	}
	if a.unread.Len() == 0 {
		return 0, a.err
	}
	n, _ := a.unread.Read(p)
	// One large event must not keep its memory for as long as the stream lasts.
	if a.unread.Len() == 0 && a.unread.Cap() > 64<<10 {
		a.unread = bytes.Buffer{}
	}
	return n, nil
}

func (a *answer) Close() error {
	a.end(http.ErrBodyReadAfterClose)
	return nil
}
