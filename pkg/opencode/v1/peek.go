package v1

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// These functions read the frequent events without a JSON decoder. They know
// only the order in which OpenCode 1 writes its keys. An event in any other
// form is left to the decoder, so a change in OpenCode only costs time.

// cursor reads JSON from its start. It is nil once something did not match.
type cursor []byte

// take reads opening and the string value that follows it, as it is written.
func (c *cursor) take(opening string) (value []byte) {
	rest, found := bytes.CutPrefix(*c, []byte(opening))
	*c = nil
	for i := 0; found && i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			*c = rest[i+1:]
			return rest[:i]
		}
	}
	return nil
}

// skip is take for a key that may be absent.
func (c *cursor) skip(opening string) {
	if bytes.HasPrefix(*c, []byte(opening)) {
		c.take(opening)
	}
}

// header reads an event up to the end of its type.
func (c *cursor) header() (directory, kind []byte) {
	directory = c.take(`{"directory":"`)
	c.skip(`,"project":"`)
	c.skip(`,"workspace":"`)
	if !bytes.HasPrefix(*c, []byte(`,"payload":{"id":"`)) {
		return directory, c.take(`,"payload":{"type":"`)
	}
	c.take(`,"payload":{"id":"`)
	return directory, c.take(`,"type":"`)
}

// peekType returns an event's type, or nil.
func peekType(data []byte) []byte {
	c := cursor(data)
	_, kind := c.header()
	return kind
}

// peekDelta reads a message.part.delta event.
func peekDelta(data []byte) (event Event, ok bool) {
	c := cursor(data)
	directory, _ := c.header()
	sessionID := c.take(`,"properties":{"sessionID":"`)
	c.take(`,"messageID":"`)
	partID := c.take(`,"partID":"`)
	text := c.take(`,"field":"text","delta":"`)
	ok = string(c) == "}}}" && len(sessionID) > 0
	unquote := func(written []byte) string {
		if bytes.IndexByte(written, '\\') < 0 && utf8.Valid(written) {
			return string(written)
		}
		var decoded string
		ok = json.Unmarshal(slices.Concat([]byte(`"`), written, []byte(`"`)), &decoded) == nil && ok
		return decoded
	}
	event = Event{Directory: unquote(directory), SessionID: unquote(sessionID), Body: PartDelta{PartID: unquote(partID), Text: unquote(text)}}
	return event, ok
}
