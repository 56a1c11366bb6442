package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

const (
	maxCount  = 1e6
	maxTokens = 1e12
)

// A quantity describes the numbers that one key takes.
type quantity struct {
	want        string // how a cause describes them
	least, most float64
	whole       bool
	// parse reads a number that is given as a string.
	parse func(string) (float64, bool)
}

func (p *parser) count(into *int, least, most float64) reader {
	want := fmt.Sprintf("a whole number from %.0f to %.0f", least, most)
	return p.number(quantity{want, least, most, true, parseAmount}, func(n float64) { *into = int(n) })
}

func (p *parser) dollars(into *float64) reader {
	want := fmt.Sprintf("a number of dollars from 0 to %.0f", maxCount)
	return p.number(quantity{want, 0, maxCount, false, parseDollars}, func(n float64) { *into = n })
}

// number reads any JSON spelling of a number, such as 1e3 or 300000.0, or a string that the quantity can parse.
func (p *parser) number(q quantity, store func(float64)) reader {
	return func(name string, value hujson.Value) {
		kind := value.Value.Kind()
		if kind != '0' && kind != '"' {
			p.wrongType(name, value, q.want)
			return
		}
		text := value.Value.(hujson.Literal).String()
		n, _ := strconv.ParseFloat(text, 64) // a JSON number can only overflow, to an infinity that is out of range
		readable, shown := true, clip(text)
		if kind == '"' {
			n, readable = q.parse(text)
			shown = strconv.Quote(shown)
		}
		inRange := n >= q.least && n <= q.most
		if !readable || !inRange || q.whole && n != math.Trunc(n) {
			p.fail(value, "%q must be %s, not %s", name, q.want, shown)
			return
		}
		store(n)
	}
}

var (
	// amount matches a sign, digits that may be in groups of three, a fraction, and k or M.
	amount = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(-?)([1-9]\d{0,2}(?:[,_'\p{Zs}]\d{3})+|\d+)(?:[.,](\d+))? ?([kKmM]?)$`)
	})
	currency  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:us)?\$|^usd|(?:\$|usd|dollars?)$`) })
	exponents = map[string]string{"k": "e3", "m": "e6"}
)

// parseAmount reads a number as people type it: "50", "1,000", "2 000 000", "2,50", "500k" or "1.5M".
// It refuses "1.000", which is one in some countries and a thousand in others.
func parseAmount(text string) (float64, bool) {
	m := amount().FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return 0, false
	}
	sign, whole, fraction, suffix := m[1], m[2], m[3], strings.ToLower(m[4])
	if mayBeThousands := len(fraction) == 3 && len(whole) <= 3 && whole != "0"; mayBeThousands {
		return 0, false
	}
	digits := strings.Join(strings.FieldsFunc(whole, func(r rune) bool { return r < '0' || r > '9' }), "")
	n, _ := strconv.ParseFloat(sign+digits+"."+fraction+exponents[suffix], 64) // it can only overflow
	return n, true
}

// parseDollars also takes "$50" and "50 USD". It refuses other currencies, since OpenCode counts in dollars.
func parseDollars(text string) (float64, bool) {
	return parseAmount(currency().ReplaceAllString(strings.TrimSpace(text), ""))
}
