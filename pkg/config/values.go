package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

func (p *parser) boolean(into *bool) reader {
	return func(name string, value hujson.Value) {
		if kind := value.Value.Kind(); kind != 't' && kind != 'f' {
			p.wrongType(name, value, "true or false")
			return
		}
		*into = value.Value.Kind() == 't'
	}
}

func (p *parser) message(into *string) reader {
	return func(name string, value hujson.Value) {
		switch text, ok := p.str(name, value); {
		case !ok:
		case isBlank(text):
			p.warn(value, "%q is blank and is ignored", name)
		default:
			*into = text
		}
	}
}

// keyName reads a key in OpenCode's notation. It refuses one that types text, which would be lost to the prompt.
func (p *parser) keyName(into *string) reader {
	const function, modifier = `f([1-9]|1[0-2])`, `((ctrl|alt|super|shift)\+)`
	const notation = `^(` + modifier + `*` + function + `|(shift\+)?((ctrl|alt|super)\+` + modifier + `*|<leader>)([a-z0-9]|` + function + `))$`
	return func(name string, value hujson.Value) {
		text, ok := p.str(name, value)
		switch key := strings.ToLower(strings.Join(strings.Fields(text), "")); {
		case !ok:
		case key == "", regexp.MustCompile(notation).MatchString(key):
			*into = key
		default:
			p.warn(value, `%q is ignored: it must be a key such as "f6", "ctrl+y" or "<leader>y", not %q`, name, clip(text))
		}
	}
}

func (p *parser) substrings(into *[]string) reader {
	return func(name string, value hujson.Value) {
		*into = nil
		for i, element := range p.list(name, value, "a list of strings") {
			switch text, ok := p.str(elementName(name, i), element); {
			case !ok:
			case isBlank(text):
				p.warn(element, "%q is blank and is ignored: it would match every error", elementName(name, i))
			default:
				*into = append(*into, text)
			}
		}
	}
}

func (p *parser) patterns(name string, value hujson.Value) {
	p.patternsChosen = true
	p.substrings(&p.Fallback.Patterns)(name, value)
}

func (p *parser) reasons(into *[]Reason) reader {
	return func(name string, value hujson.Value) {
		*into = []Reason{}
		for i, element := range p.list(name, value, `a list such as ["limit", "outage"]`) {
			text, ok := p.str(elementName(name, i), element)
			switch reason := Reason(text); {
			case !ok:
			case slices.Contains([]Reason{OnLimit, OnOutage, OnHistory, OnModel, OnBilling, OnAuth}, reason):
				*into = append(*into, reason)
			default:
				p.fail(element, `%q must be "limit", "outage", "history", "model", "billing" or "auth", not %q`, elementName(name, i), clip(text))
			}
		}
	}
}

func (p *parser) command(into *[]string) reader {
	return func(name string, value hujson.Value) {
		*into = nil
		for i, element := range p.list(name, value, `a list such as ["program", "argument"]`) {
			switch text, ok := p.str(elementName(name, i), element); {
			case !ok:
			case i == 0 && isBlank(text):
				p.fail(element, "%q must start with a program's name", name)
			case strings.ContainsRune(text, 0):
				p.fail(element, "%q holds a NUL character, which no argument can", elementName(name, i))
			default:
				*into = append(*into, text)
			}
		}
	}
}

func (p *parser) list(name string, value hujson.Value, want string) []hujson.Value {
	array, ok := value.Value.(*hujson.Array)
	if !ok {
		p.wrongType(name, value, want)
		return nil
	}
	return array.Elements
}

func (p *parser) str(name string, value hujson.Value) (string, bool) {
	if value.Value.Kind() != '"' {
		p.wrongType(name, value, "a string")
		return "", false
	}
	text := value.Value.(hujson.Literal).String()
	// Decoding puts this character in place of bytes from another encoding.
	// A pattern that holds it would silently never match.
	if strings.ContainsRune(text, utf8.RuneError) {
		p.fail(value, "%q is not valid text: save the file as UTF-8", name)
		return "", false
	}
	return text, true
}

func elementName(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
