package opencode

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// trickle is a connection that always has one byte to read.
type trickle struct{ net.Conn }

func (trickle) Read([]byte) (int, error) { return 1, nil }

func TestOnlyALongStreamIsReadLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var streaming atomic.Bool
		conn := &pacedConn{Conn: trickle{}, streaming: &streaming}
		delay := func(streams bool) time.Duration {
			streaming.Store(streams)
			began := time.Now()
			conn.Read(make([]byte, 2))
			return time.Since(began)
		}
		for range 2 {
			quiet, first := delay(false), delay(true)
			for range 100 {
				delay(true)
			}
			if last := delay(true); quiet != 0 || first != 5*time.Millisecond || last != 240*time.Millisecond {
				t.Errorf("reads waited %s outside a stream, %s at its start and %s later on", quiet, first, last)
			}
		}
	})
}
