package config

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// This file changes a syntax tree by hand. hujson's own Patch and Format would
// edit the first of two keys with one name, and indent the whole file anew.

// apply makes one change in a tree that has no errors.
func apply(root *hujson.Value, change Change) error {
	value, err := hujson.Parse([]byte(change.JSON))
	if err != nil {
		return fmt.Errorf("the new value of %s.%s: %w", change.Section, change.Key, err)
	}
	section := member(root.Value.(*hujson.Object), change.Section, "  ")
	indent := cmp.Or(indentOf(section.Name.BeforeExtra), "  ")
	if isNull(section.Value) {
		section.Value.Value = &hujson.Object{AfterExtra: []byte("\n" + indent)}
	}
	keys := section.Value.Value.(*hujson.Object)
	if change.Key == "fallbackModel" {
		// Models under the other spelling would stay in the chain.
		if other := lastMember(keys, "fallbackModels"); other != nil && lastMember(keys, change.Key) == nil {
			change.Key = "fallbackModels"
		} else if other != nil {
			replace(other, &hujson.Array{})
		}
	}
	replace(member(keys, change.Key, indent+indent), value.Value)
	return nil
}

// lastMember returns the member of this name that counts, or nil.
func lastMember(object *hujson.Object, name string) *hujson.ObjectMember {
	for i, m := range slices.Backward(object.Members) {
		if m.Name.Value.(hujson.Literal).String() == name {
			return &object.Members[i]
		}
	}
	return nil
}

// member returns the member of this name, adding it as null at the end if there
// is none. indent is for an object that has no member to take it from.
func member(object *hujson.Object, name, indent string) *hujson.ObjectMember {
	if found := lastMember(object, name); found != nil {
		return found
	}
	added := hujson.ObjectMember{
		Name:  hujson.Value{Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: []byte(" "), Value: hujson.Literal("null")},
	}
	if len(object.Members) > 0 {
		last := object.Members[len(object.Members)-1]
		indent = cmp.Or(indentOf(last.Name.BeforeExtra), indent)
		if last.Value.AfterExtra != nil {
			added.Value.AfterExtra = hujson.Extra{} // this is how hujson marks a trailing comma
		}
	}
	if end := bytes.LastIndexByte(object.AfterExtra, '\n'); end >= 0 && len(bytes.TrimSpace(object.AfterExtra[end:])) == 0 {
		// The closing brace has its own line. Comments before it stay before the new member.
		added.Name.BeforeExtra = slices.Concat(object.AfterExtra[:end], []byte("\n"+indent))
		object.AfterExtra = object.AfterExtra[end:]
	} else {
		added.Name.BeforeExtra = []byte(" ")
	}
	object.Members = append(object.Members, added)
	return &object.Members[len(object.Members)-1]
}

// replace gives a member a new value. Comments inside the old one move above the key.
func replace(m *hujson.ObjectMember, value hujson.ValueTrimmed) {
	newLine := "\n" + indentOf(m.Name.BeforeExtra)
	for _, comment := range commentsIn(m.Value.Value) {
		m.Name.BeforeExtra = slices.Concat(m.Name.BeforeExtra, comment, []byte(newLine))
	}
	m.Value.Value = value
}

func commentsIn(value hujson.ValueTrimmed) (comments [][]byte) {
	keep := func(extra hujson.Extra) {
		if text := bytes.TrimSpace(extra); len(text) > 0 {
			comments = append(comments, text)
		}
	}
	inside := func(v hujson.Value) {
		keep(v.BeforeExtra)
		comments = append(comments, commentsIn(v.Value)...)
		keep(v.AfterExtra)
	}
	switch value := value.(type) {
	case *hujson.Array:
		for _, element := range value.Elements {
			inside(element)
		}
		keep(value.AfterExtra)
	case *hujson.Object:
		for _, m := range value.Members {
			inside(m.Name)
			inside(m.Value)
		}
		keep(value.AfterExtra)
	}
	return comments
}

// indentOf returns the spaces with which the last line of extra starts, or "" if it holds no line break.
func indentOf(extra hujson.Extra) string {
	start := bytes.LastIndexByte(extra, '\n')
	if start < 0 {
		return ""
	}
	line := string(extra[start+1:])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
