// Package workdir names working folders in the way that OpenCode does.
package workdir

import (
	"os"
	"path/filepath"
)

// Resolve names a folder as OpenCode does; "" is the working folder.
func Resolve(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Remote is what OpenCode makes of --dir when it attaches: a folder of this machine if there is one.
func Remote(dir string) string {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		if resolved, err := Resolve(dir); err == nil {
			return resolved
		}
	}
	return dir
}
