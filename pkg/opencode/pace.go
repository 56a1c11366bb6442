package opencode

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// gatherDelay lets the deltas of a streaming model pile up. Waking up for one
// costs many times what reading it does, and no decision waits for a delta.
const gatherDelay = 90 * time.Millisecond

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// pacedConn pauses between reads while streaming is set. It sits below TLS and
// HTTP because only there does a short read mean that nothing more is waiting.
type pacedConn struct {
	net.Conn
	streaming *atomic.Bool
	drained   bool
}

func paced(dial dialer, streaming *atomic.Bool) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn, streaming: streaming}, nil
	}
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if c.drained && c.streaming.Load() {
		time.Sleep(gatherDelay)
	}
	n, err := c.Conn.Read(p)
	c.drained = n < len(p)
	return n, err
}
