package v1

import (
	"strconv"
	"strings"
)

// Understood reports whether that version of OpenCode speaks the API that these
// types describe. Development builds, which have no number, are taken to.
func Understood(version string) bool {
	major, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	number, _ := strconv.Atoi(major)
	return number < 2
}
