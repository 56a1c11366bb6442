package pane

import (
	"slices"
	"strconv"
	"testing"
)

func TestSlowReaderGetsTheNewestOfEachKind(t *testing.T) {
	q := newQueue()
	defer q.close()
	q.post(F5{})
	for i := range 10_000 {
		q.post(Enter{Line: strconv.Itoa(i)})
		q.post(Focus(i%2 == 0))
	}
	q.post(Exited{Code: 3})
	var got []Event
	for e := range q.out {
		if got = append(got, e); e == (Exited{Code: 3}) {
			break
		}
	}
	last := []Event{Enter{Line: "9999"}, Focus(false), Exited{Code: 3}}
	if len(got) > 2*backlog || got[0] != (F5{}) || !slices.Equal(got[len(got)-3:], last) {
		t.Errorf("got %v", got)
	}
}

func TestExitedOutlivesClose(t *testing.T) {
	for before := range 4 {
		q := newQueue()
		for range before {
			q.post(Resized{})
		}
		q.post(Exited{Code: 3})
		q.close()
		if e := <-q.out; e != (Exited{Code: 3}) {
			t.Errorf("behind %d events: got %v", before, e)
		}
		if e, open := <-q.out; open {
			t.Errorf("then got %v", e)
		}
	}
}
