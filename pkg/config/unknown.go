package config

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tailscale/hujson"
)

// typoDistance is the most edits between a typo and the key that was meant.
// Two swapped letters count as two.
const typoDistance = 2

// unknownKey warns of a name that is not among keys, and names the nearest
// known key: one of keys, unless it is plainly a key from somewhere else.
func (p *parser) unknownKey(path, name string, at hujson.Value, keys []key) {
	if len(p.warnings) >= maxReports {
		p.choiceUnclear = true
		return
	}
	name = clip(name)
	best := nearest(name, path, keys)
	elsewhere := nearest(name, "", p.sections())
	for _, section := range p.sections() {
		if found := nearest(name, section.name, section.section); found.distance < elsewhere.distance {
			elsewhere = found
		}
	}
	where := ""
	if elsewhere.distance <= typoDistance && elsewhere.distance < best.distance {
		best = elsewhere
		switch {
		case p.form == pluginLayout:
			where = " in turbo.jsonc"
		case best.path == "":
			where = " at the top level"
		}
	}
	if best.distance > typoDistance || best.decidesVendor {
		p.choiceUnclear = true
	}
	p.warn(at, "unknown key %q is ignored; the nearest known key is %q%s", joinPath(path, name), joinPath(best.path, best.name), where)
}

type suggestion struct {
	key
	path     string
	distance int
}

func nearest(name, path string, keys []key) suggestion {
	best := suggestion{distance: math.MaxInt}
	for _, known := range keys {
		if d := distance(name, known.name); d < best.distance {
			best = suggestion{known, path, d}
		}
	}
	return best
}

// distance ignores letter case. A name that is part of the other ranks just
// behind a typo: by edits alone, "model" is nearer to "enabled" than to "fallbackModel".
func distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	edits := levenshtein.ComputeDistance(a, b)
	if len(a) > 3 && (strings.Contains(a, b) || strings.Contains(b, a)) {
		return min(edits, typoDistance+1)
	}
	return edits
}
