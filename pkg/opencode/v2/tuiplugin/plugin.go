// Package tuiplugin loads a small plugin into one launch of OpenCode 2's TUI, and
// hears from it which session is on screen and what the TUI sends.
//
// The plugin is a script in a temporary folder that only the user can read. It
// connects to a loopback port, which works the same on every system, and proves
// itself with a secret from that folder. The port then closes, so nothing else can
// connect, the agent's commands included.
package tuiplugin

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

//go:embed tui.js
var source []byte

const (
	// secretTimeout is how long a connection may take to send the secret. The TUI is busy starting then.
	secretTimeout = time.Minute
	// lastWordsTimeout is how long to read on after the TUI has exited.
	lastWordsTimeout = 200 * time.Millisecond
)

// Options describe the launch.
type Options struct {
	// ConfigDir is OpenCode's config folder, whose cli.json or tui.json lists the user's own plugins.
	ConfigDir string
	// Content is the user's own value of Variable, or "".
	Content string
	// SendsEnvironment says that the TUI gives its environment to its sessions, as it does without --server.
	SendsEnvironment bool
}

// Plugin is the plugin of one launch.
type Plugin struct {
	// Content is the value of Variable that makes a TUI load it.
	Content string

	folder, secret string
	listener       net.Listener
	// The orders wait for the connection. keys and swaps hold only the newest.
	toasts, keys, swaps chan order
}

// New writes the plugin and opens its port. The caller must Close it.
func New(options Options) (plugin *Plugin, err error) {
	p := &Plugin{secret: rand.Text(), toasts: make(chan order, 4), keys: make(chan order, 1), swaps: make(chan order, 1)}
	if p.listener, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	if err := p.write(options); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Plugin) write(options Options) (err error) {
	if p.folder, err = os.MkdirTemp("", "opencode-turbo-tui-"); err != nil {
		return err
	}
	if p.Content, err = contentWith(p.folder, options); err != nil {
		return err
	}
	launch, err := json.Marshal(struct {
		Port             int    `json:"port"`
		Secret           string `json:"secret"`
		UsersContent     string `json:"usersContent"`
		SendsEnvironment bool   `json:"sendsEnvironment"`
	}{p.listener.Addr().(*net.TCPAddr).Port, p.secret, options.Content, options.SendsEnvironment})
	if err != nil {
		return err
	}
	// The script is the same at every launch. Bun keeps a copy of each different one for ever, in a cache that anyone may read.
	return errors.Join(
		os.WriteFile(filepath.Join(p.folder, "launch.json"), launch, 0o600),
		os.WriteFile(filepath.Join(p.folder, "tui.js"), source, 0o600),
	)
}

// Close removes the plugin's folder and closes its port.
func (p *Plugin) Close() error {
	p.listener.Close() // it is closed already if the plugin has connected
	return os.RemoveAll(p.folder)
}

// Listen calls heard with each report in order, until the TUI hangs up or ctx ends.
// What a TUI has reported before its exit is still heard.
func (p *Plugin) Listen(ctx context.Context, heard func(Report)) {
	connection := p.accept(ctx)
	if connection == nil {
		return
	}
	defer connection.Close()
	ctx, hungUp := context.WithCancel(ctx)
	defer hungUp()
	context.AfterFunc(ctx, func() { connection.SetDeadline(time.Now().Add(lastWordsTimeout)) })
	go p.sendOrders(ctx, connection)
	for lines := bufio.NewReader(connection); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var report Report
		if err := json.Unmarshal(line, &report); err != nil {
			report = Report{Kind: Fault, Text: "a report was not understood: " + err.Error()}
		}
		heard(report)
	}
}

// accept returns the first connection that knows the secret, or nil when ctx ends.
// Each is asked on its own, so that a silent one holds up no other.
func (p *Plugin) accept(ctx context.Context) (plugin net.Conn) {
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { p.listener.Close() })
	var asking sync.WaitGroup
	var first sync.Once
	for {
		connection, err := p.listener.Accept()
		if err != nil {
			stop()
			asking.Wait()
			return plugin
		}
		asking.Go(func() {
			taken := false
			if p.knowsSecret(ctx, connection) {
				first.Do(func() { plugin, taken = connection, true })
				stop()
			}
			if !taken {
				connection.Close()
			}
		})
	}
}

func (p *Plugin) knowsSecret(ctx context.Context, connection net.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { connection.Close() })
	wanted := []byte(p.secret + "\n")
	given := make([]byte, len(wanted))
	_, err := io.ReadFull(connection, given)
	return keep() && err == nil && subtle.ConstantTimeCompare(given, wanted) == 1
}

func (p *Plugin) sendOrders(ctx context.Context, connection net.Conn) {
	for lines := json.NewEncoder(connection); ; {
		var next order
		select {
		case next = <-p.keys:
		case next = <-p.swaps:
		case next = <-p.toasts:
		case <-ctx.Done():
			return
		}
		if lines.Encode(next) != nil {
			return
		}
	}
}

// Toast shows a short notice in the TUI. It does not block: a TUI that reads nothing loses some.
func (p *Plugin) Toast(text string) {
	select {
	case p.toasts <- order{Kind: "toast", Text: text}:
	default:
	}
}

// BindRetry makes these keys, in OpenCode's notation, report Retry in place of any
// before them. It does not block, and only one goroutine may call it.
func (p *Plugin) BindRetry(keys []string) { replace(p.keys, order{Kind: "keys", Keys: keys}) }

// SwapModel sets the Swap in place of any before it. It does not block, and only one goroutine may call it.
func (p *Plugin) SwapModel(swap Swap) { replace(p.swaps, order{Kind: "swap", Swap: swap}) }

func replace(waiting chan order, newest order) {
	select {
	case <-waiting:
	default:
	}
	waiting <- newest
}
