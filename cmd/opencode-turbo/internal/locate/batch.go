package locate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

func isBatchFile(file string) bool {
	extension := strings.ToLower(filepath.Ext(file))
	return extension == ".cmd" || extension == ".bat"
}

// examineBatchFile goes past the batch file that npm installs on Windows, to the
// executable that it starts. The batch file itself is never run: cmd.exe would
// cut a prompt at its first newline, and act on the & and %NAME% in it.
func examineBatchFile(file string) (*Program, error) {
	script, _ := os.ReadFile(file)
	// npm writes the batch file's own folder as %dp0%, and pnpm and yarn as %~dp0.
	if match := regexp.MustCompile(`(?i)"(?:%dp0%|%~dp0)([^"%]+\.exe)"\s+%\*`).FindSubmatch(script); match != nil {
		native := filepath.Join(filepath.Dir(file), strings.ReplaceAll(string(match[1]), `\`, "/"))
		if _, err := os.Stat(native); err == nil {
			return examine(native)
		}
	}
	if _, err := newLauncher(file).Version(); errors.Is(err, errWrapper) {
		return nil, err
	}
	return nil, fmt.Errorf("%s is a batch file, which would change your prompts on their way to OpenCode. Set OPENCODE_TURBO_BIN to the path of opencode.exe", file)
}
