package opencode

import (
	"net"
	"os"
	"slices"
	"strings"
)

// IsLocal reports whether host names this machine. It asks no name server.
func IsLocal(host string) bool {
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
