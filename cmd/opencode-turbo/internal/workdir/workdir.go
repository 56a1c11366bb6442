// Package workdir names working folders in the way that OpenCode does.
package workdir

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Resolve names a folder as OpenCode does; "" is the working folder.
func Resolve(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	// On macOS $PWD keeps the letter case that the user typed. On Windows EvalSymlinks corrects it.
	if err == nil && runtime.GOOS == "darwin" {
		resolved = asStored(resolved)
	}
	return resolved, err
}

// asStored spells an absolute path in the letter case of the names on disk.
// A name stays as it is if its folder cannot be listed.
func asStored(path string) string {
	parent, name := filepath.Dir(path), filepath.Base(path)
	if parent == path {
		return path
	}
	parent = asStored(parent)
	entries, _ := os.ReadDir(parent)
	stored := name
	for _, entry := range entries {
		if entry.Name() == name {
			return filepath.Join(parent, name)
		} else if strings.EqualFold(entry.Name(), name) {
			stored = entry.Name()
		}
	}
	return filepath.Join(parent, stored)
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
