package opencode

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Address returns the server's URL without a login or a query, so that it is safe
// to show and to store. It is "" for a server that has no fixed address.
func (c *Client) Address() string {
	_, base, err := c.endpoint()
	if c.name != "" || err != nil {
		return ""
	}
	return (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String()
}

// Name returns a name for the server that is safe in a file's name, and whether
// the server is on this machine. A server with no fixed address has the name
// that its client was given. On localhost, 127.0.0.1 and all addresses it is the bare
// port, as in earlier releases' locks. Otherwise it has the host too.
func (c *Client) Name() (name string, local bool) {
	_, base, err := c.endpoint()
	if c.name != "" || err != nil {
		return c.name, true
	}
	// OpenCode speaks no TLS, so behind https there is another port, or machine.
	port, local := cmp.Or(base.Port(), "80"), base.Scheme == "http" && isLocal(base.Hostname())
	host := strings.ToLower(base.Hostname())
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
