package opencode

import (
	"bufio"
	"bytes"
	"io"
	"iter"
)

// eventData yields the data of each server-sent event, valid until the next.
// OpenCode puts an event's JSON on one line. A longer line than limit is
// skipped and the stream goes on, which the SSE libraries cannot do: they end
// it, and keep the large buffer.
func eventData(stream io.Reader, limit int, dropped func()) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewReaderSize(stream, 32<<10)
		var long []byte
		size := 0
		for {
			piece, err := lines.ReadSlice('\n')
			size += len(piece)
			if size > limit {
				long, piece = nil, nil
			}
			if err == bufio.ErrBufferFull {
				long = append(long, piece...)
				continue
			}
			if err != nil {
				if err != io.EOF {
					yield(nil, err)
				}
				return
			}
			if long != nil {
				piece = append(long, piece...)
			}
			if size > limit {
				dropped()
			} else if data, ok := bytes.CutPrefix(piece, []byte("data:")); ok && !yield(bytes.TrimSpace(data), nil) {
				return
			}
			long, size = nil, 0
		}
	}
}
