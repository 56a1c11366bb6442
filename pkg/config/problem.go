package config

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Problem is something wrong in a settings file.
type Problem struct {
	File string
	// Line counts from 1. It is 0 for a problem with the whole file.
	Line  int
	Cause string
	// Warning is true for a problem that does not keep the file from being used.
	Warning bool
}

// String returns "file:line: cause", or "file: cause" when Line is 0. It is
// one line, with control characters escaped.
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	var out strings.Builder
	for _, r := range place + ": " + p.Cause {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func isError(p Problem) bool { return !p.Warning }

// errorsFirst moves warnings to the end, so that a display with room for one
// problem shows one that matters.
func errorsFirst(problems []Problem) []Problem {
	var errs, warnings []Problem
	for _, p := range problems {
		if p.Warning {
			warnings = append(warnings, p)
		} else {
			errs = append(errs, p)
		}
	}
	return append(errs, warnings...)
}

// clip shortens text from a file for use in a cause.
func clip(text string) string {
	if short := fmt.Sprintf("%.60s", text); short != text {
		return short + "..."
	}
	return text
}
