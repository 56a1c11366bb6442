package opencode

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strings"
)

// LocalPort returns the server's port, and whether that is one of this machine's.
// OpenCode speaks no TLS, so behind https there is another port, or machine.
func (c *Client) LocalPort() (port string, local bool) {
	return cmp.Or(c.base.Port(), "80"), c.base.Scheme == "http" && isLocal(c.base.Hostname())
}

// isLocal reports whether host names this machine. It asks no name server.
func isLocal(host string) bool {
	ip := net.ParseIP(host)
	if ip == nil {
		own, _ := os.Hostname()
		return strings.EqualFold(host, "localhost") || strings.EqualFold(host, own)
	}
	if ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
