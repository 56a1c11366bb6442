package locate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
)

const (
	versionTimeout = 30 * time.Second
	// wrapperAnswer is what the wrapper prints when a launcher leads back to it.
	wrapperAnswer = "this is opencode-turbo, not OpenCode"
)

// Program is OpenCode's executable, or a launcher that starts it.
type Program struct {
	Path string

	identity string
	// fixed means that the version cannot change while the identity stays the same.
	fixed bool
	// asked means that the program has been run, with this answer or error.
	asked  bool
	answer answer
	err    error
}

// answer is what the program printed for --version.
type answer struct {
	Line string `json:"answer"`
	// Channel is from OpenCode 2's log.
	Channel string `json:"channel"`
}

// Version is a version of OpenCode.
type Version struct {
	// Number is such as "2.2.5".
	Number     string
	Generation cmdline.Generation
	// Channel is that of a build of OpenCode 2, such as "latest". It is "" if the program does not say.
	Channel string
}

// Version returns the version from the cache if that can be trusted, and otherwise
// runs the program. With an error it returns OpenCode 1, which has printed other things.
func (p *Program) Version() (Version, error) {
	if p.fixed && !p.asked {
		if answer, found := recall(p); found {
			return parseVersion(answer), nil
		}
	}
	return p.AskVersion()
}

// Channel returns the channel of a build of OpenCode 2, or "". It trusts the cache also
// behind a launcher, since each launch has asked that for its version just before.
func (p *Program) Channel() string {
	if answer, found := recall(p); found {
		return answer.Channel
	}
	version, _ := p.AskVersion()
	return version.Channel
}

// AskVersion is Version without the cache, for a caller that must know that the program runs.
func (p *Program) AskVersion() (Version, error) {
	if !p.asked {
		p.asked = true
		if p.answer, p.err = ask(p.Path); p.err == nil {
			remember(p, p.answer)
		}
	}
	return parseVersion(p.answer), p.err
}

// ask runs the program with --version, and returns the line that has the version, and the channel.
//
// Its standard input is the wrapper's own executable. By that AnswerOwnQuestion
// recognises the call, if a launcher leads back to the wrapper. A variable would
// not get through a launcher that clears the environment.
func ask(file string) (answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), versionTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, file, "--version")
	command.WaitDelay = time.Second
	// Only its log names the channel.
	var log strings.Builder
	command.Env, command.Stderr = append(os.Environ(), "OPENCODE_PRINT_LOGS=1", "OPENCODE_LOG_LEVEL=info"), &log
	self, _ := os.Executable()
	if mark, err := os.Open(self); err == nil {
		defer mark.Close()
		command.Stdin = mark
	}
	output, err := command.Output()
	if strings.Contains(string(output), wrapperAnswer) {
		return answer{}, errWrapper
	}
	// A launcher may print lines of its own first.
	if lines := regexp.MustCompile(`(?m)^(opencode )?v?(\d+\.\d+\S*|local)\r?$`).FindAllString(string(output), -1); len(lines) > 0 {
		result := answer{Line: strings.TrimSpace(lines[len(lines)-1])}
		if match := regexp.MustCompile(`"cli starting".*? channel="?([^\s"]+)`).FindStringSubmatch(log.String()); match != nil {
			result.Channel = match[1]
		}
		return result, nil
	}
	if err == nil {
		err = errors.New("--version printed no version")
	}
	return answer{}, err
}

// AnswerOwnQuestion reports whether this call is another wrapper's question to
// what it took for OpenCode, and if so answers it.
func AnswerOwnQuestion(args []string, stdin io.ReaderAt, stdout io.Writer) bool {
	if !slices.Contains(args, "--version") || !isWrapper(stdin) {
		return false
	}
	fmt.Fprintln(stdout, wrapperAnswer)
	return true
}

// parseVersion reads "1.19.5" or "opencode v2.2.5". A development build has no
// major version, and only the form of the answer tells its generation.
func parseVersion(printed answer) Version {
	number, named := strings.CutPrefix(printed.Line, "opencode ")
	version := Version{Number: strings.TrimPrefix(number, "v"), Generation: cmdline.V1, Channel: printed.Channel}
	first, _, _ := strings.Cut(version.Number, ".")
	switch major, _ := strconv.Atoi(first); {
	case major > 2:
		version.Generation = cmdline.Later
	case major == 2, major == 0 && named:
		version.Generation = cmdline.V2
	}
	return version
}
