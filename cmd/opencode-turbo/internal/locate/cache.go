package locate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// cacheFormat is the version of cached. A file with another is not used.
const cacheFormat = 2

// cached is what a program answered to --version, while it had this identity.
type cached struct {
	Format   int    `json:"format"`
	Identity string `json:"identity"`
	answer
}

// cachePath returns the file for one program, or "" if the user has no cache folder.
func cachePath(program *Program) string {
	folder, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(folder, "opencode-turbo", "versions", fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(program.Path))))
}

func recall(program *Program) (printed answer, found bool) {
	var entry cached
	content, _ := os.ReadFile(cachePath(program))
	if json.Unmarshal(content, &entry) != nil || entry.Format != cacheFormat || entry.Identity != program.identity {
		return answer{}, false
	}
	return entry.answer, true
}

// remember ignores errors: a file that is missing or half written only makes the next launch ask again.
func remember(program *Program, printed answer) {
	if path := cachePath(program); path != "" {
		content, _ := json.Marshal(cached{Format: cacheFormat, Identity: program.identity, answer: printed})
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, content, 0o600)
	}
}
