package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

const (
	// maxMilliseconds is a year, which leaves a time.Duration room to be multiplied by a backoff.
	maxMilliseconds = 365 * 24 * 60 * 60 * 1000
	maxCount        = 1_000_000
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

func (p *parser) count(into *int) reader {
	return func(name string, value hujson.Value) {
		want := fmt.Sprintf("a whole number from 1 to %d", maxCount)
		if n, ok := p.number(name, value, want, func(n float64) bool { return n >= 1 && n <= maxCount && n == math.Trunc(n) }); ok {
			*into = int(n)
		}
	}
}

func (p *parser) milliseconds(into *time.Duration, least float64) reader {
	return func(name string, value hujson.Value) {
		want := fmt.Sprintf("a number of milliseconds from %g to %d (a year)", least, int64(maxMilliseconds))
		if n, ok := p.number(name, value, want, func(n float64) bool { return n >= least && n <= maxMilliseconds }); ok {
			*into = time.Duration(math.Round(n)) * time.Millisecond
		}
	}
}

func (p *parser) millisecondsOrNever(into *time.Duration) reader {
	return func(name string, value hujson.Value) {
		want := fmt.Sprintf("a number of milliseconds up to %d (a year), or -1 for never", int64(maxMilliseconds))
		if n, ok := p.number(name, value, want, func(n float64) bool { return n <= maxMilliseconds }); ok {
			if n < 0 {
				n = -1
			}
			*into = time.Duration(math.Round(n)) * time.Millisecond
		}
	}
}

// number reads any JSON spelling of a number, such as 1e3 or 300000.0.
func (p *parser) number(name string, value hujson.Value, want string, allowed func(float64) bool) (float64, bool) {
	if value.Value.Kind() != '0' {
		p.wrongType(name, value, want)
		return 0, false
	}
	literal := value.Value.(hujson.Literal).String()
	n, _ := strconv.ParseFloat(literal, 64) // it can only overflow, to an infinity that allowed judges
	if !allowed(n) {
		p.fail(value, "%q must be %s, not %s", name, want, clip(literal))
		return 0, false
	}
	return n, true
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
