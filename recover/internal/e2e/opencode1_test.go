package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// These cases are about what only OpenCode 1 does.

var _ = add(
	testCase{name: "a-crossing-prompt-runs-no-tool-as-build", only: oc.V1, play: func(p *play) {
		// With no plugin the step is aborted, which takes a loaded machine some time.
		crossingPrompt(p, 20*time.Second)
	}},
	testCase{name: "the-note-on-the-model-is-not-read", only: oc.V1, settings: withFallback, play: func(p *play) {
		p.start(usageLimit, fine, fine)
		p.reaches(status.Done)
		p.getsModel("main")
		// With no model named, as from `run -s`.
		_, err := p.server.Call("POST", "/session/"+p.session+"/message", `{"parts": [{"type": "text", "text": "more"}]}`)
		p.must(err)
		if next := p.requests()[2]; next.Model != "main" || !slices.Equal(next.Unanswered, []string{"more"}) {
			p.Errorf("%s was asked %q", next.Model, next.Unanswered)
		}
	}},
	testCase{name: "a-fallback-has-its-variant", only: oc.V1, settings: func(s *config.Settings) {
		main := api.Model{ProviderID: "test", ModelID: "main"}
		s.Fallback.Agents = map[string]config.List{"build": {Models: []api.Model{main}, Variants: map[api.Model]string{main: "high"}}}
	}, play: func(p *play) {
		p.script(usageLimit, fine)
		p.prompt(`"model": {"providerID": "test", "modelID": "reserve"}`)
		p.reaches(status.Done)
		if second := p.requests()[1]; second.Model != "main" || second.Effort != "high" {
			p.Errorf("it went on with %s#%s", second.Model, second.Effort)
		}
	}},
	testCase{name: "a-rejected-history-finishes-on-the-fallback", only: oc.V1, settings: withFallback, play: func(p *play) {
		p.start(oc.Failure(400, "Too many images: the limit is 8", 0), fine)
		p.reaches(status.Done)
		p.wantAsked("main spare", 1)
	}},
	testCase{name: "a-compaction-with-no-summary", only: oc.V1, play: func(p *play) {
		p.start(fine, oc.Reply{Thought: "Hm."})
		p.reaches(status.Done)
		_, err := p.server.Call("POST", "/session/"+p.session+"/summarize", `{"providerID": "test", "modelID": "main"}`)
		p.must(err)
		if cause := p.reaches(status.Unfinished).Cause; !strings.Contains(cause, "no summary") {
			p.Errorf("the cause is %q", cause)
		}
	}},
)

// crossingPrompt stores a prompt in plan mode after the supervisor's last read, and just before its continuation.
// Asked as the earlier agent, the model writes a file after that delay.
func crossingPrompt(p *play, delay time.Duration) {
	direct := p.client()
	var once sync.Once
	between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, p.session+"/prompt_async") {
			once.Do(func() {
				_, err := p.server.Call("POST", "/session/"+p.session+"/message", `{"agent": "plan", "noReply": true, "parts": [{"type": "text", "text": "only plan"}]}`)
				if err != nil {
					p.Error(err)
				}
			})
		}
		direct.Forwarder().ServeHTTP(w, r)
	}))
	client, _ := opencode.NewClient(opencode.Server{URL: between.URL}, nil)
	p.quit()
	p.supervisor = p.supervise(client)
	defer between.Close()
	defer p.quit()

	file := filepath.Join(p.bed.Project, "crossed.txt")
	p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
		switch {
		case r.Number == 0:
			return oc.Reply{Error: oc.StreamCut}
		case strings.Contains(r.LastUser(), "Plan Mode"):
			return fine
		}
		return oc.Reply{Calls: []oc.Call{{Tool: "write", Input: `{"filePath": "` + file + `", "content": "x"}`}}, Before: func(ctx context.Context) {
			select {
			case <-ctx.Done():
			case <-time.After(delay):
			}
		}}
	})
	p.prompt()
	p.reaches(status.Done)
	if _, err := os.Stat(file); err == nil {
		p.Error("a step of the earlier agent wrote a file")
	}
}
