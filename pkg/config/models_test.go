package config

import (
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func modelNamed(name string) api.Model {
	provider, id, _ := strings.Cut(name, "/")
	return api.Model{ProviderID: provider, ModelID: id}
}

func TestNearestModel(t *testing.T) {
	var offered []api.Model
	for name := range strings.FieldsSeq("anthropic/claude-opus-4-5 anthropic/claude-sonnet-4-5 openrouter/qwen/qwen3-coder google/gemini-3-pro-preview") {
		offered = append(offered, modelNamed(name))
	}
	for typed, want := range map[string]string{
		"anthropic/claude-sonet-4.5": "anthropic/claude-sonnet-4-5",
		"Antropic/Claude-Opus-4-5":   "anthropic/claude-opus-4-5",
		"qwen/qwen3-coder":           "openrouter/qwen/qwen3-coder",
		"google/gemini-3-pro":        "google/gemini-3-pro-preview",
		"openai/gpt-5":               "",
	} {
		got, ok := Nearest(modelNamed(typed), offered)
		if ok != (want != "") || got != modelNamed(want) {
			t.Errorf("%s: got %v, %v, want %q", typed, got, ok, want)
		}
	}
}

func TestAgentsAndVariants(t *testing.T) {
	const lists = `"fallbackModel": ["a/b#high", "c/d", "a/b#low"], "agents": {"explore": ["e/f # max", "a/b"], "plan": []}`
	setUp(t, files{turboName: `{"fallback": {` + lists + `}}`})
	wantEqual(t, nil, Save(Change{"recover", "maxTokens", "5"}, Change{"fallback", "enabled", "true"}))
	fallback := Load().Settings.Fallback
	for agent, want := range map[string][]string{"build": {"a/b#high", "c/d"}, "explore": {"e/f#max", "a/b"}, "plan": nil} {
		var got []string
		for _, model := range fallback.Chain(agent) {
			got = append(got, Entry{model, fallback.Variant(agent, model)}.String())
		}
		wantEqual(t, want, got)
	}
	wantEqual(t, []api.Model{modelNamed("a/b"), modelNamed("c/d"), modelNamed("e/f")}, fallback.All())

	setUp(t, files{turboName: `{"fallback": {"enabled": false, ` + lists + `}}`})
	wantEqual(t, nil, Load().Settings.Fallback.All())
}
