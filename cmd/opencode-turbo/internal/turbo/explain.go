package turbo

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// longestLine leaves room for an error that quotes a whole request. The rules read only its start.
const longestLine = 8 << 20

type explainer struct {
	process.System
	settings config.Settings
	asJSON   bool
}

func explain(args []string) int {
	e := explainer{System: process.OS()}
	flags := flag.NewFlagSet("explain", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&e.asJSON, "json", false, "")
	status := flags.Int("status", 0, "")
	words, err := parseAnywhere(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		printHelp(nil)
		return 0
	case err != nil:
		e.Say("explain: %v", err)
		return exitUsage
	case *status != 0 && (*status < 100 || *status > 599):
		e.Say("explain: --status must be an HTTP status, from 100 to 599")
		return exitUsage
	}
	loaded := config.Load()
	for _, problem := range loaded.Problems {
		e.Say("%s", problem)
	}
	e.settings = loaded.Settings
	if len(words) == 0 && *status == 0 {
		return e.lines(e.Stdin)
	}
	e.print(api.Error{Name: "APIError", Data: api.ErrorData{Message: strings.Join(words, " "), StatusCode: *status}})
	return 0
}

// parseAnywhere takes flags after the message too. Words after "--" are all message.
func parseAnywhere(flags *flag.FlagSet, args []string) (words []string, err error) {
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		if taken := len(args) - len(rest); len(rest) == 0 || taken > 0 && args[taken-1] == "--" {
			return append(words, rest...), nil
		}
		words, args = append(words, rest[0]), rest[1:]
	}
	return words, nil
}

// lines explains one error a line. A bad line is named, and the rest are still
// answered. An overlong one ends the reading, since it may never end itself.
func (e explainer) lines(in io.Reader) (code int) {
	reader := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), longestLine)
	for number := 1; ; number++ {
		line, err := reader.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			e.Say("line %d is over the limit of %d MiB", number, longestLine>>20)
			return 1
		case err != nil && err != io.EOF:
			e.Say("standard input: %v", err)
			return 1
		case len(bytes.TrimSpace(line)) > 0 && !e.line(number, line):
			code = 1
		}
		if err == io.EOF {
			return code
		}
	}
}

func (e explainer) line(number int, line []byte) (ok bool) {
	failure, err := recovery.DecodeFailure(line)
	if err != nil {
		e.Say(`line %d is no OpenCode error such as {"name": "APIError", "data": {"message": "..."}} `+
			`or {"type": "provider.internal", "message": "..."}: %v`, number, err)
		return false
	}
	e.print(failure)
	return true
}

func (e explainer) print(failure api.Error) {
	now := e.Now()
	verdict := recovery.Explain(e.settings, failure, now)
	if e.asJSON {
		_ = json.NewEncoder(e.Stdout).Encode(struct {
			Action        string  `json:"action"`
			Rule          string  `json:"rule"`
			WaitSeconds   float64 `json:"wait_seconds,omitempty"`
			WindowSeconds float64 `json:"window_seconds,omitempty"`
			FallsBack     bool    `json:"falls_back,omitempty"`
			Compacts      bool    `json:"compacts,omitempty"`
		}{
			verdict.Action, verdict.Rule, verdict.Wait.Round(time.Millisecond).Seconds(), verdict.Window.Seconds(),
			verdict.FallsBack, verdict.Compacts,
		})
		return
	}
	fmt.Fprintf(e.Stdout, "%s: %s (rule %s). %s", verdict.Action, verdict.Cause, verdict.Rule, verdict.Consequence)
	if verdict.Wait > 0 {
		fmt.Fprintf(e.Stdout, " The provider states a reset in %s, at %s.", verdict.Wait.Round(time.Millisecond), now.Add(verdict.Wait).Format("Mon 2 Jan 15:04:05"))
	}
	fmt.Fprintln(e.Stdout)
}
