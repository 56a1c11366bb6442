// Package servers starts OpenCode's servers, and finds the address and login of those that already run.
package servers

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

const (
	// Loopback is where our own servers listen.
	Loopback         = "127.0.0.1"
	passwordVariable = "OPENCODE_SERVER_PASSWORD"
	dialTimeout      = 300 * time.Millisecond
)

// Address is where a server that we start will listen.
type Address struct{ Host, Port string }

// Taken reports whether another program listens there.
func (a Address) Taken() bool {
	connection, err := net.DialTimeout("tcp", a.dialable(), dialTimeout)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

func (a Address) dialable() string {
	host := strings.Trim(a.Host, "[]")
	if ip := net.ParseIP(host); ip.IsUnspecified() {
		if host = Loopback; ip.To4() == nil {
			host = "::1"
		}
	}
	return net.JoinHostPort(host, a.Port)
}

// IsLocal reports whether the address is reached over loopback.
func (a Address) IsLocal() bool {
	host, _, _ := net.SplitHostPort(a.dialable())
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// URL returns the address at which a client reaches the server.
func (a Address) URL() string { return (&url.URL{Scheme: "http", Host: a.dialable()}).String() }

// Server returns the address with the login that it will ask for.
func (a Address) Server(env process.Env) opencode.Server {
	return opencode.Server{
		URL:      a.URL(),
		Username: env.Get("OPENCODE_SERVER_USERNAME"),
		Password: env.Get(passwordVariable),
	}
}

// Environ returns env for an OpenCode that serves or calls this address.
// With HTTP_PROXY set, it would send its own requests, password included, to the
// proxy. no_proxy wins over NO_PROXY, so the user's list goes into both.
func (a Address) Environ(env process.Env) process.Env {
	var direct []string
	for host := range strings.SplitSeq(env.Get("no_proxy")+","+env.Get("NO_PROXY")+","+net.JoinHostPort(a.Host, a.Port)+","+a.dialable(), ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(direct, host) {
			direct = append(direct, host)
		}
	}
	list := strings.Join(direct, ",")
	if direct[0] == "*" {
		list = "*" // which means everything only when it stands alone
	}
	return env.With("no_proxy", list).With("NO_PROXY", list)
}

// RunningServer returns a server that the user has named, with the login that `attach` would use.
func RunningServer(env process.Env, url string, call cmdline.Call) opencode.Server {
	return opencode.Server{
		URL:      url,
		Username: cmp.Or(call.Value("username"), env.Get("OPENCODE_SERVER_USERNAME")),
		Password: cmp.Or(call.Value("password"), env.Get(passwordVariable)),
	}
}
