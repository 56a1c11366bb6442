package config

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"
)

// maxReports bounds one file's errors, and its warnings: each costs a pass
// over the text and a line in the log.
const maxReports = 20

const givenTwice = "%q is given more than once; later values win"

// A parser applies one file to a draft.
type parser struct {
	draft
	chains         chains
	file           string
	form           layout
	text           []byte
	errs, warnings []Problem
}

// parse returns base with the file's settings applied. If the file has an
// error, it returns base as it was, and no problem is marked as a warning.
func parse(file string, data []byte, form layout, base draft) (draft, []Problem) {
	p := &parser{draft: base, file: file, form: form}
	if root := p.parseSyntax(data); root.Value != nil {
		p.object("", root, p.topLevelKeys(form))
	} else if form == pluginLayout {
		p.choiceUnclear = true // emptying the file is no request for the default model
	}
	if len(p.errs) > 0 {
		for i := range p.warnings {
			p.warnings[i].Warning = false
		}
		return base, append(p.errs, p.warnings...)
	}
	if p.chains.singular != nil || p.chains.plural != nil {
		p.modelsChosen = true
		list := newList(slices.Concat(p.chains.singular, p.chains.plural))
		p.Fallback.Models, p.Fallback.Variants = list.Models, list.Variants
	}
	return p.draft, p.warnings
}

// object reads each member of value by its key. path is "" at the top level.
func (p *parser) object(path string, value hujson.Value, keys []key) {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		p.wrongType(path, value, "an object in { }")
		return
	}
	seen := make(map[string]bool)
	for _, member := range object.Members {
		name := member.Name.Value.(hujson.Literal).String()
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
		if i < 0 {
			p.unknownKey(path, name, member.Name, keys)
			continue
		}
		known, fullName := keys[i], joinPath(path, name)
		if seen[name] {
			p.warn(member.Name, givenTwice, fullName)
		}
		seen[name] = true
		switch {
		case isNull(member.Value) && !known.decidesVendor:
			// Null is how many tools write "not set". Where it could also mean
			// "off", the key's own reader decides.
		case known.section != nil:
			p.object(fullName, member.Value, known.section)
		default:
			known.read(fullName, member.Value)
		}
	}
}

func joinPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func isNull(value hujson.Value) bool { return value.Value.Kind() == 'n' }

// fail reports something that keeps the file from being used.
func (p *parser) fail(at hujson.Value, format string, args ...any) {
	if len(p.errs) < maxReports {
		p.errs = append(p.errs, Problem{File: p.file, Line: p.line(at), Cause: fmt.Sprintf(format, args...)})
	}
}

func (p *parser) warn(at hujson.Value, format string, args ...any) {
	if len(p.warnings) < maxReports {
		p.warnings = append(p.warnings, Problem{File: p.file, Line: p.line(at), Cause: fmt.Sprintf(format, args...), Warning: true})
	}
}

func (p *parser) line(at hujson.Value) int {
	return 1 + bytes.Count(p.text[:at.StartOffset], []byte("\n"))
}

// wrongType names the kind of value and not the value, which may hold a token.
func (p *parser) wrongType(name string, value hujson.Value, want string) {
	var got string
	switch value.Value.Kind() {
	case '{':
		got = "an object"
	case '[':
		got = "a list"
	case '"':
		got = "a string"
	case '0':
		got = "a number"
	default: // true, false or null
		got = value.Value.(hujson.Literal).String()
	}
	if name == "" {
		p.fail(value, "the file must hold %s, not %s", want, got)
		return
	}
	p.fail(value, "%q must be %s, not %s", name, want, got)
}
