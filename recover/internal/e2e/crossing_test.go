package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// slowPlugin holds the prompt "slow" back, as a large file would, from when
// it has made the file "held" in the project until the test makes "released".
const slowPlugin = `import fs from "node:fs"
export default { id: "slow", server: async ({ directory }) => ({ async "chat.message"(_, { parts }) {
  if (parts[0]?.text !== "slow") return
  fs.writeFileSync(directory + "/held", "")
  while (!fs.existsSync(directory + "/released")) await Bun.sleep(10)
} }) }`

func TestThePluginKeepsTheAgentOfACrossingPrompt(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the real OpenCode")
	}
	launch, err := plugin.NewLaunch(os.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { launch.Close() })
	slow := filepath.Join(t.TempDir(), "slow.js")
	if err := os.WriteFile(slow, []byte(slowPlugin), 0o600); err != nil {
		t.Fatal(err)
	}
	shared := newStage(t, oc.V1, slow, launch.ServerPlugin())
	for _, c := range []testCase{
		{name: "with-a-model-that-answers-at-once", play: func(p *play) {
			crossingPrompt(p, 0)
			history, err := p.server.Messages(p.session)
			p.must(err)
			var got []string
			for _, entry := range history {
				got = append(got, fmt.Sprint(entry.Info.Role, " ", entry.Info.Agent))
			}
			if want := []string{"user build", "assistant build", "user plan", "user plan", "assistant plan"}; !slices.Equal(got, want) {
				p.Errorf("the session has %q, want %q", got, want)
			}
		}},
		{name: "every-kind-of-message-of-ours", play: func(p *play) {
			seen := p.store("build", `"text": "first"`, "")
			p.store("plan", `"text": "second"`, "")
			for _, suffix := range []string{"turbo", "tellturbo", "backturbo"} {
				p.store("build", `"text": "ours"`, seen.ID+suffix)
				p.wantNewestAgent("plan")
			}
		}},
		{name: "a-slow-prompt-that-ours-overtakes", play: func(p *play) {
			seen := p.store("build", `"text": "first"`, "")
			p.must(p.server.Prompt(p.session, "slow", `"agent": "plan"`, `"noReply": true`))
			p.await("the prompt to be held", func() bool { _, err := os.Stat(filepath.Join(p.bed.Project, "held")); return err == nil })
			p.store("build", `"text": "ours"`, seen.ID+"turbo")
			p.must(os.WriteFile(filepath.Join(p.bed.Project, "released"), nil, 0o600))
			p.await("the prompt to be stored", func() bool { history, _ := p.server.Messages(p.session); return len(history) == 3 })
			p.wantNewestAgent("plan")
		}},
		{name: "an-earlier-prompt-has-not-crossed", play: func(p *play) {
			p.store("plan", `"text": "first"`, "")
			// A "!" command passes no hook.
			_, err := p.server.Call("POST", "/session/"+p.session+"/shell", `{"agent": "build", "command": "true"}`)
			p.must(err)
			seen, err := p.server.LastMessage(p.session)
			p.must(err)
			for _, suffix := range []string{"turbo", "tellturbo", "backturbo"} {
				p.store("build", `"text": "ours"`, seen.ID+suffix)
				p.wantNewestAgent("build")
			}
		}},
		{name: "a-note-is-no-prompt", play: func(p *play) {
			seen := p.store("plan", `"text": "first"`, "")
			p.store("build", `"text": "a note", "ignored": true`, "")
			p.store("plan", `"text": "ours"`, seen.ID+"turbo")
			p.wantNewestAgent("plan")
		}},
	} {
		t.Run(c.name, func(t *testing.T) { c.play(shared.newPlay(t, c)) })
	}
}

// store adds a user message with one text part, and starts no turn. id may be "".
func (p *play) store(agent, partFields, id string) v1.Message {
	p.Helper()
	body := fmt.Sprintf(`{"messageID": %q, "agent": %q, "noReply": true, "parts": [{"type": "text", %s}]}`, id, agent, partFields)
	answer, err := p.server.Call("POST", "/session/"+p.session+"/message", strings.Replace(body, `"messageID": "", `, "", 1))
	var stored v1.Entry
	p.must(errors.Join(err, json.Unmarshal(answer, &stored)))
	return stored.Info
}

// wantNewestAgent checks the agent that OpenCode would answer with.
func (p *play) wantNewestAgent(want string) {
	p.Helper()
	newest, err := p.server.LastMessage(p.session)
	p.must(err)
	if newest.Agent != want {
		p.Errorf("the newest message, %s, has the agent %s, want %s", newest.ID, newest.Agent, want)
	}
}
