package opencode

import (
	"net/http"
	"time"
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
		c.clockAhead.Store(int64(date.Sub(answered).Round(time.Second)))
	}
}
