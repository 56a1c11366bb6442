//go:build unix

package plugin

import (
	"io"
	"net"
)

// socketPrefix returns what stands before the name of each socket of a launch.
func socketPrefix(folder string) string { return folder + "/" }

// acceptOne opens a socket, and calls serve with its first connection on a goroutine
// of its own. The socket is then removed, or else when stop is called.
func acceptOne(socket string, serve func(io.ReadWriteCloser)) (stop func(), err error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	go func() {
		connection, err := listener.Accept()
		listener.Close()
		if err == nil {
			serve(connection)
		}
	}()
	return func() { listener.Close() }, nil
}
