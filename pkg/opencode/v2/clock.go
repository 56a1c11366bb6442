package v2

import (
	"reflect"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// toOurClock converts every time in the answer or event that a pointer points to.
func (c *Client) toOurClock(decoded any) {
	if ahead := c.transport.ClockAhead(); ahead != 0 {
		moveTimes(reflect.ValueOf(decoded), -ahead)
	}
}

func moveTimes(value reflect.Value, by time.Duration) {
	switch {
	case value.Type() == reflect.TypeFor[Marks]():
		// Wrappers wrote these times, by their own clocks.
	case value.Type() == reflect.TypeFor[api.Millis]():
		if !value.IsZero() {
			value.Set(reflect.ValueOf(value.Interface().(api.Millis) + api.Millis(by.Milliseconds())))
		}
	case value.Kind() == reflect.Pointer && !value.IsNil():
		moveTimes(value.Elem(), by)
	case value.Kind() == reflect.Struct:
		for _, field := range value.Fields() {
			moveTimes(field, by)
		}
	case value.Kind() == reflect.Slice, value.Kind() == reflect.Array:
		for i := range value.Len() {
			moveTimes(value.Index(i), by)
		}
	}
}
