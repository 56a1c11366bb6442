package printed

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"unicode"
)

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_./:@+-]+$`) })

// Quote makes one word of text for sh, bash, zsh and fish alike, or on Windows for PowerShell.
func Quote(text string) string {
	switch {
	case plainWord().MatchString(text):
		return text
	case runtime.GOOS == "windows":
		return quoteForPowerShell(text)
	case strings.ContainsFunc(text, unprintable):
		return quoteWithPrintf(text)
	}
	// Inside single quotes fish gives a meaning to a backslash, so that goes outside them too.
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// quoteWithPrintf writes in octal what a terminal would act on, or would not copy.
func quoteWithPrintf(text string) string {
	if strings.HasSuffix(text, "\n") {
		text += "/" // a shell drops a last newline from a command's output, and a folder may end in a slash
	}
	var format strings.Builder
	for i, b := range []byte(text) {
		if plainWord().Match([]byte{b}) && (i > 0 || b != '-') {
			format.WriteByte(b)
		} else {
			fmt.Fprintf(&format, `\%03o`, b)
		}
	}
	return `"$(printf '` + format.String() + `')"`
}

// quoteForPowerShell doubles each kind of single quote, since PowerShell also takes the curly ones.
func quoteForPowerShell(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		if unprintable(r) {
			r = '?'
		} else if strings.ContainsRune("'‘’‚‛", r) {
			quoted.WriteRune(r)
		}
		quoted.WriteRune(r)
	}
	return "'" + quoted.String() + "'"
}
