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
