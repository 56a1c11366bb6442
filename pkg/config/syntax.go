package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBrackets bounds nesting. hujson recurses without a limit, and a megabyte
// of "[" would take it to the stack's limit, which ends the process.
const maxBrackets = 10000

// parseSyntax sets p.text and returns its syntax tree. The tree's Value is nil
// for a file without one: it is empty, all comments, or has an error.
func (p *parser) parseSyntax(data []byte) hujson.Value {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		p.errs = append(p.errs, Problem{File: p.file, Cause: "cannot be read as text: " + err.Error()})
		return hujson.Value{}
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		p.errs = append(p.errs, Problem{File: p.file, Cause: fmt.Sprintf("is over the limit of %d opening brackets", maxBrackets)})
		return hujson.Value{}
	}
	// hujson ends a line comment only at "\n", also on the file's last line.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	p.text = []byte(strings.TrimRight(lines, "\n") + "\n")

	root, err := hujson.Parse(p.text)
	if err == nil {
		return root
	}
	if !holdsOnlyComments(p.text) {
		p.errs = append(p.errs, p.syntaxProblem(err))
	}
	return hujson.Value{}
}

func holdsOnlyComments(text []byte) bool {
	root, err := hujson.Parse([]byte(string(text) + "null"))
	return err == nil && root.StartOffset == len(text)
}

// syntaxProblem rewords an error of hujson, which gives the line only in its text.
func (p *parser) syntaxProblem(err error) Problem {
	var line int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d,", &line); scanErr != nil {
		return Problem{File: p.file, Cause: clip(err.Error())}
	}
	cause := errors.Unwrap(err).Error()
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause = "the file ends too early: close every bracket, quote and comment"
	case strings.HasPrefix(cause, `invalid literal: "`):
		// The string is not shown: it may hold a token, and causes are logged.
		cause = `invalid string: close it on the same line, and write a backslash as \\ and a tab as \t`
	case strings.HasPrefix(cause, "invalid literal: "):
		cause = clip(cause) + " (write keys and text in double quotes, numbers in digits, true and false in lower case)"
	}
	lastLine := bytes.Count(p.text, []byte("\n"))
	return Problem{File: p.file, Line: min(line, lastLine), Cause: cause}
}
