package opencode

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// gatherDelay returns how long the deltas of a model that has been streaming for so long may pile up. Waking
// up for one costs many times what reading it does, and no decision waits for a delta. The event that
// ends the stream waits too, so the delay stays a small part of the whole, and within one frame of the row.
func gatherDelay(streamed time.Duration) time.Duration {
	return min(max(streamed/4, 5*time.Millisecond), 240*time.Millisecond)
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// pacedConn pauses between reads while streaming is set. It sits below TLS and
// HTTP because only there does a short read mean that nothing more is waiting.
type pacedConn struct {
	net.Conn
	streaming *atomic.Bool
	drained   bool
	// quietAt is when the last read ended that was not in the middle of a stream.
	quietAt time.Time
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
	streaming := c.streaming.Load()
	if c.drained && streaming {
		time.Sleep(gatherDelay(time.Since(c.quietAt)))
	}
	n, err := c.Conn.Read(p)
	if !streaming {
		c.quietAt = time.Now()
	}
	c.drained = n < len(p)
	return n, err
}
