//go:build unix

package mode_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestATerminalThatClosesDuringOurInterruptLosesNoJob(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}}`)
	server, err := b.Serve(b.OpenCode)
	check(t, err)
	t.Cleanup(server.Close)
	target, err := url.Parse(server.URL)
	check(t, err)

	// The proxy closes the terminal when the server has carried out the interrupt, and holds the answer back until the wrapper waits for it.
	terminals := make(chan screen, 1)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if strings.HasSuffix(response.Request.URL.Path, "/interrupt") {
			s := <-terminals
			s.Process.Signal(syscall.SIGHUP)
			oc.Poll(func() bool { return s.Exit() != nil || strings.Contains(s.Screen(), "finishing a recovery") })
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(func() { front.CloseClientConnections(); front.Listener.Close() })

	b.Env = append(b.Env, "OPENCODE_PASSWORD="+oc.Password)
	b.Model.Play("midway", oc.Failure(429, "Rate limit exceeded", time.Hour), fine)
	terminals <- b.open("--server", front.URL, "--prompt", "midway")
	if model := b.asked("midway", 2).Model; model != "spare" {
		t.Errorf("the job went on with %s", model)
	}
}
