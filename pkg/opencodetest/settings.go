package opencodetest

import "fmt"

// Both generations get the same settings. They offer four models, all served by
// the scripted one: "small" writes titles, and "spare" and "reserve" are there to
// fall back to. Commands that begin with "echo ask" need permission, and the
// subagent "pinned" has a model of its own.

// modelFacts gives every model its window, and a price of one dollar for 10,000 tokens.
const modelFacts = `"limit": {"context": 200000, "output": 8000}, "cost": {"input": 100, "output": 100}`

const settings1 = `{
  "model": "test/main",
  "small_model": "test/small",
  "enabled_providers": ["test"],
  "share": "disabled",
  "permission": {"bash": {"*": "allow", "echo ask*": "ask"}},
  "agent": {"pinned": {"mode": "subagent", "description": "Keeps its model", "model": "test/main"}},
  "provider": {"test": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": %q, "apiKey": "x"},
    "models": {
      "main": {%[2]s, "variants": {"high": {"reasoningEffort": "high"}}},
      "small": {%[2]s}, "spare": {%[2]s}, "reserve": {%[2]s}
    }
  }}
}`

// settings2 turns off the plugins that look for model servers on local ports,
// and every provider but the scripted one.
const settings2 = `{
  "model": "test/main",
  "share": "disabled",
  "plugins": ["-opencode.provider.ollama", "-opencode.provider.lmstudio", "-opencode.provider.vllm"],
  "enabled_providers": ["test"],
  "permissions": [
    {"action": "shell", "resource": "*", "effect": "allow"},
    {"action": "shell", "resource": "echo ask*", "effect": "ask"}
  ],
  "agents": {
    "title": {"model": "test/small"},
    "pinned": {"mode": "subagent", "description": "Keeps its model", "model": "test/main"}
  },
  "providers": {"test": {
    "package": "@opencode/ai/providers/openai-compatible",
    "settings": {"baseURL": %q, "apiKey": "x"},
    "models": {
      "main": {%[2]s, "variants": [{"id": "high", "settings": {"reasoningEffort": "high"}}]},
      "small": {%[2]s}, "spare": {%[2]s}, "reserve": {%[2]s}
    }
  }}
}`

// configFiles1 returns the files of OpenCode 1's config folder, by name.
func configFiles1(model *Model) map[string]string {
	// With these beside its settings, OpenCode believes its plugin package installed.
	dependencies := fmt.Sprintf(`{"dependencies": {"@opencode-ai/plugin": %q}}`, V1.Version())
	return map[string]string{
		"opencode.json":      fmt.Sprintf(settings1, model.URL(), modelFacts),
		"package.json":       dependencies,
		"package-lock.json":  `{"packages": {"": ` + dependencies + `}}`,
		"node_modules/.keep": "",
	}
}

// configFiles2 returns the files of OpenCode 2's config folder, by name.
func configFiles2(model *Model) (map[string]string, error) {
	// The service's default port is fixed, and may be the user's real service's.
	port, err := FreePort()
	return map[string]string{
		"opencode.json": fmt.Sprintf(settings2, model.URL(), modelFacts),
		"service.json":  `{"port": ` + port + `}`,
	}, err
}
