package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

const (
	turboFileVariable = "OPENCODE_TURBO_CONFIG"
	maxFileSize       = 1 << 20
)

// Dir returns OpenCode's usual config folder, or "" if there is no home folder.
// A relative XDG_CONFIG_HOME or home is ignored: it would point into the
// project, whose files must not choose a vendor or a command to run.
func Dir() string {
	if base := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "opencode")
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Join(home, ".config", "opencode")
	}
	return ""
}

func searchFolders() []string { return searchFoldersOn(runtime.GOOS) }

func searchFoldersOn(system string) []string {
	var folders []string
	// OpenCode 1 reads this folder on top of the usual one, and OpenCode 2 in its place.
	if dir := os.Getenv("OPENCODE_CONFIG_DIR"); filepath.IsAbs(dir) {
		folders = append(folders, dir)
	}
	if dir := Dir(); dir != "" {
		folders = append(folders, dir)
	}
	if appData := os.Getenv("APPDATA"); system == "windows" && filepath.IsAbs(appData) {
		folders = append(folders, filepath.Join(appData, "opencode"))
	}
	return folders
}

// File returns the path of the turbo.jsonc in use, or where a new one belongs.
// It is "" if there is no home folder.
func File() string {
	folders := searchFolders()
	path, _ := findTurboFile(folders)
	if path == "" && len(folders) > 0 {
		return filepath.Join(folders[0], "turbo.jsonc")
	}
	return path
}

// Stamp returns a text that changes when a settings file is saved, made or
// removed. It reads no file, so it is cheap enough to poll.
func Stamp() string {
	folders := searchFolders()
	turboFile, _ := findTurboFile(folders)
	var stamp []byte
	for _, path := range []string{findPluginFile(folders), turboFile} {
		stamp = append(stamp, path...)
		if info, err := os.Stat(path); err == nil {
			stamp = fmt.Appendln(stamp, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
	}
	return string(stamp)
}

// findPluginFile returns the first rate-limit-fallback.json, or "".
func findPluginFile(folders []string) string {
	for _, folder := range folders {
		for _, sub := range []string{"", "config", "plugins", "plugin"} {
			if path := filepath.Join(folder, sub, "rate-limit-fallback.json"); exists(path) {
				return path
			}
		}
	}
	return ""
}

// findTurboFile returns the file to read, or "", and a turbo.json that it hides.
// A file named by the environment is returned even if it is missing.
func findTurboFile(folders []string) (path, hidden string) {
	if named := os.Getenv(turboFileVariable); named != "" {
		return named, ""
	}
	for _, folder := range folders {
		jsonc, json := filepath.Join(folder, "turbo.jsonc"), filepath.Join(folder, "turbo.json")
		switch {
		case exists(jsonc) && exists(json):
			return jsonc, json
		case exists(jsonc):
			return jsonc, ""
		case exists(json):
			return json, ""
		}
	}
	return "", ""
}

// exists is also true of a broken link, and of a path that may not be looked
// at, so that reading it reports the cause.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// readFile returns a settings file's bytes. Its errors do not repeat the path.
func readFile(path string) ([]byte, error) {
	// Look before opening: opening a named pipe would wait for a writer.
	info, err := os.Stat(path)
	switch {
	case err != nil && path == os.Getenv(turboFileVariable):
		return nil, fmt.Errorf("%w (named by %s)", unreadable(err), turboFileVariable)
	case err != nil:
		return nil, unreadable(err)
	case info.IsDir():
		return nil, errors.New("is a folder, not a file")
	case !info.Mode().IsRegular():
		return nil, errors.New("is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) > maxFileSize {
		return nil, errors.New("is over the limit of 1 MiB")
	}
	return data, nil
}

func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}
