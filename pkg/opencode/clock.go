package opencode

import (
	"encoding/json"
	"net/http"
	"reflect"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// clockTolerance is the least difference between two clocks that is corrected. An HTTP date has only whole seconds.
const clockTolerance = 2 * time.Second

// ClockAhead returns how far the server's clock is ahead of ours, as Follow last
// measured it. It is 0 if the two agree, as they do on one machine.
func (c *Client) ClockAhead() time.Duration { return time.Duration(c.clockAhead.Load()) }

// compareClocks takes the header of an answer that the server wrote between two times of ours.
// The earlier result stands while it fits, so that a time from the server always converts to the same one.
func (c *Client) compareClocks(header http.Header, asked, answered time.Time) {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return
	}
	if ours := date.Add(-c.ClockAhead()); ours.Before(asked.Add(-clockTolerance)) || ours.After(answered.Add(clockTolerance)) {
		c.clockAhead.Store(int64(date.Sub(answered.Truncate(time.Second))))
	}
}

// ToOurClock converts every time in the answer or event that a pointer points to.
// It leaves the marks of wrappers, who wrote those times by their own clocks.
func (c *Client) ToOurClock(decoded any) {
	if ahead := c.ClockAhead(); ahead != 0 {
		moveTimes(reflect.ValueOf(decoded), api.Millis(-ahead.Milliseconds()))
	}
}

func moveTimes(value reflect.Value, by api.Millis) {
	if value.IsZero() {
		return
	}
	switch known := value.Interface().(type) {
	case api.Cancel, api.Countdown, json.RawMessage:
		return
	case api.Millis:
		value.Set(reflect.ValueOf(known + by))
	}
	// What a map or an interface holds cannot be changed in place.
	movedCopy := func(held reflect.Value) reflect.Value {
		moved := reflect.New(held.Type()).Elem()
		moved.Set(held)
		moveTimes(moved, by)
		return moved
	}
	switch value.Kind() {
	case reflect.Pointer:
		moveTimes(value.Elem(), by)
	case reflect.Interface:
		value.Set(movedCopy(value.Elem()))
	case reflect.Map:
		for key, held := range value.Seq2() {
			value.SetMapIndex(key, movedCopy(held))
		}
	case reflect.Struct:
		for field, held := range value.Fields() {
			if field.IsExported() {
				moveTimes(held, by)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range value.Len() {
			moveTimes(value.Index(i), by)
		}
	}
}
