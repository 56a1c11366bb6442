package locate

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

// Version asks an OpenCode binary for its version.
func Version(binary string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, binary, "--version").Output()
	if words := strings.Fields(string(output)); len(words) > 0 {
		return words[len(words)-1], err
	}
	return "", err
}
