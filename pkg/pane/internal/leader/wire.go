//go:build unix

package leader

import (
	"encoding/binary"
	"io"
	"slices"
)

// name is the leader's argv[0], and all that marks it.
const name = "pane-session-leader"

// The leader's descriptors. Its standard ones are /dev/null, so that no
// package's init finds a terminal to query.
const (
	ordersFD = 3 + iota
	reportsFD
	ptyFD
	stderrFD
	terminalFD
)

// kind is the first byte of a message. A length and a payload follow.
type kind byte

const (
	orderArgument kind = iota // one of argv
	orderVariable             // one of the environment
	orderKeepDescendants
	orderStart
	orderSignal
	orderEnd
	orderModes  // a tty.Change to undo if the pane dies, or nothing
	orderRescue // what to write if the pane dies
	orderSuccessorArgument
	orderSuccessorVariable
	orderSuccessorInput
	orderLeave

	reportStarted // the child's id
	reportFailed  // an errno
	reportStatus  // a wait status
)

func appendMessage(out []byte, k kind, payload []byte) []byte {
	out = binary.BigEndian.AppendUint32(append(out, byte(k)), uint32(len(payload)))
	return append(out, payload...)
}

// readMessage puts the payload into buffer if that has room.
func readMessage(r io.Reader, buffer []byte) (kind, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	length := int(binary.BigEndian.Uint32(header[1:]))
	payload := slices.Grow(buffer[:0], length)[:length]
	_, err := io.ReadFull(r, payload)
	return kind(header[0]), payload, err
}

func encodeNumber(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func decodeNumber(payload []byte) int { return int(binary.BigEndian.Uint32(payload)) }
