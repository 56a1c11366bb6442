package config

import "github.com/tailscale/hujson"

// A key is one name that an object may hold: a setting or a section.
type key struct {
	name    string
	read    reader // of a setting
	section []key
	// decidesVendor marks the keys that say whether and where code is sent.
	decidesVendor bool
}

// A reader checks a value and stores it. name is how causes refer to the key.
type reader func(name string, value hujson.Value)

// A layout is the shape of one of the two files.
type layout int

const (
	turboLayout  layout = iota // sections
	pluginLayout               // the keys of the fallback section, at the top level
)

// chains holds one file's two spellings of the chain. One that is given is not nil.
type chains struct{ singular, plural []Entry }

func (p *parser) topLevelKeys(form layout) []key {
	schema := key{name: "$schema", read: func(string, hujson.Value) {}}
	if form == pluginLayout {
		return append(p.fallbackKeys(), schema)
	}
	return append(p.sections(), schema)
}

func (p *parser) sections() []key {
	return []key{
		{name: "fallback", section: p.fallbackKeys(), decidesVendor: true},
		{name: "recover", section: []key{
			{name: "enabled", read: p.boolean(&p.Recover.Enabled)},
			{name: "maxAttempts", read: p.count(&p.Recover.MaxAttempts, 1, maxCount)},
			{name: "maxPerPrompt", read: p.count(&p.Recover.MaxPerPrompt, 1, maxCount)},
			{name: "baseDelayMs", read: p.duration(&p.Recover.BaseDelay, 1)},
			{name: "maxDelayMs", read: p.duration(&p.Recover.MaxDelay, 1)},
			{name: "maxWaitMs", read: p.duration(&p.Recover.MaxWait, 1)},
			{name: "always", read: p.substrings(&p.Recover.Always)},
			{name: "never", read: p.substrings(&p.Recover.Never)},
			{name: "restartOnCrash", read: p.boolean(&p.Recover.RestartOnCrash)},
			{name: "afterExit", read: p.boolean(&p.Recover.AfterExit)},
			{name: "unfinished", read: p.boolean(&p.Recover.Unfinished)},
			{name: "stallAfterMs", read: p.duration(&p.Recover.StallAfter, 0)},
			{name: "stopLoops", read: p.boolean(&p.Recover.StopLoops)},
			{name: "maxCost", read: p.dollars(&p.Recover.MaxCost)},
			{name: "maxTokens", read: p.count(&p.Recover.MaxTokens, 0, maxTokens)},
			{name: "maxTimeMs", read: p.duration(&p.Recover.MaxTime, 0)},
			{name: "keepAwake", read: p.boolean(&p.Recover.KeepAwake)},
		}},
		{name: "status", section: []key{
			{name: "enabled", read: p.boolean(&p.Status.Enabled)},
			{name: "ascii", read: p.boolean(&p.Status.ASCII)},
			{name: "toasts", read: p.boolean(&p.Status.Toasts)},
			{name: "retryKey", read: p.keyName(&p.Status.RetryKey)},
		}},
		{name: "notify", section: []key{
			{name: "terminal", read: p.boolean(&p.Notify.Terminal)},
			{name: "command", read: p.command(&p.Notify.Command)},
		}},
	}
}

func (p *parser) fallbackKeys() []key {
	return []key{
		{name: "enabled", read: p.boolean(&p.fallbackEnabled), decidesVendor: true},
		{name: "fallbackModel", read: p.entries(&p.chains.singular), decidesVendor: true},
		{name: "fallbackModels", read: p.entries(&p.chains.plural), decidesVendor: true},
		{name: "agents", read: p.agents, decidesVendor: true},
		{name: "on", read: p.reasons(&p.Fallback.On)},
		{name: "retryMessage", read: p.message(&p.Fallback.RetryMessage)},
		{name: "cooldownMs", read: p.duration(&p.Fallback.Cooldown, 0)},
		{name: "patterns", read: p.patterns},
		{name: "logging", read: p.boolean(&p.Fallback.Logging)},
		{name: "interruptAfterMs", read: p.durationOrNever(&p.Fallback.InterruptAfter)},
	}
}
