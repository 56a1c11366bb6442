package cmdline

import "strings"

// Generation is a major version of OpenCode. Each has a command line and an API of its own.
type Generation int

// Later is any generation after those that the wrapper can supervise.
const (
	V1 Generation = iota + 1
	V2
	Later
)

// grammar is what has to be known of one generation's command line. The names of
// options are in lower case without dashes, since yargs takes --logLevel for --log-level.
type grammar struct {
	// modes are the subcommands that the wrapper supervises.
	modes []Mode
	// subcommands are the others. They win over a folder of the same name. One
	// that a later OpenCode adds is handed through because it is no folder.
	subcommands []string
	// takesValue are the options that take one word, and takesList those that
	// take every word up to the next option.
	takesValue, takesList []string
	// notOurs are the options that leave any call to OpenCode alone.
	notOurs []string
}

var (
	longNames = map[rune]string{'h': "help", 'v': "version", 'm': "model", 'c': "continue", 's': "session", 'f': "file", 'p': "password", 'u': "username", 'i': "interactive"}

	grammar1 = grammar{
		modes: []Mode{Attach, Run, Serve, Web},
		subcommands: strings.Fields(`completion acp mcp debug providers auth agent upgrade uninstall models stats
			export import github pr session plugin plug db generate console help`),
		takesValue: strings.Fields("loglevel port hostname mdnsdomain model session prompt agent replaylimit command format title attach password username dir variant"),
		takesList:  []string{"cors", "file"},
		notOurs:    []string{"help", "version", "mini", "getyargscompletions"},
	}
	grammar2 = grammar{
		modes:       []Mode{Mini, Run, Serve},
		subcommands: strings.Fields("upgrade update uninstall acp api debug auth mcp plugin models stats session service reload pair"),
		takesValue:  strings.Fields("loglevel server session prompt model agent format file title replaylimit hostname port cors completions"),
		notOurs:     []string{"help", "version", "wizard", "completions"},
	}
)

// grammar takes a later generation to be like the newest one that is known.
func (g Generation) grammar() *grammar {
	if g == V1 {
		return &grammar1
	}
	return &grammar2
}
