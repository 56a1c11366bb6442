// Package cmdline reads as much of OpenCode's command line as it takes to choose
// a mode. OpenCode remains the judge of what is valid.
package cmdline

import (
	"os"
	"slices"
	"strings"
)

// Mode is how a call is run.
type Mode string

// HandThrough is any call that is OpenCode's alone.
const (
	HandThrough Mode = ""
	TUI         Mode = "tui"
	Mini        Mode = "mini"
	Attach      Mode = "attach"
	Run         Mode = "run"
	Serve       Mode = "serve"
	Web         Mode = "web"
)

// Call is a command line.
type Call struct {
	Mode       Mode
	Generation Generation
	// Args are as they were given.
	Args []string
	// Operands are the words that are no option's, less the subcommand.
	Operands []string

	// items are the arguments before "--", and rest is that and what follows.
	items []item
	rest  []string
}

// item is an option with its values, or a word, which has no name.
type item struct {
	name   string
	values []string
	words  []string
}

// Parse reads args as that generation of OpenCode does. terminal says whether
// input and output are both a terminal.
func (g Generation) Parse(args []string, terminal bool) Call {
	call := Call{Generation: g, Args: args}
	if at := slices.Index(args, "--"); at >= 0 {
		args, call.rest = args[:at], args[at:]
	}
	for len(args) > 0 {
		items, taken := g.grammar().readItems(args)
		call.items, args = append(call.items, items...), args[taken:]
	}
	for _, it := range call.items {
		if it.name == "" {
			call.Operands = append(call.Operands, it.words[0])
		}
	}
	call.Mode = call.choose(terminal)
	if call.Mode != TUI && call.Mode != HandThrough {
		call.Operands = call.Operands[1:]
	}
	return call
}

func (c Call) choose(terminal bool) Mode {
	grammar := c.Generation.grammar()
	if slices.ContainsFunc(grammar.notOurs, c.On) {
		return HandThrough
	}
	mode := TUI
	if len(c.Operands) > 0 {
		mode = Mode(c.Operands[0])
		if !slices.Contains(grammar.modes, mode) {
			info, err := os.Stat(c.Operands[0])
			if err != nil || !info.IsDir() || slices.Contains(grammar.subcommands, c.Operands[0]) {
				return HandThrough
			}
			mode = TUI
		}
	}
	if (mode == TUI || mode == Mini || mode == Attach) && !terminal || mode == Attach && len(c.Operands) < 2 {
		return HandThrough
	}
	return mode
}

// readItems reads the first argument, and those after it that are its values.
func (g *grammar) readItems(args []string) (items []item, taken int) {
	if !isOption(args[0]) {
		return []item{{words: args[:1]}}, 1
	}
	flag, value, inline := strings.Cut(args[0], "=")
	last := item{name: strings.ToLower(strings.ReplaceAll(flag, "-", "")), words: []string{args[0]}}
	if !strings.HasPrefix(flag, "--") {
		// In -cs ID only the last letter takes a value.
		for _, letter := range flag[1:] {
			items = append(items, item{name: longNames[letter], words: []string{"-" + string(letter)}})
		}
		if len(items) == 0 || slices.ContainsFunc(items, func(it item) bool { return it.name == "" }) {
			return []item{{name: "unknown", words: args[:1]}}, 1
		}
		items, last = items[:len(items)-1], items[len(items)-1]
		if inline {
			last.words[0] += "=" + value
		}
	}
	if inline {
		last.values = []string{value}
	}
	for _, next := range args[1:] {
		wants := len(last.values) == 0 && (slices.Contains(g.takesValue, last.name) || next == "true" || next == "false")
		if isOption(next) || !wants && !slices.Contains(g.takesList, last.name) {
			break
		}
		last.values, last.words = append(last.values, next), append(last.words, next)
	}
	return append(items, last), len(last.words)
}

func isOption(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "0123456789.") != ""
}

// Values returns the values of every use of an option.
func (c Call) Values(name string) (values []string) {
	for _, it := range c.items {
		if it.name == name {
			values = append(values, it.values...)
		}
	}
	return values
}

// Value returns an option's last value, or "".
func (c Call) Value(name string) string {
	if values := c.Values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// On reports whether an option is given, and not as false.
func (c Call) On(name string) bool {
	return slices.ContainsFunc(c.items, func(it item) bool { return it.name == name }) && c.Value(name) != "false"
}

// Only returns the arguments that give these options.
func (c Call) Only(names ...string) []string {
	return c.words(func(it item) bool { return slices.Contains(names, it.name) })
}

// Rewrite returns the arguments without some options, and with more, which count only before "--".
func (c Call) Rewrite(without []string, more ...string) []string {
	// Lists go last: one would swallow the words after an option that is left out.
	kept := func(lists bool) []string {
		return c.words(func(it item) bool {
			return !slices.Contains(without, it.name) && slices.Contains(c.Generation.grammar().takesList, it.name) == lists
		})
	}
	return slices.Concat(kept(false), kept(true), more, c.rest)
}

func (c Call) words(keep func(item) bool) (words []string) {
	for _, it := range c.items {
		if keep(it) {
			words = append(words, it.words...)
		}
	}
	return words
}
