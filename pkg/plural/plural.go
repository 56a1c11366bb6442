// Package plural writes a number with its noun.
package plural

import "strconv"

// Count writes "1 token" or "1,234 tokens", and nothing for zero.
func Count(n int, one, many string) string {
	switch {
	case n <= 0:
		return ""
	case n == 1:
		return "1 " + one
	}
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits + " " + many
}
