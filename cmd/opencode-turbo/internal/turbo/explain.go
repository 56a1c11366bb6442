package turbo

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// longestLine is the largest event that a supervisor would read.
const longestLine = 64 << 20

type explainer struct {
	settings config.Settings
	asJSON   bool
}

func explain(args []string) int {
	var e explainer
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
		mode.Say("explain: %v", err)
		return exitUsage
	case *status != 0 && (*status < 100 || *status > 599):
		mode.Say("explain: --status must be an HTTP status, from 100 to 599")
		return exitUsage
	}
	loaded := config.Load()
	for _, problem := range loaded.Problems {
		mode.Say("%s", problem)
	}
	e.settings = loaded.Settings
	if len(words) == 0 && *status == 0 {
		return e.lines(os.Stdin)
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

// lines explains one error a line. A bad line is named, and the rest are still answered.
func (e explainer) lines(in io.Reader) (code int) {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var failure api.Error
		err := json.Unmarshal(lines.Bytes(), &failure)
		if err == nil && failure.Name == "" {
			err = errors.New(`it has no "name"`)
		}
		if err != nil {
			mode.Say(`line %d is no OpenCode error such as {"name": "APIError", "data": {"message": "..."}}: %v`, number, err)
			code = 1
			continue
		}
		e.print(failure)
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		mode.Say("line %d is over 64 MiB", number)
	} else if err != nil {
		mode.Say("standard input: %v", err)
	} else {
		return code
	}
	return 1
}

func (e explainer) print(failure api.Error) {
	now := time.Now()
	verdict := recovery.Explain(e.settings, failure, now)
	if e.asJSON {
		_ = json.NewEncoder(os.Stdout).Encode(struct {
			Action      string  `json:"action"`
			Rule        string  `json:"rule"`
			WaitSeconds float64 `json:"wait_seconds,omitempty"`
		}{verdict.Action, verdict.Rule, verdict.Wait.Round(time.Millisecond).Seconds()})
		return
	}
	fmt.Printf("%s: %s (rule %s). %s", verdict.Action, verdict.Cause, verdict.Rule, e.consequence(verdict))
	if verdict.Wait > 0 {
		fmt.Printf(" The provider states a reset in %s, at %s.", verdict.Wait.Round(time.Millisecond), now.Add(verdict.Wait).Format("Mon 15:04:05"))
	}
	fmt.Println()
}

func (e explainer) consequence(verdict recovery.Explanation) string {
	switch {
	case !e.settings.Recover.Enabled:
		return "Nothing is retried, since recover.enabled is false."
	case verdict.NextModel, verdict.Action == "limit" && len(e.settings.Fallback.Models) > 0:
		return "The turn moves to the next free fallback model."
	case verdict.Action == "stop":
		return "The turn is not retried."
	case verdict.Wait > e.settings.Recover.MaxWait:
		return "The turn is not retried, since the wait is beyond recover.maxWaitMs."
	case verdict.Action == "limit":
		return "The turn is resumed after a wait."
	}
	return "The turn is resumed."
}
