package api

import "time"

// Millis is a time as OpenCode sends it: milliseconds since the epoch, 0 for none.
type Millis int64

// Time converts m, giving the zero time for 0.
func (m Millis) Time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}

// Cancel tells every wrapper on a server that the user cancelled the recovery
// of a message. It is kept in the session's metadata.
type Cancel struct {
	MessageID string `json:"messageID"`
	At        Millis `json:"at"`
}

// Countdown tells a wrapper that joins a server later of a pending recovery. It
// is kept in the session's metadata, and is zero once the recovery is called off.
type Countdown struct {
	MessageID string `json:"messageID"`
	Due       Millis `json:"due"`
	Attempt   int    `json:"attempt"`
	Model     Model  `json:"model"`
}
