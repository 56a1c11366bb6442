package opencode

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
)

// LocalPort returns the server's port, and whether that is one of this machine's.
// OpenCode speaks no TLS, so behind https there is another port, or machine.
func (c *Client) LocalPort() (port string, local bool) {
	_, base, err := c.endpoint()
	if err != nil {
		return "", true // the service, while it does not run
	}
	return cmp.Or(base.Port(), "80"), base.Scheme == "http" && isLocal(base.Hostname())
}

// Name returns a name for the server that is safe in a file's name, and whether
// the server is on this machine. It is "service" for the background service,
// wherever that listens. On localhost, 127.0.0.1 and all addresses it is the bare
// port, as in earlier releases' locks. Otherwise it has the host too.
func (c *Client) Name() (name string, local bool) {
	if c.serviceFile != "" {
		return "service", true
	}
	port, local := c.LocalPort()
	host := strings.ToLower(c.base.Hostname())
	if ip := net.ParseIP(host); ip.IsUnspecified() {
		host = "localhost"
	} else if ip != nil {
		host = ip.String()
	}
	if host == "localhost" || host == "127.0.0.1" {
		return port, local
	}
	return url.QueryEscape(host) + "_" + port, local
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
