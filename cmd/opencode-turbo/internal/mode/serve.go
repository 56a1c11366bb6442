package mode

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// runServer runs `serve` or `web` with the arguments as given. Their address may
// come from OpenCode's config or from chance, so it is read from what they print.
func runServer(binary string, call cmdline.Call) int {
	w := newWrapper(string(call.Mode), "")
	defer w.close()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, child.Forwarded...)

	command := exec.Command(binary, call.Args...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	announcing := &command.Stdout
	if call.Mode == cmdline.Web {
		announcing = &command.Stderr
	}
	found := make(chan address, 1)
	*announcing = &addressReader{out: *announcing, found: found}
	server, err := child.Start(command)
	if err != nil {
		Say("cannot run %s: %v", binary, err)
		return exitCannotRun
	}
	for {
		select {
		case at := <-found:
			if client, err := opencode.NewClient(at.server(), w.log); err == nil {
				defer w.supervise(client, recovery.Hosted)()
			}
		case received := <-signals:
			server.Signal(received)
		case <-server.Ended():
			return server.Code()
		}
	}
}

// addressReader passes a server's output on, and finds its address in it.
type addressReader struct {
	out   io.Writer
	found chan<- address
	// hide keeps back the output up to and with the address.
	hide bool
	// recent is the end of the output so far, until the address is found.
	recent []byte
}

func (r *addressReader) Write(p []byte) (int, error) {
	if r.found != nil {
		r.recent = append(r.recent[max(len(r.recent)-1024, 0):], p...)
		announcement := regexp.MustCompile(`(?:listening on|Web interface:|Local access:)\s+http://(\S+):(\d+)/?\s`)
		if match := announcement.FindStringSubmatch(ansi.Strip(string(r.recent))); match != nil {
			r.found <- address{host: match[1], port: match[2]}
			r.found, r.recent = nil, nil
		}
		if r.hide {
			return len(p), nil
		}
	}
	return r.out.Write(p)
}
