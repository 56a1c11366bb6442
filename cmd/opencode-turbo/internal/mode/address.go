package mode

import (
	"cmp"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

const (
	loopback         = "127.0.0.1"
	passwordVariable = "OPENCODE_SERVER_PASSWORD"
	// portTries bounds the launches that lose their port to another program.
	portTries    = 5
	dialPatience = 300 * time.Millisecond
)

// address is where a server that we start will listen, and what guards it.
type address struct {
	host, port string
	// ownPassword is set if we made one up. It goes into the environment only,
	// where other users cannot read it: the server runs shell commands.
	ownPassword string
}

// freeAddress picks a port that is free now, and a password unless the user has set one.
func freeAddress(host string) (address, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return address{}, err
	}
	defer listener.Close()
	free := address{host: host, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	if os.Getenv(passwordVariable) == "" {
		free.ownPassword = rand.Text()
	}
	return free, nil
}

// taken reports whether another program listens there.
func (a address) taken() bool {
	connection, err := net.DialTimeout("tcp", a.dialable(), dialPatience)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

func (a address) dialable() string {
	host := strings.Trim(a.host, "[]")
	if ip := net.ParseIP(host); ip.IsUnspecified() {
		if host = loopback; ip.To4() == nil {
			host = "::1"
		}
	}
	return net.JoinHostPort(host, a.port)
}

func (a address) server() opencode.Server {
	return opencode.Server{
		URL:      (&url.URL{Scheme: "http", Host: a.dialable()}).String(),
		Username: os.Getenv("OPENCODE_SERVER_USERNAME"),
		Password: cmp.Or(a.ownPassword, os.Getenv(passwordVariable)),
	}
}

// environ returns our environment, for an OpenCode that serves or calls this address.
// With HTTP_PROXY set, it would send its own requests, password included, to the
// proxy. no_proxy wins over NO_PROXY, so the user's list goes into both.
func (a address) environ() []string {
	var direct []string
	for host := range strings.SplitSeq(os.Getenv("no_proxy")+","+os.Getenv("NO_PROXY")+","+net.JoinHostPort(a.host, a.port)+","+a.dialable(), ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(direct, host) {
			direct = append(direct, host)
		}
	}
	list := strings.Join(direct, ",")
	if direct[0] == "*" {
		list = "*" // which means everything only when it stands alone
	}
	env := setenv(setenv(os.Environ(), "no_proxy", list), "NO_PROXY", list)
	if a.ownPassword != "" {
		env = setenv(env, passwordVariable, a.ownPassword)
	}
	return env
}

func setenv(env []string, name, value string) []string {
	return append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }), name+"="+value)
}

// runningServer returns a server that the user has named, with the login that `attach` would use.
func runningServer(url string, call cmdline.Call) opencode.Server {
	return opencode.Server{
		URL:      url,
		Username: cmp.Or(call.Value("username"), os.Getenv("OPENCODE_SERVER_USERNAME")),
		Password: cmp.Or(call.Value("password"), os.Getenv(passwordVariable)),
	}
}
